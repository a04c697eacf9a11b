"""Cutting text into pieces that a sentence-level model can translate whole.

Every function that returns pieces returns ones that join back into its input. Unicode's properties say which
marks end a sentence, and the lists of Moses which words are abbreviations.
"""

from collections.abc import Callable
from functools import cache
from itertools import pairwise

import regex

from .languages import base_language

# U+E000 stands for a tag or a placeholder.
_CLOSERS = r"""["'”“’»«)\]」』\ue000]"""
# These marks have no other use, so no space need follow. Unicode leaves out the Tibetan shad, counts the
# Burmese comma, and does not know that Ethiopic's full stop is often typed as two word dividers.
_SURE_STOP = (
    r"(?:[\p{Sentence_Terminal}--[\p{Sentence_Break=ATerm}!?؟၊]]|[།༎](?: ?[།༎])*+|፡፡|．(?![\d\p{Latin}]))"
)
# Greek's question mark and Armenian's full stop are typed as a semicolon and a colon.
_STOP = r"(?:[.!?…؟\u037e]|(?<=\p{Greek});|(?<=\p{Armenian}):)"
_END = regex.compile(
    rf"(?P<sure>{_SURE_STOP}++(*SKIP)(?:[”’»)]|[」』](?!と|って))*+(?![」』]|\s*+\d*+[।॥])\s*+|(?<=\S)\s++(?=[•●▪■◦]))(?=\S)"
    rf"|(?P<stop>{_STOP})(?P<closers>{_CLOSERS}*+)\s++(?=\S)",
    regex.VERSION1,
)
_RUN_ON = regex.compile(r"(?<=\p{L}{4}[.!?])(?=[A-Z][a-z]+\s)")
_LAST_WORD = regex.compile(r"[\w.]*$", regex.REVERSE)
_FIRST_CHARACTER = regex.compile(r"(?:[•●▪■◦►→*–-]\s*)?(?:[\"'„“‘«»(\[¿¡]|\ue000 ?)*(.)")
_SMALL_LETTER = regex.compile(r"\p{Sentence_Break=Lower}")  # not Georgian's, which has no capitals
_PLAIN_WORD = regex.compile(r"(?:\ue000 )?[\p{L}\p{M}'’]++(?:[,.!?](?!\S)|\s)")
_INITIAL_OR_ORDINAL = regex.compile(r"[\p{Lu}\p{Arabic}\p{Hebrew}]|\d\d?")
_NO_WORD = regex.compile(r".|[b-df-hj-np-tv-xz]+")  # one letter, or no vowel
# A longer word with a full stop is hardly an abbreviation, as approx. 5 and Fig. 2 are.
_LONGEST_ABBREVIATION = 6
_MIN_WORD_BEFORE_POSSIBLE_END = 4
# Moses lists what stands before a name. These stand before a small letter, in many languages.
_CLIPPED_WORDS = regex.compile(
    "abbr|abbrev|abs|addr|al|alt|approx|aprox|apt|arg|attr|auth|ave|avg|ca|cf|char|circ|config|corp|def|"
    "dept|dest|diam|dir|div|doc|eg|einschl|elem|env|eq|equiv|esp|est|etc|evtl|ex|excl|ext|fig|freq|govt|"
    "ie|inc|incl|init|inkl|int|lang|lib|max|med|min|misc|mod|neg|num|obj|opt|org|orig|oz|param|pos|pref|"
    "prev|prod|qty|ref|reg|req|resp|sec|seq|spec|stat|std|sys|tel|temp|univ|usu|val|var|ver|viz|vol|yr"
)
# From the best place to cut an overlong sentence to the worst.
_WEAKER_BREAKS = [
    regex.compile(pattern)
    for pattern in (r"[;:]\s+|[；：؛፤]\s*", r",\s+|[，、،፣၊՝]\s*", r"[\s\u200b፡་]+", r"\X")
]


