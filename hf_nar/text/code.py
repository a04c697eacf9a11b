"""Options, paths and names that stand in a sentence with nothing to mark them as code.

The model reads them as they are, since they help it and it mostly copies them.
"""

import re
from collections.abc import Sequence

from .entries import Entry
from .flags import Flag, Kind
from .markup import Span, find_markup, replace_spans

_EXTENSIONS = (
    "txt|md|rst|pdf|docx?|xlsx?|pptx?|od[tsp]|csv|tsv|json|xml|ya?ml|toml|ini|cfg|conf|log|html?|css|jsx?|tsx?|"
    "py|rb|php|java|rs|cpp|sh|bat|exe|dll|zip|tar|gz|deb|rpm|iso|png|jpe?g|gif|svg|mp[34]|wav|sql|bak|tmp|"
    "com|org|net|edu|gov|io"
)
_STEP = r"[\w.+~*-]*[\w*]"
_CODE = re.compile(
    rf"""(?<![^\s"'`“”„‘‚«»(\[,;|=\0])(?:
      (?P<option>--[A-Za-z][\w-]*\w | -[A-Za-z](?![\w'’-]))
    | (?P<path>(?:~|\.\.?)(?:/{_STEP})+/? | (?:/{_STEP}){{2,}}/?
        | /(?:etc|usr|var|tmp|home|dev|opt|bin|proc)\b/?
        | (?:[A-Z]:|\\|HK[A-Z_]+)(?:\\(?:[A-Z]\w*(?:\ [A-Z(][\w)]*){{1,3}}(?=\\)|{_STEP}))+\\?
        | [\w.-]{{0,80}}(?:/[\w.-]{{1,80}}){{0,20}}\w\.(?:{_EXTENSIONS})\b(?:/{_STEP})*
        | \.[a-z]{{2}}[\w-]+(?:/{_STEP})*)
    | (?P<handle>[@\#][A-Za-z]\w+(?:\.\w+)* | \$[1-9](?!\w|[.,]\d|\ [mbt]r?illion))
    | (?P<name>[A-Za-z_][\w.:]{{0,80}}\(\) | _*[A-Za-z][A-Za-z\d.]{{0,80}}(?:_+[A-Za-z\d]+)+\b
        | [a-z]{{2,40}}(?:[A-Z][a-z]{{2,40}})+\b)
    | (?P<serial>(?=[A-Z-]*\d)[A-Z][A-Z\d]*(?:-[A-Z\d]+){{2,}}\b
        | (?=\d*[a-f]+\d)[\da-f]{{7,64}}\b | \#[\dA-F]{{6}}\b)
    )""",
    re.VERBOSE,
)


def find_code(text: str) -> list[Span]:
    if not _CODE.search(text):
        return []
    blanked = replace_spans(text, [(span, "\0" * len(span.text)) for span in find_markup(text)])
    spans = [Span(str(found.lastgroup), *found.span(), found[0]) for found in _CODE.finditer(blanked)]
    # Without a $1 before it, $5 is a price.
    has_arguments = any(span.text == "$1" for span in spans)
    return [span for span in spans if has_arguments or span.text[0] != "$"]


class SourceCode:
    """The code that a source's translation must have, letter for letter."""

    def __init__(self, source: str, examples: Sequence[Entry] = ()) -> None:
        self._source = source
        self.spans = [span for span in find_code(source) if not _is_translated(span.text, examples)]

    def lost(self, translation: str) -> list[Span]:
        return [span for span in self.spans if not _has(translation, span.text)]

    def restore(self, translation: str) -> tuple[str, list[Flag]]:
        """Write each lost piece of code over a stranger of its kind, such as --inaktiv for --inactive."""
        lost = list({span.text: span for span in self.lost(translation)}.values())
        strangers = (
            [one for one in find_code(translation) if not _has(self._source, one.text)] if lost else []
        )
        replacements, flags = [], []
        for span in lost:
            theirs = [other for other in strangers if other.kind == span.kind]
            ours = [other for other in lost if other.kind == span.kind]
            if len(theirs) == len(ours):
                wrong = theirs[ours.index(span)]
                replacements.append((wrong, span.text))
                flags.append(Flag(Kind.MENDED, f"wrote the source's {span.text} in place of {wrong.text}"))
            else:
                flags.append(Flag(Kind.CODE, f"could not keep {span.text}"))
        return replace_spans(translation, replacements), flags


def _has(text: str, code: str) -> bool:
    return re.search(rf"(?<![A-Za-z\d_]){re.escape(code)}(?![a-z\d_]|-[a-z])", text, re.ASCII) is not None


def _is_translated(code: str, examples: Sequence[Entry]) -> bool:
    """Whether the memory's translators always change it, as they may FILE_NAME."""
    kept = [code in entry.target for entry in examples if _has(entry.source, code)]
    return bool(kept) and not any(kept)
