"""A text that is HTML, which is read as an HTML file is."""

from collections.abc import Collection, Sequence

from ...pipeline.job import as_target
from ...pipeline.plan import Opener
from ...pipeline.translation import Translation
from .stand_ins import Prepared, StandIns
from .xml_tokens import tokenize


def prepare(text: str, languages: tuple[str, str], ignored_names: Collection[str] = ()) -> Prepared:
    stand_ins = StandIns(text)
    tokens = tokenize(text, ignored_names)
    shown = "".join(stand_ins.hide(token.raw) if token.is_ignored else token.raw for token in tokens)
    document = Opener(languages, format_name="html").open_data(shown.encode(), None, "The text").document

    def finish(translations: Sequence[Translation]) -> str:
        return stand_ins.restore(document.filled(list(map(as_target, translations))).data.decode())

    return Prepared(document.sources, finish)