def split_sentences(text: str, language: str) -> list[str]:
    found = list(_END.finditer(text))
    ends = [end.end() for end in found if end["sure"] or _ends_before_capital(end, language)]
    # A small letter usually shows an abbreviation, unless the writer does without capitals.
    doubtful = [end for end in found if not end["sure"] and _may_end_before_small_letter(end, language)]
    is_habit = len(doubtful) > 1 or _starts_small(text, 0)
    ends += [
        end.end()
        for end in doubtful
        if is_habit or end["stop"] != "." or len(_word_before(end)) > _LONGEST_ABBREVIATION
    ]
    return [text[start:end] for start, end in pairwise([0, *sorted(ends), len(text)])]


def sentence_ends(text: str) -> list[int]:
    """Where a sentence may end inside a text of any language, even with no capital or no space after it."""
    ends = [end.end() for end in _END.finditer(text) if _may_end(end)]
    return sorted(ends + [place.start() for place in _RUN_ON.finditer(text)])


def split_to_fit(text: str, fits: Callable[[str], bool]) -> list[str]:
    """Halve `text` at its strongest breaks until every piece fits."""
    if len(text) < 2 or fits(text):
        return [text]
    cut = middle = len(text) // 2
    for pattern in _WEAKER_BREAKS:
        breaks = [found.end() for found in pattern.finditer(text)]
        if central := [place for place in breaks if abs(place - middle) < 0.4 * len(text)]:
            cut = min(central, key=lambda place: abs(place - middle))
            break
    return split_to_fit(text[:cut], fits) + split_to_fit(text[cut:], fits)


def _ends_before_capital(end: regex.Match[str], language: str) -> bool:
    """Whether a sentence ends here before a capital, a digit or a letter that has no case."""
    following = _first_character(end.string, end.end())
    if not following.isalnum() or _SMALL_LETTER.match(following):
        return False
    if end["stop"] != ".":
        return True
    word = _word_before(end)
    if following.isdigit() and len(word) <= _LONGEST_ABBREVIATION:
        return False
    return not (_INITIAL_OR_ORDINAL.fullmatch(word) or "." in word or word in _abbreviations(language))


def _may_end_before_small_letter(end: regex.Match[str], language: str) -> bool:
    text, word = end.string, _word_before(end)
    start = end.start() - len(word)
    if end["closers"] or not (word.isalpha() and _starts_small(text, end.end())):
        return False
    if not _PLAIN_WORD.match(text, end.end()) or text[start - 1 : start] not in " '’-":
        return False
    if end["stop"] != ".":
        return end["stop"] in "!?" and (word.islower() or start == 0)  # not a name, such as Yahoo!
    if len(word) <= _LONGEST_ABBREVIATION and (start == 0 or not word.islower()):
        return False
    known = _abbreviations(language)
    return not (_looks_clipped(word) or word in known or word.title() in known)


def _may_end(end: regex.Match[str]) -> bool:
    if end["sure"]:
        return not end["sure"].isspace()
    word = _word_before(end)
    if end["closers"] or end["stop"] == "…" or not _PLAIN_WORD.match(end.string, end.end()):
        return False
    return word.isalpha() and len(word) >= _MIN_WORD_BEFORE_POSSIBLE_END and not _looks_clipped(word.lower())


def _looks_clipped(word: str) -> bool:
    return bool(_NO_WORD.fullmatch(word) or _CLIPPED_WORDS.fullmatch(word))


def _word_before(end: regex.Match[str]) -> str:
    found = _LAST_WORD.search(end.string[max(0, end.start() - 30) : end.start()])
    return found[0] if found else ""


def _first_character(text: str, start: int) -> str:
    found = _FIRST_CHARACTER.match(text, start)
    return found[1] if found else ""


def _starts_small(text: str, start: int) -> bool:
    return _SMALL_LETTER.match(_first_character(text, start)) is not None


@cache
def _abbreviations(language: str) -> frozenset[str]:
    from sacremoses.corpus import NonbreakingPrefixes  # slow to import, and single sentences do without it

    words = NonbreakingPrefixes().words(base_language(language))
    return frozenset(word for word in words if "#NUMERIC_ONLY#" not in word)
