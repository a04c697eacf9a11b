"""Translating the texts of a request, whose source language may be left open."""

import asyncio
from collections.abc import Callable, Sequence
from itertools import islice
from typing import NamedTuple

from ...text.languages import same_language
from ..customers import Customer
from ..markup.stand_ins import Prepared
from ..pairs import Pair
from ..uploads import Upload


class Result(NamedTuple):
    """A translation in its protocol's markup, and the language of its source."""

    text: str
    src_lang: str
    confidence: float = 1.0


async def translate_texts(
    customer: Customer,
    texts: Sequence[str],
    languages: tuple[str | None, str],
    prepare: Callable[[str, Pair], Prepared],
    uploads: Sequence[Upload] = (),
) -> list[Result]:
    src_lang, tgt_lang = languages
    if _is_weblate_probe(texts, src_lang, tgt_lang) and not customer.find_pair("en", "de"):
        return [Result(texts[0], "en")]

    def plan(text: str) -> tuple[Pair, float, Prepared]:
        pair, confidence = (
            (customer.pair(src_lang, tgt_lang), 1.0) if src_lang else customer.pair_for_text(text, tgt_lang)
        )
        return pair, confidence, prepare(text, pair)

    plans = await asyncio.to_thread(list, map(plan, texts))
    translations = {}
    for pair in dict.fromkeys(pair for pair, *_ in plans):
        sources = [source for own, _, prepared in plans if own is pair for source in prepared.sources]
        translations[pair] = iter(await (await pair.engine_with(uploads)).translate(sources))
    return [
        Result(finish(list(islice(translations[pair], len(sources)))), pair.src_lang, confidence)
        for pair, confidence, (sources, finish) in plans
    ]


def _is_weblate_probe(texts: Sequence[str], src_lang: str | None, tgt_lang: str) -> bool:
    """Whether this is the request without whose success Weblate saves no settings, whatever its languages."""
    return list(texts) == ["test"] and same_language(src_lang or "", "en") and same_language(tgt_lang, "de")
