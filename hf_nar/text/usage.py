"""What a file says about a segment besides its text."""

from typing import NamedTuple


class Usage(NamedTuple):
    """Where and how a segment's translation will be used."""

    context: str = ""  # a msgctxt, or a resource's key
    plural: str = ""  # the plural form that is wanted, as a CLDR category
    max_width: int | None = None  # in characters, less tags


PLAIN = Usage()
