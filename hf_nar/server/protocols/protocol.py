"""What the guard and the application need to know of a protocol."""

from collections.abc import Callable
from typing import NamedTuple

from fastapi import APIRouter
from fastapi.responses import Response

from ..refusals import Refusal


class Protocol(NamedTuple):
    """A protocol's routes, and its form of an error. The paths are beginnings of paths."""

    router: APIRouter
    paths: tuple[str, ...]  # in lower case
    refuse: Callable[[Refusal], Response]
    upload_paths: tuple[str, ...] = ()  # which take larger requests
    open_while_stopping: tuple[str, ...] = ()  # where a client fetches what was accepted earlier

    def spelling(self, path: str) -> str:
        """A path as its route spells it. Plug-ins differ in letter case and in a final slash."""
        path = path.rstrip("/") or "/"
        routes = (getattr(route, "path", "") for route in self.router.routes)
        return next((known for known in routes if known.lower() == path.lower()), path)
