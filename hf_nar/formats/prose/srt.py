"""SubRip subtitles."""

import re
from collections.abc import Iterator

from .splicing import EditTaker, SplicedDocument, Stretch
from .subtitles import Dialect, read_cue, scan_cues
from .turns import Cue

# A cue's number and its timing, or what was meant as one.
_HEAD = re.compile(r"^(?:[ \t\ufeff]*\d+[ \t]*\n)?(?P<timing>[ \t]*\d+:\d[^\n>]*->.*)", re.MULTILINE)
_TAG = re.compile(r"</?(?P<name>[a-zA-Z]\w*)(?: [^<>\n]*)?>|\{\\[^{}\n]*\}")
_LIKE_MARKUP = re.compile(r"<(?= */? *[a-z])|\{(?=\\)|\\(?=[nh])|-(?=>)|:(?=\d+[,.]\d)", re.IGNORECASE)


def _escape(text: str) -> str:
    """Put an invisible word joiner into whatever would be read as markup, since SRT has no escapes."""
    return _LIKE_MARKUP.sub("\\g<0>\u2060", text)


def _unescape(raw: str) -> str:
    """Read SubStation Alpha's hard space and line break, which players know too."""
    return raw.replace("\\h", "\xa0").replace("\\N", " ")


_DIALECT = Dialect(_TAG, _unescape, _escape)


class SrtDocument(SplicedDocument):
    def _scan(self, take: EditTaker) -> None:
        text = self._saved.text
        if text.strip() and not _HEAD.search(text):
            raise ValueError("It is not SRT: no line has a timing such as 00:01:02,500 --> 00:01:04,000.")
        scan_cues(text, _cues(text), _DIALECT, self.src_lang, take)


def _cues(text: str) -> Iterator[Cue]:
    """The cues of an SRT file.

    A cue runs up to the next, since real files have empty lines inside cues, or none between them.
    """
    head = _HEAD.search(text)
    while head:
        following = _HEAD.search(text, head.end())
        yield read_cue(text, Stretch(*head.span("timing")), following.start() if following else len(text))
        head = following
