"""Asking for the translations that a memory marks as fuzzy, rejected or unreviewed machine output."""


class WithDrafts(str):
    """The name of a memory file whose drafts are to be read too."""
