"""Making a translation keep its source's placeholders, tags, numbers and symbols."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from .flags import Flag, Kind
from .markup import Span, find_markup, nest_alike, replace_spans, tag_name
from .masking import Masked
from .numbers import NUMBER, SPACED_NUMBER, localised, may_end_range, spellings, with_ascii_digits
from .quantities.number_words import is_in_words
from .quantities.pairing import pair_quantities
from .quantities.readings import Pairing
from .spelling import Chooser
from .units import UNIT, same_unit

# Trying places costs a pass of the model for each, so it is bounded.
_PLACES_TRIED = 10
_MAX_SCORED_INSERTIONS = 8
_SIGNS = r"(?P<currency>[$¢-¥₠-⃀])|(?P<comparison>[<>≤≥](?= ?\d))" + f"|(?P<unit>{UNIT})"
# A sign or a unit may be written out in words, or words as one. Only one in place of another is wrong.
_SIGN_KINDS = ("currency", "comparison", "unit")
_WORD_GAP = re.compile(r"(?<=\S)(?=\s)|(?<=\w)(?=[.,:;!?)]+(?:\s|$))|(?<=[\u3000-\u9fff])|^|$")
_KIND_OF_MEND = {"number": Kind.NUMBER, **dict.fromkeys(_SIGN_KINDS, Kind.UNIT)}


class _Differences(NamedTuple):
    """What a translation lacks, and what it has in excess."""

    missing: list[Span]  # in the masked source
    extra: list[Span]  # in the translation


class Requirements:
    """What any translation of one source must contain."""

    def __init__(
        self, masked: Masked, src_lang: str, tgt_lang: str, symbols: str = "", examples: Sequence[str] = ()
    ) -> None:
        """Find what `masked` requires.

        `symbols` are the source's characters that the model cannot read. `examples` are past targets.
        """
        self._examples = examples
        self._masked, self._languages = masked, (src_lang, tgt_lang)
        self._source_markup = find_markup(masked.source, masked.tag_names)
        self._tag_names = {tag_name(tag) for tag in _texts(self._source_markup, "tag")}
        # In a format string a stray percent sign starts a conversion.
        self._is_format = any(span.text.startswith("%") for span in find_markup(masked.text))
        self._symbols = f"[{re.escape(symbols)}]+" if symbols else "(?!)"
        self._required = self._spans(masked.text, f"{SPACED_NUMBER}|{NUMBER}", src_lang)
        self._pairings: dict[str, list[Pairing]] = {}
        self._spellings = {
            text: spellings(text, src_lang, tgt_lang) for text in _texts(self._required, "number")
        }
        spaced = {way for ways in self._spellings.values() for way in ways if not re.fullmatch(NUMBER, way)}
        self._numbers = "".join(rf"{re.escape(way)}(?!\d)|" for way in sorted(spaced, key=len)[::-1]) + NUMBER

    def count_faults(self, translation: str) -> int:
        missing, extra = self._compare(translation)
        return len(missing) + len(extra) + len(self._wrong_values(translation)) or len(
            self._reorder(translation)[1]
        )

    def unmet(self, translation: str) -> tuple[list[Span], list[Span]]:
        """What the translation lacks, and what it has in excess."""
        missing, extra = self._compare(translation)
        wrong = self._wrong_values(translation)
        return missing + [one.ours for one in wrong], extra + [one.theirs for one in wrong]

    def count_stray_numbers(self, translation: str) -> int:
        """How many of its numbers stand for none of the source's."""
        missing, extra = self._compare(translation)
        return max(0, len(_texts(extra, "number")) - len(_texts(missing, "number")))

    def repair(self, translation: str, choose: Chooser) -> tuple[str, list[Flag]]:
        """The translation, unmasked, and a flag for each change that it needed."""
        translation, flags = self._correct(translation, choose)
        for number, span in enumerate(self._compare(translation).missing):
            translation = self._insert(translation, span, choose if number < _MAX_SCORED_INSERTIONS else None)
            # Before all the words, as with a list's number or a symbol, is a safe place.
            leads = translation.startswith(span.text) and not any(
                map(str.isalpha, self._masked.text[: span.start])
            )
            kind = Kind.MENDED if leads else Kind.GUESSED_PLACE
            flags.append(Flag(kind, f"put back {self._shown(span.text)} at a guessed place"))
        flags += [
            Flag(Kind.MARKUP, f"could not keep {self._shown(span.text)}")
            for span in self._compare(translation).missing
        ]
        wrong = self._wrong_values(translation)
        flags += [
            Flag(kind, f"wrote {right} in place of {theirs.text}, for the source's {ours.text}")
            for ours, theirs, right, kind in wrong
        ]
        translation = replace_spans(translation, [(one.theirs, one.right) for one in wrong])
        translation, order_flags = self._reorder(translation)
        return self._masked.unmask(translation), flags + order_flags

    def _spans(self, text: str, numbers: str, language: str) -> list[Span]:
        spans = find_markup(text, self._tag_names)
        if self._masked.tags_only:
            return [span for span in spans if self._masked.is_tag(span.text)]
        blanked = self._blanked(text, language)
        # A model takes the precision of %.250s for a decimal.
        percent = r"%(?:,\d{1,4}[a-zA-Z])?" if self._is_format else "(?!)"
        others = re.finditer(
            f"(?P<number>{numbers})|(?P<symbol>{self._symbols})|(?P<percent>{percent})|{_SIGNS}", blanked
        )
        spans += [Span(str(found.lastgroup), *found.span(), found[0]) for found in others]
        return sorted(spans, key=lambda span: span.start)

    def _blanked(self, text: str, language: str) -> str:
        markup = [(span, "\0" * len(span.text)) for span in find_markup(text, self._tag_names)]
        return with_ascii_digits(replace_spans(text, markup), language)

    def _paired(self, translation: str) -> list[Pairing]:
        if translation not in self._pairings and not self._masked.tags_only:
            source, written = map(self._blanked, (self._masked.text, translation), self._languages)
            self._pairings[translation] = pair_quantities(source, written, self._languages)
        return self._pairings.get(translation, [])

    def _wrong_values(self, translation: str) -> list[Pairing]:
        return [pairing for pairing in self._paired(translation) if pairing.right]

    def _compare(self, translation: str) -> _Differences:
        """Compare digit by digit, or by value where that explains more."""
        written, pairings = (
            self._spans(translation, self._numbers, self._languages[1]),
            self._paired(translation),
        )
        differences = self._differences(self._required, written, translation)
        is_wrong = bool(self._wrong_values(translation))
        if is_wrong or (pairings and any(differences)):
            by_value = self._differences(
                _outside(self._required, [one.ours for one in pairings]),
                _outside(written, [one.theirs for one in pairings]),
                translation,
            )
            differences = (
                by_value if is_wrong else min(by_value, differences, key=lambda one: sum(map(len, one)))
            )
        return self._without_words(differences, translation)

    def _without_words(self, differences: _Differences, translation: str) -> _Differences:
        """Leave out the numbers that the other text has in words."""
        missing, extra = differences
        if _texts(missing, "number") and _texts(extra, "number"):
            return differences
        source, (src_lang, tgt_lang) = self._masked.text, self._languages
        return _Differences(
            [one for one in missing if not is_in_words(one, (source, translation), (src_lang, tgt_lang))],
            [one for one in extra if not is_in_words(one, (translation, source), (tgt_lang, src_lang))],
        )

    def _differences(self, required: list[Span], present: list[Span], translation: str) -> _Differences:
        extra, missing = list(present), list(required)

        def is_spelling(span: Span, written: Span) -> bool:
            if span.kind == written.kind == "unit":
                return same_unit(span.text, written.text)
            return written.text in self._spellings.get(span.text, {span.text})

        def is_literal(span: Span, written: Span) -> bool:
            return span.text == written.text and is_spelling(span, written)

        def differs_by_a_dash(span: Span, written: Span) -> bool:
            ways = self._spellings.get(span.text, set())
            if ways and may_end_range(self._masked.text, span.start):
                return span.text[0] + written.text in ways
            return may_end_range(translation, written.start) and written.text[1:] in ways

        # The closest matches first, so that a looser one cannot take their place.
        for matches in (is_literal, is_spelling, differs_by_a_dash):
            for span in list(missing):
                if found := next((written for written in extra if matches(span, written)), None):
                    extra.remove(found)
                    missing.remove(span)
        ignored = {kind for kind in _SIGN_KINDS if not (_texts(missing, kind) and _texts(extra, kind))}
        if not any(_role(span) == "markup" for span in missing):
            extra = [span for span in extra if not self._may_be_language(span)]
        return _Differences(
            [span for span in missing if span.kind not in {*ignored, "percent"}],
            [span for span in extra if span.kind not in {*ignored, "symbol"}],
        )

    def _may_be_language(self, extra: Span) -> bool:
        """Whether what looks like markup may be the translation's own, as are backticks for quotes."""
        if extra.kind == "code":
            return True
        is_lent = any(extra.text in text for text in (*self._examples, self._masked.text))
        return extra.kind == "variable" and not is_lent

    def _correct(self, translation: str, choose: Chooser) -> tuple[str, list[Flag]]:
        """Write what is missing over what is wrong, and take out the rest of what is wrong."""
        missing, extra = self._compare(translation)
        replacements, flags = [], []
        for wrong in sorted(extra, key=lambda span: span.kind == "percent"):
            is_number, shown = wrong.kind == "number", self._shown(wrong.text)
            right = next((span for span in missing if _role(span) == _role(wrong)), None)
            if right:
                missing.remove(right)
                text = localised(right.text, *self._languages, wrong.text) if is_number else right.text
                runs_on = _role(wrong) == "markup" and translation[wrong.end : wrong.end + 1].isalnum()
                replacements.append((wrong, text + " " * runs_on))
                flags.append(
                    Flag(
                        self._kind_of_mend(wrong),
                        f"wrote the source's {self._shown(right.text)} in place of {shown}",
                    )
                )
                continue
            leaves_two_gaps = (
                translation[wrong.start - 1 : wrong.start] in ("", " ")
                and translation[wrong.end : wrong.end + 1] == " "
            )
            removal = wrong._replace(end=wrong.end + leaves_two_gaps), ""
            # The source may have the number in words. The model, without the memory, is asked.
            if is_number and choose([replace_spans(translation, [removal]), translation]):
                flags.append(Flag(Kind.NUMBER, f"the number {shown} is not in the source"))
            else:
                replacements.append(removal)
                flags.append(
                    Flag(
                        Kind.MENDED,
                        f"removed {shown}, which the source does not have there",
                    )
                )
        return replace_spans(translation, replacements).strip(), flags

    def _insert(self, translation: str, span: Span, choose: Chooser | None) -> str:
        source, text = self._masked.text, span.text
        if span.kind in ("number", "symbol"):
            # The letters of H5 or of µg come along.
            before = re.findall(r"[^\W\d_]*$", source[max(0, span.start - 8) : span.start])[0]
            after = re.findall(r"^[^\W\d_]*", source[span.end : span.end + 8])[0]
            text = localised(text, *self._languages) if span.kind == "number" else text
            text = before + text + after if (before + after).isascii() else text
        present = self._spans(translation, self._numbers, self._languages[1])
        places = [
            gap.start()
            for gap in _WORD_GAP.finditer(translation)
            if not any(other.start < gap.start() < other.end for other in present)
        ]
        if self._masked.is_tag(span.text):
            earlier = {s.text for s in self._required if s.start < span.start and self._masked.is_tag(s.text)}
            floor = max((other.end for other in present if other.text in earlier), default=-1)
            places = [place for place in places if place > floor] or places[-1:]
        expected = len(translation) * span.start / max(1, len(source) - len(span.text))
        places = sorted(places, key=lambda place: abs(place - expected))[:_PLACES_TRIED]
        options = [_inserted(translation, place, text) for place in places]
        return options[choose(options) if choose and len(options) > 1 else 0]

    def _reorder(self, translation: str) -> tuple[str, list[Flag]]:
        """Put tags and placeholders back in order where they must be, and flag it.

        Tags must still nest, and printf fills its unnumbered placeholders in the source's order.
        """
        found = find_markup(translation, self._tag_names)
        unmasked = find_markup(self._masked.unmask(translation), self._tag_names)
        replacements: list[tuple[Span, str]] = []
        flags = []
        for kind, noun, in_order in (
            ("tag", "tags", nest_alike),
            ("sequential", "placeholders", list.__eq__),
        ):
            if (self._masked.tags_only and kind != "tag") or in_order(
                _texts(self._source_markup, kind), _texts(unmasked, kind)
            ):
                continue
            wanted, written = (
                [span for span in spans if ("tag" if self._masked.is_tag(span.text) else span.kind) == kind]
                for spans in (self._required, found)
            )
            if len(wanted) == len(written):
                replacements += zip(written, (span.text for span in wanted), strict=True)
                flags.append(Flag(Kind.REORDERED, f"put the {noun} back in the source's order"))
            else:
                flags.append(Flag(Kind.MARKUP, f"the {noun} differ from the source's"))
        return replace_spans(translation, replacements), flags

    def _kind_of_mend(self, wrong: Span) -> Kind:
        """The kind of flag for mending `wrong`.

        What an entry put there is surely wrong. The model may have had a reason.
        """
        as_word = re.compile(rf"(?<![\d.,]){re.escape(wrong.text)}(?!\w|[.,]\d)")
        if any(map(as_word.search, self._examples)):
            return Kind.MENDED
        return _KIND_OF_MEND.get(_role(wrong), Kind.MENDED)

    def _shown(self, text: str) -> str:
        return self._masked.unmask(text).strip()


def _role(span: Span) -> str:
    """A span's role. What is wrong is only ever replaced by something of its own role."""
    return span.kind if span.kind in ("number", "symbol", *_SIGN_KINDS) else "markup"


def _outside(spans: list[Span], taken: list[Span]) -> list[Span]:
    return [span for span in spans if not any(span.start < one.end and one.start < span.end for one in taken)]


def _texts(spans: list[Span], kind: str) -> list[str]:
    return [span.text for span in spans if span.kind == kind]


def _inserted(translation: str, place: int, text: str) -> str:
    before, after = translation[:place], translation[place:]
    runs_on = after[:1].isalnum() or (bool(after[:1].strip()) and not before)
    return before + " " * bool(before) + text + " " * runs_on + after
