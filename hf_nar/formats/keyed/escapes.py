"""Escapes that count in UTF-16, as those of Java, Android and Apple do."""

import re


def unicode_escape(found: re.Match[str], letter: str = "u") -> str:
    units = found[0].encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    return "".join(f"\\{letter}{unit}" for unit in units)


def with_joined_surrogates(text: str) -> str:
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
