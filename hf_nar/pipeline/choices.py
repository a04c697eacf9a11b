"""A segment that is an ICU message with choices, translated branch by branch."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice

from ..text.flags import Flag, Kind
from ..text.messages.icu import has_choice, read_pattern
from ..text.messages.message import Message, guess_warning
from ..text.messages.plurals import Plurals
from ..text.segments import check_length
from ..text.usage import Usage
from .translation import Translate, Translation


def translate_choices(
    translate: Translate,
    plurals: Plurals,
    is_known: Callable[[str], object],
    texts: Sequence[str],
    usages: Sequence[Usage],
) -> list[list[Translation]]:
    """Translate texts of which some may be messages. One that `is_known` to the memory stays whole."""
    jobs = [
        _Branches(text, usage, plurals) if has_choice(text) and not is_known(text) else _Whole(text, usage)
        for text, usage in zip(texts, usages, strict=True)
    ]
    sources = [source for job in jobs for source in job.sources]
    results = iter(translate([text for text, _ in sources], [usage for _, usage in sources]))
    return [[job.joined(own) for own in zip(*islice(results, len(job.sources)), strict=True)] for job in jobs]


class _Whole:
    """A text that is translated as it stands."""

    def __init__(self, text: str, usage: Usage) -> None:
        self.sources = [(text, usage)]

    def joined(self, translations: Sequence[Translation]) -> Translation:
        return translations[0]


class _Branches:
    """A message as the sentences that it stands for. One that does not parse is plain text."""

    def __init__(self, text: str, usage: Usage, plurals: Plurals) -> None:
        check_length(text)
        try:
            self._message: Message | None = Message(read_pattern(text), plurals)
        except ValueError as error:
            self._message, self._fault = None, str(error).removesuffix(".")
        self._segments = list(self._message.segments()) if self._message else []
        self.sources = [(segment.text, segment.usage(usage.context)) for segment in self._segments]
        # Even a message with no words has as many translations as were asked for.
        self.sources = self.sources or [("" if self._message else text, usage)]

    def joined(self, translations: Sequence[Translation]) -> Translation:
        if self._message is None:
            flag = Flag(Kind.MARKUP, f"translated as plain text, since i{self._fault[1:]}")
            return replace(translations[0], flags=[flag, *translations[0].flags])
        flags = [flag for one in translations for flag in one.flags]
        text = self._message.written(
            (one.text for one in translations),
            lambda cause: flags.append(Flag(Kind.MARKUP, f"left a branch untranslated: {cause}")),
        )
        if warning := guess_warning(self._segments, (one.plural for one in translations)):
            flags.append(Flag(Kind.PLURAL, warning))
        return Translation(
            text,
            list(dict.fromkeys(flags)),
            list(dict.fromkeys(match for one in translations for match in one.matches)),
            min(one.match for one in translations),
            [count for one in translations for count in one.passes],
            terms=[use for one in translations for use in one.terms],
        )
