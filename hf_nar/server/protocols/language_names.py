"""Languages as the protocols list them."""

from ...text import languages


def language_name(language: str) -> str:
    """A language's name in English, or else its code."""
    try:
        return languages.language_name(language)
    except ValueError:
        return language
