"""Markdown's and reST's pairs of marks as tags, which are checked and keep their words."""

import re
from collections.abc import Callable, Sequence
from itertools import count

from .markup import find_markup

_PAIRS = [
    re.compile(pattern)
    for pattern in (
        r"(?P<opening>(?<![\w\]\\])!?\[)(?P<words>[^\[\]\n]{1,300})"
        r"""(?P<closing>\]\((?:[^\s()]|\([^\s()]*\)){1,2000}(?: "[^"\n]{0,200}")?\))""",
        r"(?P<opening>(?<![\w`])`)(?P<words>\w[^`<>\n]{0,300})(?P<closing> <[^\s<>]{1,2000}>`__?)",
        r"(?<![\w*~\\/.%])(?P<opening>\*{1,3}|_{1,2}|~~)(?P<words>[^\W_][^\n]{0,300}?)"
        r"(?<![\s*_~\\/])(?P<closing>(?P=opening))(?![\w*~/]|\.\w)",
    )
]
_NESTING = 2


class Emphasis:
    """A segment with tags in place of **bold**, _italics_ and [links](url).

    Marks that the `similar` sources of a memory have stay, since the model will write them with their words.
    """

    def __init__(self, source: str, similar: Callable[[str], Sequence[str]]) -> None:
        self.text, self._marks = source, dict[str, str]()
        self._names = (f"m{number}" for number in count(1) if f"m{number}>" not in source)
        for pattern in _PAIRS * _NESTING:
            if pattern.search(self.text) and not any(map(pattern.search, similar(source))):
                self.text = self._tagged(pattern)

    def restore(self, translation: str) -> str:
        if not self._marks:
            return translation
        return re.sub(r"</?m\d+>", lambda tag: self._marks.get(tag[0], tag[0]), translation)

    def _tagged(self, pattern: re.Pattern[str]) -> str:
        taken = {
            at for span in find_markup(self.text) if span.kind != "url" for at in range(span.start, span.end)
        }

        def as_tags(found: re.Match[str]) -> str:
            # A placeholder in a link's address has to stay in sight, for its order.
            has_format = any(span.kind == "sequential" for span in find_markup(found["closing"]))
            if has_format or taken & {found.start(), found.start("closing")}:
                return found[0]
            name = next(self._names)
            self._marks |= {f"<{name}>": found["opening"], f"</{name}>": self.restore(found["closing"])}
            return f"<{name}>{found['words']}</{name}>"

        return pattern.sub(as_tags, self.text)
