"""WebVTT subtitles."""

import html
import re
from functools import partial

from ..language_tags import language_tag
from .splicing import EditTaker, SplicedDocument, Stretch, fixed_edit
from .subtitles import Dialect, read_cue, scan_cues

# Only a timing may hold the arrow. The text runs to an empty line, or to the next timing.
_CUE = re.compile(r"^(?!NOTE\b)(?P<timing>.*-->.*)(?:\n(?!.*-->).+)*", re.MULTILINE)
# In the header, as YouTube writes it.
_LANGUAGE = re.compile(r"WEBVTT.*(?:\n(?!.*-->).+)*?\nLanguage: *([\w-]+)")
_TAG = re.compile(r"</?(?P<name>[a-zA-Z]+)(?:[. \t][^<>\n]*)?>|<\d[\d:.]*>")
_DIALECT = Dialect(_TAG, html.unescape, partial(html.escape, quote=False))


class VttDocument(SplicedDocument):
    def _scan(self, take: EditTaker) -> None:
        text = self._saved.text
        if not text.lstrip().startswith("WEBVTT"):
            raise ValueError("It is not WebVTT: its first line is not WEBVTT.")
        if language := _LANGUAGE.match(text):
            self.src_lang = self.src_lang or language[1]
            take(fixed_edit(Stretch(*language.span(1)), language_tag(self.tgt_lang or language[1])))
        cues = (read_cue(text, Stretch(*cue.span("timing")), cue.end()) for cue in _CUE.finditer(text))
        scan_cues(text, cues, _DIALECT, self.src_lang, take)
