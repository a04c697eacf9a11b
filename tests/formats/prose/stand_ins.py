"""Stand-ins for a model, and hostile translations, for the tests of documents with running text."""

import re
import tempfile
from pathlib import Path

from hypothesis import strategies as st

from hf_nar.formats.documents import open_document
from hf_nar.formats.targets import Target

TAG = re.compile(r"(</?g\d+/?>)")
_PIECES = [
    *"\"'<>&\\\n\t*_`[]()!#|~$:=+-.{}^ ä字",
    *("\r\n", "\n\n", "word", "1.", "<b>", "</p>", "&amp;", "&#10;", "<!--", "-->", "]]>", "---", "```"),
    *("{\\an8}", "\\N", "\n\n2\n00:00:09,000 --> 00:00:10,000\n"),
]
hostile_text = st.lists(st.sampled_from(_PIECES), min_size=1, max_size=8).map("".join).filter(str.strip)


def opened(suffix, content, src="en", tgt="de"):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"file{suffix}")
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return open_document(path, src, tgt)


def shout(source):
    return "".join(piece if TAG.fullmatch(piece) else piece.upper() for piece in TAG.split(source))


def filled(document, translate=shout):
    """`translate` is a function, or the one translation of every segment."""
    texts = map(translate, document.sources) if callable(translate) else [translate] * len(document.sources)
    return document.filled([Target(text) for text in texts]).data


def translated(suffix, content, translate=shout, **languages):
    return filled(opened(suffix, content, **languages), translate).decode()


def warned(suffix, content, translation):
    return opened(suffix, content).filled([Target(translation)]).warnings


def squeezed(text):
    return "".join(text.split())
