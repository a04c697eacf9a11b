"""What every request must pass before a route sees it."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from .failures import as_refusal
from .protocols.registry import protocol_of
from .refusals import Forbidden, TooLarge, Unavailable
from .service import Service
from .settings import is_loopback

HEALTH_PATH = "/health"
MAX_REQUEST_BYTES = 128 * 2**10
MAX_UPLOAD_BYTES = 10 * 2**20  # of a document, a glossary, or the pairs for Customize

_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src data:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-real-ip", "via")


class Guard:
    """Refuses other sites' pages and requests that are too large, and words every error for its protocol."""

    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app, self._service = app, service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        protocol = protocol_of(scope["path"])
        path = protocol.spelling(scope["path"])
        request = Request({**scope, "path": path}, receive)
        try:
            self._check_sender(request)
            limit = MAX_UPLOAD_BYTES if path.startswith(protocol.upload_paths) else MAX_REQUEST_BYTES
            body = await _read_body(request, limit)
            if self._service.is_stopping and not path.startswith(protocol.open_while_stopping):
                raise Unavailable("The server is stopping.")
            with nullcontext() if path == HEALTH_PATH else self._service.accepting():
                await _while_connected(self._app(request.scope, _replaying(body), send_with_headers), receive)
        except ClientDisconnect:
            pass
        except (Exception, asyncio.CancelledError) as error:
            await protocol.refuse(as_refusal(error))(scope, receive, send_with_headers)
        return None

    def _check_sender(self, request: Request) -> None:
        headers = request.headers
        is_link_to_page = request.scope["path"] == "/" and request.method == "GET"
        if _is_from_another_site(headers) and not is_link_to_page:
            raise Forbidden("Pages of other sites may not use this server.")
        # A page whose own host name was pointed at this machine still sends that name.
        request.state.is_local = (
            is_loopback(urlsplit(f"//{headers.get('host', '')}").hostname or "")
            and is_loopback(request.client.host if request.client else "")
            and not any(name in headers for name in _PROXY_HEADERS)
        )
        has_keys = any(customer.api_key for customer in self._service.customers)
        if not (request.state.is_local or has_keys):
            raise Forbidden("Without an API key, the server answers only to localhost.")


def _is_from_another_site(headers: Headers) -> bool:
    if "sec-fetch-site" in headers:
        return headers["sec-fetch-site"] not in ("same-origin", "none")
    return "origin" in headers and urlsplit(headers["origin"]).netloc != headers.get("host")


async def _read_body(request: Request, limit: int) -> bytes:
    refusal = TooLarge(f"The request is larger than the limit of {limit // 2**10:,} KiB.")
    if len(request.scope["query_string"]) > MAX_REQUEST_BYTES:
        raise TooLarge(f"The query is longer than the limit of {MAX_REQUEST_BYTES // 2**10} KiB.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise refusal
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            raise refusal
    return bytes(body)


def _replaying(body: bytes) -> Callable[[], Awaitable[Message]]:
    messages: asyncio.Queue[Message] = asyncio.Queue()
    messages.put_nowait({"type": "http.request", "body": body})
    return messages.get


async def _while_connected(work: Awaitable[None], receive: Receive) -> None:
    """Do the work, but take it out of the queue if the client gives up."""
    task, gone = asyncio.ensure_future(work), asyncio.ensure_future(receive())
    try:
        await asyncio.wait([task, gone], return_when=asyncio.FIRST_COMPLETED)
        if task.done():
            task.result()
    finally:
        task.cancel()
        gone.cancel()
