"""Listening on a port, and stopping without losing what was accepted."""

import asyncio
import signal
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import uvicorn

from .app import make_app
from .guard import MAX_REQUEST_BYTES
from .service import Service

_POLL_SECONDS = 0.05
_MAX_SECONDS_FOR_STALLED_CLIENTS = 5  # once all that was accepted is answered
_MAX_HEAD_BYTES = 8 * MAX_REQUEST_BYTES  # so that it is the guard that refuses a long query
# Each of a sentence's thousands of tensor operations gives up the interpreter's lock. While another thread
# reads a document, each would wait the usual 5 ms to get it back.
_SWITCH_SECONDS = 2e-5


def listen(host: str, port: int) -> socket.socket:
    """Take the port, which is worth doing before the models are loaded."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise OSError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from error
    # Or a reply's body would wait 40 ms for the client to acknowledge its head.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


class Server(uvicorn.Server):
    """A server that, told to stop, stays until its requests are answered and its documents are fetched."""

    def __init__(self, service: Service) -> None:
        self._service = service
        config = uvicorn.Config(
            make_app(service),
            http="h11",
            ws="none",
            lifespan="off",
            log_level="warning",
            access_log=False,  # OPUS-CAT's plug-ins put their text in the URL
            proxy_headers=False,
            timeout_graceful_shutdown=_MAX_SECONDS_FOR_STALLED_CLIENTS,
            h11_max_incomplete_event_size=_MAX_HEAD_BYTES,
        )
        super().__init__(config)

    def take_over_process(self) -> None:
        """Stop on an interrupt or a SIGTERM, and let the threads take short turns."""
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self.handle_exit)
        sys.setswitchinterval(_SWITCH_SECONDS)

    def work(self, listener: socket.socket) -> None:
        """Serve until told to stop.

        The models run in this thread, which loaded them: another would start a second team of OpenMP threads,
        and with more of those than cores, they sleep between any two operations.
        """
        with ThreadPoolExecutor(1, "hf-nar-requests") as thread:
            requests = thread.submit(self.run, [listener])
            requests.add_done_callback(lambda _: self._service.scheduler.close())
            try:
                self._service.scheduler.work()
            finally:
                self.should_exit = self.force_exit = True
        requests.result()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._service.is_stopping = True
        while self._service.has_work and not self.force_exit:
            await asyncio.sleep(_POLL_SECONDS)
        self._service.documents.close()
        await super().shutdown(sockets)
