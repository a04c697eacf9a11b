"""Why a request is not served. Each protocol words these in its own form."""


class Refusal(Exception):
    """A request that is not served. Its message goes to the client, and never into the log."""

    status = 400


class Forbidden(Refusal):
    status = 403


class NotFound(Refusal):
    status = 404


class TooLarge(Refusal):
    status = 413


class Busy(Refusal):
    status = 429


class Failed(Refusal):
    status = 500


class Unavailable(Refusal):
    status = 503
