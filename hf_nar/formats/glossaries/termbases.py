"""What TBX and MultiTerm share: concepts, each with its synonyms in several languages."""

import io
from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from lxml import etree

from ...text.languages import find_language, same_language
from ..language_tags import language_tag
from ..units import missing_languages
from ..xml import PARSER_OPTIONS, clear_errors
from .pairs import Pair, without_remark
from .status import Status


class Wording(NamedTuple):
    """One term of a concept."""

    language: str
    text: str
    status: Status


class Concept(NamedTuple):
    """An entry of a termbase, with the status that it has as a whole."""

    wordings: list[Wording]
    status: Status


def stream(data: bytes, *names: str) -> Iterator[etree._Element]:
    """The elements that have one of the names, each of which is emptied once it has been used."""
    tags = [f"{{*}}{name}" for name in names]
    with clear_errors():
        for _, element in etree.iterparse(io.BytesIO(data), tag=tags, **PARSER_OPTIONS):
            yield element
            element.clear()


def concept_pairs(concepts: Iterable[Concept], src_lang: str, tgt_lang: str) -> Iterator[Pair]:
    """Each source synonym with each target synonym. An outdated source term is translated like the others."""
    concepts, tag_of = list(concepts), cache(language_tag)
    tags = list(dict.fromkeys(tag_of(each.language) for concept in concepts for each in concept.wordings))
    if not tags:
        return
    # Regions of the source language are read alike, but pt-BR and pt-PT targets are not.
    best = find_language(tgt_lang, tags, speaker=src_lang)
    source_tags = [
        tag
        for tag in tags
        if tag != best and find_language(src_lang, [tag], any_region=True, speaker=tgt_lang)
    ]
    if best is None or not source_tags:
        raise ValueError(missing_languages(src_lang, tgt_lang, tags))
    target_tags = [best, *(tag for tag in tags if same_language(best, tag) and same_language(tgt_lang, tag))]
    for concept in concepts:
        by_tag: dict[str, list[Wording]] = {}
        for wording in concept.wordings:
            by_tag.setdefault(tag_of(wording.language), []).append(wording)
        sources = [wording for tag in source_tags for wording in by_tag.get(tag, ())]
        targets = next((by_tag[tag] for tag in target_tags if tag in by_tag), [])
        yield from _pairs(sources, targets, concept.status)


def _pairs(sources: list[Wording], targets: list[Wording], status: Status) -> Iterator[Pair]:
    if not sources:
        yield Pair("", "")
    for source in sources:
        text = without_remark(source.text)
        if Status.UNTRANSLATED in (status, source.status):
            yield Pair(text, text, Status.UNTRANSLATED)
        elif not targets:
            yield Pair(text, "")
        else:
            for target in targets:
                own_status = status if status is Status.FORBIDDEN else target.status
                yield Pair(text, without_remark(target.text), own_status)
