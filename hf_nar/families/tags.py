"""A multilingual model's own codes for its languages, and which of them serves for a user's."""

import logging
import re
from collections.abc import Collection, Sequence
from difflib import SequenceMatcher
from weakref import WeakKeyDictionary

import langcodes
from transformers import PreTrainedTokenizerBase

from ..text.languages import Language, find_language, is_language, parse_code, parse_label

logger = logging.getLogger(__name__)

# What multilingual Marian models (>>deu<<) and MADLAD (<2de>) read before the source.
TARGET_TAG = re.compile(r">>(\w+)<<|<2([a-z]{2,3}(?:_\w+)?)>")

_LANGUAGE_TOKEN = re.compile(r"[a-z]{2}_[A-Z]{2}|[a-z]{3}_[A-Z][a-z]{3}")  # mBART's and NLLB's
_NEAREST_NAMED = 5

# Reading a vocabulary of 250,000 takes a good part of a second.
_target_tags: WeakKeyDictionary[PreTrainedTokenizerBase, tuple[int, dict[str, str]]] = WeakKeyDictionary()


def language_codes(tokenizer: PreTrainedTokenizerBase) -> list[str]:
    """The codes of a tokenizer that marks both sides with their languages."""
    if not hasattr(tokenizer, "set_tgt_lang_special_tokens"):
        return []
    if hasattr(tokenizer, "lang_code_to_token"):
        return list(tokenizer.lang_code_to_token)
    return [token for token in tokenizer.get_added_vocab() if _LANGUAGE_TOKEN.fullmatch(token)]


def target_tags(tokenizer: PreTrainedTokenizerBase) -> dict[str, str]:
    """The tags that may stand before a source to choose the target language, by their codes."""
    if tokenizer not in _target_tags or _target_tags[tokenizer][0] != len(tokenizer):
        found = filter(None, map(TARGET_TAG.fullmatch, tokenizer.get_vocab()))
        _target_tags[tokenizer] = len(tokenizer), {tag[1] or tag[2]: tag[0] for tag in found}
    return _target_tags[tokenizer][1]


def split_own_tag(tokenizer: PreTrainedTokenizerBase, text: str) -> tuple[str | None, str]:
    """The language of the target tag that a text starts with, if the model takes such tags, and the rest."""
    found = TARGET_TAG.match(text.lstrip())
    tags = target_tags(tokenizer) if found else {}
    if found and tags and ((code := found[1] or found[2]) in tags or is_language(code)):
        return code, text.lstrip()[found.end() :].lstrip(" ")
    return None, text


def group_by_own_tag(
    tokenizer: PreTrainedTokenizerBase, texts: Sequence[str]
) -> dict[str | None, dict[int, str]]:
    """For each tag's language, its texts by their places and without the tag. None has the other texts."""
    groups: dict[str | None, dict[int, str]] = {}
    for place, text in enumerate(texts):
        language, rest = split_own_tag(tokenizer, text)
        groups.setdefault(language, {})[place] = rest
    return groups


def without_false_tag(tokenizer: PreTrainedTokenizerBase, text: str) -> str:
    """Keep Marian's tokenizer from reading >>any words<< at a text's start as one unknown tag."""
    is_false = hasattr(tokenizer, "remove_language_code") and text.startswith(">>")
    return f" {text}" if is_false and split_own_tag(tokenizer, text)[0] is None else text


def target_code(wanted: str, codes: Collection[str]) -> str:
    """The code under which a model writes `wanted`. A script that `wanted` names is binding."""
    if code := _closest(wanted, codes):
        return code
    ours, code = parse_label(wanted), find_language(wanted, codes)
    if not (ours and code) or ours.script:
        raise _lacking(wanted, codes)
    logger.warning("The model has only '%s' for '%s', so it may write another script.", code, wanted)
    return code


def source_code(wanted: str, codes: Collection[str]) -> str:
    """The code under which a model reads `wanted`. One that names no script serves for any."""
    if code := _closest(wanted, codes) or find_language(wanted, codes):
        return code
    raise _lacking(wanted, codes)


def _closest(wanted: str, codes: Collection[str]) -> str | None:
    if wanted in codes:
        return wanted
    ours = parse_label(wanted)
    if ours is None:
        return None
    known = {code: theirs for code in sorted(codes) if (theirs := parse_code(code))}
    fitting = {code: theirs for code, theirs in known.items() if _serves(ours, theirs)}
    if not fitting:
        return None
    regions = {theirs.region for theirs in fitting.values()}
    if len(regions) > 1 and not regions & {"", ours.region}:
        raise ValueError(f"The language '{wanted}' could mean {' or '.join(fitting)}. Name one of them.")
    return max(fitting, key=lambda code: _closeness(wanted, ours, code, fitting[code]))


def _serves(ours: Language, theirs: Language) -> bool:
    takes_any_script = not (ours.script or ours.region)
    return ours.is_like(theirs) and (takes_any_script or ours.likely_script == theirs.likely_script)


def _closeness(wanted: str, ours: Language, code: str, theirs: Language) -> tuple[int, ...]:
    # OPUS files nearly all its Chinese under cmn, although some models have a tag zho too.
    spelling = "cmn" if ours.base == "zh" else _spelling(wanted)
    return (
        ours.likely_script == theirs.likely_script,
        ours.modern_base == theirs.modern_base,
        ours.region == theirs.region,
        not theirs.region,
        bool(theirs.script),  # beside cmn_Hans, a bare cmn is for text whose script was not told
        _spelling(code) == spelling,
    )


def _spelling(code: str) -> str | None:
    """A code's language, with twi and aka kept apart although both are Akan."""
    found = re.search("[a-z]{2,3}", code.lower())
    return langcodes.get(found[0]).language if found and parse_code(code) else None


def _distance(ours: Language, theirs: Language) -> int:
    """How far CLDR puts two languages apart, for a reader of the first."""
    first, second = (
        langcodes.Language.make(one.modern_base, script=one.likely_script.title() or None)
        for one in (ours, theirs)
    )
    return first.distance(second)


def _lacking(wanted: str, codes: Collection[str]) -> ValueError:
    ours = parse_label(wanted)

    def remoteness(code: str) -> tuple[bool, int, float]:
        theirs, unlike = parse_code(code), -SequenceMatcher(None, wanted.lower(), code.lower()).ratio()
        if ours and theirs:
            return ours.group != theirs.group, _distance(ours, theirs), unlike
        return True, 1000, unlike

    nearest = ", ".join(sorted(sorted(codes), key=remoteness)[:_NEAREST_NAMED])
    offered = f"{len(codes)}, and the nearest are {nearest}" if len(codes) > _NEAREST_NAMED else nearest
    return ValueError(f"The model has no language '{wanted}'. It has {offered}.")
