"""What a file says about a segment besides its text."""

from typing import NamedTuple

from .markup import find_markup, without_spans


class Usage(NamedTuple):
    """Where and how a segment's translation will be used."""

    context: str = ""  # a msgctxt, or a resource's key
    plural: str = ""  # the plural form that is wanted, as a CLDR category
    max_width: int | None = None  # in characters, less tags
    counter: str = ""  # the placeholder for the number that selects the plural form, if that is known


PLAIN = Usage()


def without_tags(text: str) -> str:
    return without_spans(text, [span for span in find_markup(text) if span.kind == "tag"])


def width(text: str) -> int:
    return len(without_tags(text))
