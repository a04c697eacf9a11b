"""What a plain string may hold: ICU and Java message syntax, and the codes of common libraries."""

import re
from enum import Enum
from functools import partial

from .patterns import Branch, Choice, Code, Part, Pattern, check_nesting

_CHOICE = re.compile(r"\{\s*([\w.-]+)\s*,\s*(plural|selectordinal|select|choice)\s*,(\s*offset:\s*\d+)?")
_ARGUMENT = re.compile(r"\{\s*(?:([\w.-]+)\s*,\s*number\s*|[\w.-]+\s*(?:,[^{}]*)?)\}")
_LABEL = re.compile(r"\s*(=?[\w.-]+)\s*\{")
_LIMIT = re.compile(r"\|?\s*(-?[\d.∞]+[#<≤])")
_END = re.compile(r"\s*\}")
_QUOTED = re.compile(r"'[{}#|](?:[^']|'')*+'")
_WORDS = re.compile(r"[^{}#|']+|.", re.DOTALL)
# Those that the pipeline does not know by itself.
_LIBRARY_CODE = re.compile(
    r"""(
      \$t\([^()\n]{1,200}\) | \{\{\{[^{}\n]{1,100}\}\}\}       # i18next, Mustache
    | \$[A-Za-z_]\w{0,60}\$ | \$[1-9](?![.,]?\d)               # browser extensions
    | (?<!\w)@(?:\.[a-z]+)?:[\w.-]*\w                          # Vue I18n
    | %<\w{1,60}>[-+#0-9.]{0,8}[a-zA-Z]                        # Ruby
    | %(?:\d{1,2}\$)?\#@\w{1,60}@                              # Apple
    )""",
    re.VERBOSE,
)
_FORM_SEPARATOR = re.compile(r"( ?\|\|\|\| ?| \| )")  # Polyglot, Vue I18n


class Apostrophes(Enum):
    """Which apostrophes of a message's text are written twice."""

    NONE = "none"  # they never quote, as in Flutter by default
    AMBIGUOUS = "ambiguous"  # those that would start a quotation, as in ICU
    ALL = "all"  # as in Java


def has_choice(text: str) -> bool:
    return _CHOICE.search(text) is not None


def read_pattern(text: str, apostrophes: Apostrophes | None = None) -> Pattern:
    """Parse a message's text.

    With `apostrophes`, the file is known to hold ICU or Java messages. Any text with a choice is one.
    """
    if apostrophes or has_choice(text):
        try:
            return _Parser(text, apostrophes or Apostrophes.AMBIGUOUS).pattern(0, "", None)
        except ValueError:
            if has_choice(text):
                raise
    chunks = _FORM_SEPARATOR.split(text)
    if len(chunks) == 1:
        return Pattern(_with_codes(text))
    forms = enumerate(zip(["", *chunks[1::2]], chunks[::2], strict=True))
    branches = [
        Branch(str(place), separator, Pattern(_with_codes(form))) for place, (separator, form) in forms
    ]
    return Pattern([Choice("form", "", branches, "")])


def _with_codes(text: str) -> list[Part]:
    return [Code(chunk) if place % 2 else chunk for place, chunk in enumerate(_LIBRARY_CODE.split(text))]


class _Parser:
    """Parses an ICU or Java message into a pattern."""

    def __init__(self, text: str, apostrophes: Apostrophes) -> None:
        self._text, self._apostrophes, self._position = text, apostrophes, 0

    def pattern(self, depth: int, ends: str, counted: Code | None) -> Pattern:
        """Read up to one of `ends`. Inside a plural, # is the code `counted`."""
        check_nesting(depth)
        parts: list[Part] = []
        while self._position < len(self._text) and self._text[self._position] not in ends:
            parts += self._parts(depth, counted)
        if "|" in ends:
            return Pattern(parts, _escape_in_java_choice)
        return Pattern(parts, partial(_escape, self._apostrophes, "{}#" if counted else "{}"))

    def _parts(self, depth: int, counted: Code | None) -> list[Part]:
        if found := self._take(_CHOICE):
            return [self._choice(found, depth + 1, counted)]
        if found := self._take(_ARGUMENT):
            return [Code(found[0], found[1] or "")]
        if self._apostrophes is not Apostrophes.NONE:
            if self._text.startswith("''", self._position):
                self._position += 2
                return ["'"]
            if found := self._take(_QUOTED):
                return [Code(found[0])]
        words = self._expect(_WORDS)[0]
        if words in "{}":
            raise ValueError("its braces do not match")
        return [counted] if words == "#" and counted else _with_codes(words)

    def _choice(self, start: re.Match[str], depth: int, counted: Code | None) -> Choice:
        name, kind, offset = start.groups()
        is_plural = kind in ("plural", "selectordinal")
        if is_plural:
            elsewhere = f"{{{name}, plural,{offset} other {{#}}}}" if offset else f"{{{name}, number}}"
            counted = Code("#", name, elsewhere)
        branches = []
        while not (end := self._take(_END)):
            label = self._expect(_LIMIT if kind == "choice" else _LABEL)
            pattern = self.pattern(depth, "|}" if kind == "choice" else "}", counted)
            branches.append(
                Branch(label[1], label[0], pattern, "" if kind == "choice" else self._expect(_END)[0])
            )
        if is_plural and all(branch.label != "other" for branch in branches):
            raise ValueError("its plural has no 'other' branch")
        return Choice(name, start[0], branches, end[0], is_plural, kind == "selectordinal", kind != "choice")

    def _take(self, token: re.Pattern[str]) -> re.Match[str] | None:
        found = token.match(self._text, self._position)
        self._position = found.end() if found else self._position
        return found

    def _expect(self, token: re.Pattern[str]) -> re.Match[str]:
        if found := self._take(token):
            return found
        raise ValueError(f"it is not a valid ICU message at character {self._position + 1}")


def _escape(apostrophes: Apostrophes, special: str, text: str, is_first: bool, is_last: bool) -> str:
    if apostrophes is Apostrophes.NONE:
        if re.search("[{}]", text):
            raise ValueError("its translation has a brace, which this file cannot quote")
        return text

    def escaped(found: re.Match[str]) -> str:
        if found[0] != "'":
            return "'" + found[0].replace("'", "''") + "'"
        follower = text[found.end() : found.end() + 1]
        is_ambiguous = (found.start() == 0 and not is_first) or not follower or follower in "'{}#|<>"
        return "''" if apostrophes is Apostrophes.ALL or is_ambiguous else "'"

    return re.sub(f"[{special}][{special}']*|'", escaped, text)


def _escape_in_java_choice(text: str, is_first: bool, is_last: bool) -> str:
    """Escape the text of a branch of Java's ChoiceFormat.

    Java reads such a branch once or twice, depending on its content, so nothing in it is quoted.
    """
    if re.search("[{}|]", text):
        raise ValueError("its translation has a brace or a bar, which would end its branch")
    return re.sub("[#<≤]+", r"'\g<0>'", text.replace("'", "’"))
