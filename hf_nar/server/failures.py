"""Reporting an error without writing a text into the log."""

import asyncio
import logging
import traceback
from concurrent.futures import CancelledError

from .refusals import Failed, Refusal, Unavailable

logger = logging.getLogger(__name__)


def as_refusal(error: BaseException) -> Refusal:
    """What the client is told about an error. One that is not the client's own fault is logged too."""
    if isinstance(error, Refusal):
        return error
    if isinstance(error, CancelledError | asyncio.CancelledError):
        return Unavailable("The server was stopped.")
    if isinstance(error, ValueError):
        return Refusal(str(error))
    # An error's message may quote a text, unless it is the system's.
    cause = (isinstance(error, OSError) and error.strerror) or type(error).__name__
    logger.error("A request failed: %s\n%s", cause, "".join(traceback.format_tb(error.__traceback__)))
    return Failed(f"The server failed: {cause}.")
