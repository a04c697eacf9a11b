"""LibreTranslate's protocol."""

import asyncio
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Request
from fastapi.responses import JSONResponse
from pydantic import Discriminator, Field, Tag

from ...formats.language_tags import language_tag
from ..detection import rank_languages
from ..markup import html, weblate
from ..markup.stand_ins import Prepared
from ..pairs import Pair
from ..refusals import Refusal, TooLarge
from ..validation import as_list
from .language_names import language_name
from .protocol import Protocol
from .requests import Fields, Language, Text, Texts, customer_of
from .texts import translate_texts

router = APIRouter(tags=["LibreTranslate"])

_OneOrSeveral = Annotated[
    Annotated[Text, Tag("text")] | Annotated[Texts, Tag("texts")],
    Discriminator(lambda value: "texts" if isinstance(value, list) else "text"),
]


class Translate(Fields):
    q: _OneOrSeveral
    source: Language
    target: Language
    format: Literal["text", "html", ""] = "text"
    alternatives: Annotated[int, Field(ge=0)] = 0


class Detect(Fields):
    q: Text


class Suggest(Fields):
    q: Text
    s: Text
    source: Language
    target: Language


@router.post("/translate", openapi_extra=Translate.in_body())
async def translate(request: Request) -> dict[str, Any]:
    """Translate one text or several."""
    customer, fields = await customer_of(request), await Translate.read(request)

    def prepare(text: str, pair: Pair) -> Prepared:
        return html.prepare(text, pair.languages) if fields.format == "html" else weblate.prepare(text)

    source = None if fields.source == "auto" else fields.source
    results = await translate_texts(customer, as_list(fields.q), (source, fields.target), prepare)
    reply: dict[str, list[Any]] = {"translatedText": [result.text for result in results]}
    if source is None:
        reply["detectedLanguage"] = [_detected(one.src_lang, one.confidence) for one in results]
    if fields.alternatives:
        reply["alternatives"] = [[] for _ in results]
    return {name: values[0] if isinstance(fields.q, str) else values for name, values in reply.items()}


@router.get("/languages")
async def languages(request: Request) -> list[dict[str, Any]]:
    """Each language, with those that it is translated into."""
    customer = await customer_of(request)
    return [
        {
            "code": language_tag(language),
            "name": language_name(language),
            "targets": [language_tag(pair.tgt_lang) for pair in customer.pairs if pair.src_lang == language],
        }
        for language in dict.fromkeys(customer.sources + customer.targets)
    ]


@router.post("/detect", openapi_extra=Detect.in_body())
async def detect(request: Request) -> list[dict[str, Any]]:
    """Which of the served languages a text is in."""
    customer, fields = await customer_of(request), await Detect.read(request)
    ranked = await asyncio.to_thread(
        rank_languages, fields.q, dict.fromkeys(customer.sources + customer.targets)
    )
    return [_detected(*ranked[0])]


@router.post("/suggest", openapi_extra=Suggest.in_body())
async def suggest(request: Request) -> dict[str, bool]:
    """Add the correction `s` of the source `q` to the memory. The reply comes once it is on disk."""
    customer, fields = await customer_of(request), await Suggest.read(request)
    if fields.source == "auto":
        pair, _ = await asyncio.to_thread(customer.pair_for_text, fields.q, fields.target)
    else:
        pair = customer.pair(fields.source, fields.target)
    await pair.memory.add([weblate.as_entry(fields.q, fields.s)])
    return {"success": True}


def _detected(language: str, confidence: float) -> dict[str, Any]:
    return {"confidence": round(100 * confidence, 1), "language": language_tag(language)}


def _refuse(refusal: Refusal) -> JSONResponse:
    return JSONResponse({"error": str(refusal)}, 400 if isinstance(refusal, TooLarge) else refusal.status)


PROTOCOL = Protocol(router, ("/translate", "/languages", "/detect", "/suggest"), _refuse)
