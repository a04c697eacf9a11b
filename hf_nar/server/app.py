"""The web application: every protocol's routes, behind the guard."""

from importlib.metadata import version
from typing import Any, NoReturn

from fastapi import FastAPI, Request
from starlette.exceptions import HTTPException

from .guard import HEALTH_PATH, Guard
from .protocols.registry import PROTOCOLS
from .refusals import Refusal
from .service import Service


def make_app(service: Service) -> FastAPI:
    # FastAPI's own pages about the routes load their scripts from elsewhere.
    app = FastAPI(
        title="hf-nar", version=version("hf-nar"), docs_url=None, redoc_url=None, redirect_slashes=False
    )
    app.state.service = service
    app.add_middleware(Guard, service=service)
    app.add_exception_handler(HTTPException, _pass_to_guard)
    for protocol in PROTOCOLS:
        app.include_router(protocol.router)

    @app.get(HEALTH_PATH, tags=["Server"])
    async def health() -> dict[str, Any]:
        """That the server takes requests, and how many are in its queue. It needs no key."""
        return {"status": "ok", "waiting": service.open_requests}

    return app


async def _pass_to_guard(_: Request, error: Any) -> NoReturn:
    refusal = Refusal(error.detail)
    refusal.status = error.status_code
    raise refusal
