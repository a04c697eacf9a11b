"""The page at /, and the routes that its script calls."""

import asyncio
import base64
from collections.abc import Sequence
from importlib.resources import files
from typing import Any, Literal

from fastapi import APIRouter, Request
from fastapi.responses import JSONResponse, Response

from ...pipeline.job import Finished
from ...pipeline.journal import Source
from ...pipeline.translation import Translation, match_percent
from ...text.entries import Entry
from ...text.usage import PLAIN, Usage
from ..pairs import Pair
from ..refusals import Refusal
from .language_names import language_name
from .protocol import Protocol
from .requests import Fields, Language, SentFile, Text, customer_of, service_of

router = APIRouter(tags=["The page"])

_MAX_MATCHES_SHOWN = 3
_MIN_PERCENT_SHOWN = 30
_MAX_ENTRIES_SHOWN = 50


class Direction(Fields):
    src: Language
    tgt: Language


class Typed(Direction):
    text: str = ""


class Dropped(Direction):
    file: SentFile


class Correction(Direction):
    source: Text
    target: Text
    context: str = ""
    plural: Literal["", "zero", "one", "two", "few", "many", "other"] = ""


class Removal(Direction):
    id: Text
    source: Text
    target: Text


@router.get("/", include_in_schema=False)
async def page() -> Response:
    return _static("index.html", "text/html")


@router.get("/page.js", include_in_schema=False)
async def script() -> Response:
    return _static("page.js", "text/javascript")


@router.get("/page.css", include_in_schema=False)
async def style() -> Response:
    return _static("page.css", "text/css")


@router.post("/api/pairs")
async def pairs(request: Request) -> list[dict[str, Any]]:
    """The customer's language pairs, and whether each can save corrections."""
    return [
        {
            "src": pair.src_lang,
            "tgt": pair.tgt_lang,
            "name": " → ".join(map(language_name, pair.languages)),
            "learns": pair.memory.folder is not None,
        }
        for pair in (await customer_of(request)).pairs
    ]


@router.post("/api/translate", openapi_extra=Typed.in_body())
async def translate(request: Request) -> dict[str, Any]:
    """Each line of a text, translated, with its matches, terms and flags."""
    pair, fields = await _pair(request), await Typed.read(request)
    lines = [line.strip() for line in fields.text.splitlines() if line.strip()]
    return {"segments": list(map(_segment, lines, await pair.engine.translate(lines))), "warnings": []}


@router.post("/api/document", openapi_extra=Dropped.in_body("multipart/form-data"))
async def translate_file(request: Request) -> JSONResponse:
    """A file's translation in Base64, with its segments and its own warnings."""
    pair, fields = await _pair(request), await Dropped.read(request)
    documents, segments = service_of(request).documents, []

    def note(sources: Sequence[Source], translations: Sequence[Translation]) -> None:
        for (text, usage), translation in zip(sources, translations, strict=True):
            if text.strip():
                segments.append(_segment(text, translation, usage))

    job = documents.start(await customer_of(request), pair.engine, fields.file, note)
    try:
        await job.has_ended.wait()
    finally:
        documents.drop(job)
    if not isinstance(job.outcome, Finished):
        raise job.outcome or Refusal("The document was not translated.")
    data, warnings = base64.b64encode(job.outcome.data).decode(), [flag.message for flag in job.outcome.flags]
    return JSONResponse({"segments": segments, "warnings": warnings, "data": data})


@router.post("/api/correct", openapi_extra=Correction.in_body())
async def correct(request: Request) -> dict[str, Any]:
    """Add a translation to the memory."""
    pair, fields = await _pair(request), await Correction.read(request)
    await pair.memory.add([Entry("", fields.source, fields.target, fields.context, fields.plural)])
    return {}


@router.post("/api/search", openapi_extra=Typed.in_body())
async def search(request: Request) -> dict[str, Any]:
    """The newest entries that have every word of a text."""
    pair, fields = await _pair(request), await Typed.read(request)
    found = await asyncio.to_thread(pair.memory.search, fields.text, _MAX_ENTRIES_SHOWN + 1)
    entries = [entry._asdict() | {"removable": is_removable} for entry, is_removable in found.items()]
    return {"entries": entries[:_MAX_ENTRIES_SHOWN], "has_more": len(entries) > _MAX_ENTRIES_SHOWN}


@router.post("/api/delete", openapi_extra=Removal.in_body())
async def delete(request: Request) -> dict[str, Any]:
    """Erase an entry from the memory."""
    pair, fields = await _pair(request), await Removal.read(request)
    await pair.memory.remove(Entry(fields.id, fields.source, fields.target))
    return {}


def _static(name: str, media_type: str) -> Response:
    return Response(files("hf_nar.server").joinpath("static", name).read_bytes(), media_type=media_type)


async def _pair(request: Request) -> Pair:
    customer, fields = await customer_of(request), await Direction.read(request)
    return customer.pair(fields.src, fields.tgt)


def _segment(source: str, translation: Translation, usage: Usage = PLAIN) -> dict[str, Any]:
    percents = {entry: match_percent(piece, entry) for piece, entry in translation.matches}
    near = (entry for entry, percent in percents.items() if percent >= _MIN_PERCENT_SHOWN)
    best = sorted(near, key=lambda entry: -percents[entry])[:_MAX_MATCHES_SHOWN]
    return {
        "source": source,
        "context": usage.context,
        "plural": usage.plural,
        "text": translation.text,
        "matches": [
            {"match": percents[entry], "source": entry.source, "target": entry.target} for entry in best
        ],
        "terms": [
            {"source": one.source, "target": one.target, "placed": one.is_placed} for one in translation.terms
        ],
        "warnings": translation.warnings,
        "notes": [flag.message for flag in translation.flags if not flag.is_warning],
    }


PROTOCOL = Protocol(
    router,
    ("/api/",),
    lambda refusal: JSONResponse({"error": str(refusal)}, refusal.status),
    upload_paths=("/api/document",),
)
