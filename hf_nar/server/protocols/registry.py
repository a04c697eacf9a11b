"""The protocols that the server speaks."""

from . import deepl, libretranslate, opuscat, page
from .protocol import Protocol

PROTOCOLS = [opuscat.PROTOCOL, deepl.PROTOCOL, libretranslate.PROTOCOL, page.PROTOCOL]


def protocol_of(path: str) -> Protocol:
    return next((one for one in PROTOCOLS if path.lower().startswith(one.paths)), page.PROTOCOL)
