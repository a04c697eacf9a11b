"""What the settings and the requests have in common in being checked."""

from typing import Any

from pydantic import ValidationError


def as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def first_error(error: ValidationError) -> str:
    """One line that names the field, and does not quote its value."""
    # A misspelt name is also a missing one, and is the more helpful of the two.
    first = min(error.errors(), key=lambda one: one["type"] != "extra_forbidden")
    message = {"extra_forbidden": "There is no such setting", "missing": "It is missing"}.get(
        first["type"], first["msg"].removeprefix("Value error, ").removesuffix(".")
    )
    place = ".".join(str(step + 1 if isinstance(step, int) else step) for step in first["loc"])
    return f"{place}: {message}." if place else f"{message}."
