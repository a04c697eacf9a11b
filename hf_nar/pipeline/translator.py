"""The way of a segment: pieces, look-up, masks, decoding, and mending."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial

from ..text import segments
from ..text.accelerators import MARKS, Label, marked_forms
from ..text.entries import Entry
from ..text.exact import check_exact_match
from ..text.inflection import Inflection
from ..text.markup import find_markup, split_wrapping_tags, without_spans
from ..text.masking import Masked
from ..text.messages.plurals import Plurals
from ..text.plain import Plain
from ..text.rewording import Rewording
from ..text.sentences import split_sentences
from ..text.term_checks import SourceTerms
from ..text.terms import Glossary
from ..text.usage import PLAIN, Usage, width
from ..text.words import match_rate
from .attempts import run_trials
from .backends.backend import Task
from .choices import translate_choices
from .counting import translate_counted
from .decoder import Decoder, Hypothesis
from .finishing import Finisher
from .term_following import Errand, follow_glossary
from .term_steering import Steering
from .translation import EXACT, Translation
from .trial import Trial, Way

# A line of several sentences is not split if the memory has them together about this closely.
_WHOLE_LINE_MATCH = 0.6
_CLOSEST = 3  # the entries whose form a translation is apt to take


class Translator:
    """Translates segments with one set of options."""

    def __init__(self, task: Task, languages: tuple[str, str], glossary: Glossary | None = None) -> None:
        self._glossary, self._words = glossary, Inflection(languages[0])
        self._task, self._codec, self._languages, self._decoder = task, task.codec, languages, Decoder(task)
        self._retriever = None if task.store is None else task.store.retriever_for(task.model)

    def __call__(
        self, texts: Sequence[str], batch_size: int, usages: Sequence[Usage] = ()
    ) -> list[list[Translation]]:
        """For each text, as many translations as `num_return_sequences` asks for."""
        plurals = Plurals(self._languages[1])
        translate = partial(self._translate, batch_size=batch_size)
        counted = partial(translate_counted, translate, plurals, self._exact_match)
        with self._retriever.remembering_matches() if self._retriever else nullcontext():
            return translate_choices(
                counted, plurals, self._exact_match, texts, usages or [PLAIN] * len(texts)
            )

    def _translate(
        self, texts: Sequence[str], usages: Sequence[Usage], batch_size: int
    ) -> list[list[Translation]]:
        plains = [self._plain(text) for text in texts]
        plans = [
            [piece._replace(usage=self._share(usage, piece.text, text)) for piece in self._plan(text)]
            for given, plain, usage in zip(texts, plains, usages, strict=True)
            for text in [plain.text if plain else given]
        ]
        pieces = [piece for plan in plans for piece in plan if piece.translatable]
        if self._decoder.samples:
            results = iter(self._translate_pieces(pieces, batch_size))
        else:
            unique = list(dict.fromkeys(pieces))
            results = map(
                dict(zip(unique, self._translate_pieces(unique, batch_size), strict=True)).__getitem__, pieces
            )
        translations = []
        for text, plain, plan in zip(texts, plains, plans, strict=True):
            by_piece = [next(results) for piece in plan if piece.translatable]
            ranks = range(self._decoder.wanted)
            joined = [_join(plan, [options[rank] for options in by_piece]) for rank in ranks]
            is_changed = "".join(piece.text for piece in plan) != text
            translations.append([_restored(one, plain, is_changed) if plain else one for one in joined])
        return translations

    def _share(self, usage: Usage, piece: str, segment: str) -> Usage:
        """What matters to a piece of its segment's usage."""
        limit = usage.max_width and usage.max_width * width(piece) // max(width(segment), 1)
        return usage._replace(max_width=limit) if self._retriever else Usage(max_width=limit)

    def _plain(self, text: str) -> Plain | None:
        """A segment in the form that the model reads best, unless the memory has it as it is."""
        segments.check_length(text)
        if self._exact_match(text) or self._exact_match(split_wrapping_tags(text)[1]):
            return None

        def similar(text: str) -> list[str]:
            return [entry.source for entry in self._examples(text)[:_CLOSEST]]

        return Plain(text, self._words, self._languages[0], similar)

    def _plan(self, text: str) -> list[segments.Piece]:
        before, core, after = split_wrapping_tags(text)
        if self._exact_match(text):
            return [segments.Piece(text, True)]
        if self._exact_match(core):
            return [segments.Piece(before, False), segments.Piece(core, True), segments.Piece(after, False)]
        pieces = segments.cut(text, self._languages[0], self._fits, self._is_known)
        if len(pieces) == 1 and pieces[0].translatable and (label := self._with_accelerator(text)):
            return [segments.Piece(label, True)]
        return pieces

    def _with_accelerator(self, text: str) -> str | None:
        """The source of an entry that is `text` but for an accelerator."""
        if self._retriever is None:
            return None
        sources = [entry.source for entry in self._examples(text)[:_CLOSEST]]
        sources = [one for one in sources if any(one.replace(mark, "") == text for mark in MARKS)]
        sources += filter(self._exact_match, marked_forms(text))
        return next((one for one in sources if Label(one, self._words.is_known).text == text), None)

    def _fits(self, text: str) -> bool:
        return len(self._codec.encode_sources([text])[0]) <= self._decoder.max_source_tokens

    def _is_known(self, line: str) -> bool:
        return any(
            match_rate(line, entry.source) >= _WHOLE_LINE_MATCH
            and len(split_sentences(entry.source, self._languages[0])) > 1
            for entry in self._examples(line)
        )

    def _exact_match(self, text: str, usage: Usage = PLAIN) -> Entry | None:
        return (
            self._retriever.memory.exact_match(text, usage.context, usage.plural) if self._retriever else None
        )

    def _examples(self, text: str) -> list[Entry]:
        if self._retriever is None:
            return []
        return [self._retriever.memory.entries[match.entry] for match in self._retriever.matches(text)]

    def _translate_pieces(self, pieces: list[segments.Piece], batch_size: int) -> list[list[Translation]]:
        exact = [self._exact_match(piece.text, piece.usage) for piece in pieces]
        trials = {index: self._prepare(piece) for index, piece in enumerate(pieces) if exact[index] is None}
        run_trials(self._task, self._decoder, list(trials.values()), batch_size)
        results = [
            trials[index].translations()
            if entry is None
            else [self._verbatim(piece.text, entry)] * self._decoder.wanted
            for index, (piece, entry) in enumerate(zip(pieces, exact, strict=True))
        ]
        errands = {}
        for index, piece in enumerate(pieces):
            found = self._glossary and SourceTerms(self._glossary, piece.text, piece.tag_names)
            if found and found.sightings:
                is_settled = index not in trials or trials[index].is_settled
                retry = None if is_settled else partial(self._prepare, piece)
                errands[index] = Errand(found, results[index], retry)
        if errands:
            follow_glossary(self._task, self._decoder, list(errands.values()), batch_size)
        return [errands[index].finished() if index in errands else one for index, one in enumerate(results)]

    def _prepare(self, piece: segments.Piece, steering: Steering | None = None) -> Trial:
        text, names, wanted = piece.text, piece.tag_names, self._decoder.wanted
        tags = [span for span in find_markup(text, names) if span.kind == "tag"]
        if tags and (entry := self._exact_match(without_spans(text, tags), piece.usage)):
            # The wording is settled, and only the tags need a place.
            trial = self._trial(Masked(text, (), names, tags_only=True), [entry])
            trial.add(Way.AS_ASKED, [[Hypothesis(entry.target.strip())] * wanted], wanted, Rewording(text))
            return trial
        examples = self._examples(text)
        masked = Masked(text, [entry.source for entry in examples], names)
        # The piece was measured with its markup masked.
        masked = masked if self._fits(masked.text) else Masked(text, (), names)
        return self._trial(masked, examples, steering, piece.usage)

    def _trial(
        self, masked: Masked, examples: list[Entry], steering: Steering | None = None, usage: Usage = PLAIN
    ) -> Trial:
        known = examples + steering.entries if steering else examples
        return Trial(
            masked,
            examples,
            Finisher(masked, known, self._languages, self._decoder.scorer, usage.max_width),
            steering,
            self._codec.family.is_decoder_only,
        )

    def _verbatim(self, piece: str, entry: Entry) -> Translation:
        text = entry.target if piece == entry.source else piece.replace(piece.strip(), entry.target.strip())
        flags = check_exact_match(entry, self._languages)
        return Translation(text, flags, [(piece, entry)], match=EXACT, plural=entry.plural)


def _restored(translation: Translation, plain: Plain, is_changed: bool) -> Translation:
    """A translation in its segment's form. `is_changed` if the memory was asked for another form."""
    return replace(
        translation,
        text=plain.restore(translation.text, (entry for _, entry in translation.matches)),
        flags=[flag._replace(message=plain.restore_message(flag.message)) for flag in translation.flags],
        match=min(translation.match, EXACT - is_changed),
    )


def _join(plan: list[segments.Piece], translations: list[Translation]) -> Translation:
    sizes = [len(piece.text) for piece in plan if piece.translatable]
    matched = sum(size * translation.match for size, translation in zip(sizes, translations, strict=True))
    forms = {translation.plural for translation in translations}
    return Translation(
        text=segments.join(plan, (translation.text for translation in translations)),
        flags=[flag for translation in translations for flag in translation.flags],
        matches=[match for translation in translations for match in translation.matches],
        match=matched // max(sum(sizes), 1),
        passes=[count for translation in translations for count in translation.passes],
        plural=forms.pop() if len(forms) == 1 else "",
        terms=[use for translation in translations for use in translation.terms],
    )
