"""Uploading a document, asking how far it is, and fetching it."""

import asyncio
from contextlib import suppress
from pathlib import PurePath
from typing import Any

from fastapi import APIRouter, Request
from fastapi.responses import Response

from ...customers import Customer
from ...documents import DocumentJob
from ...pairs import Pair
from ...refusals import Refusal, Unavailable
from ..requests import Fields, SentFile, customer_of, service_of
from .texts import Direction

router = APIRouter()

# The client sleeps 5 s between two questions, so it pays to hold an answer back for a while.
_MAX_SECONDS_HELD = 3


class Upload(Direction):
    file: SentFile
    filename: str = ""
    output_format: str = ""


class Key(Fields):
    document_key: str


@router.post("/v2/document", openapi_extra=Upload.in_body("multipart/form-data"))
async def upload(request: Request) -> dict[str, str]:
    """Accept a file of any format that the command line translates."""
    customer, fields = await customer_of(request), await Upload.read(request)
    file = fields.file._replace(name=fields.filename or fields.file.name)
    if fields.output_format.lower() not in ("", PurePath(file.name).suffix[1:].lower()):
        raise Refusal("A document keeps its format, so output_format cannot be another.")
    engine = await _pair(customer, fields).engine_with(fields.uploads_of(customer))
    job = service_of(request).documents.start(customer, engine, file)
    return {"document_id": job.id, "document_key": job.key}


@router.post("/v2/document/{document_id}", openapi_extra=Key.in_body())
async def status(request: Request, document_id: str) -> dict[str, Any]:
    """Whether a document is queued, translating, done, or has met an error."""
    job = await _job(request, document_id)
    with suppress(TimeoutError):
        await asyncio.wait_for(job.has_ended.wait(), _MAX_SECONDS_HELD)
    reply = {"document_id": job.id}
    if job.outcome is None:
        return reply | {"status": "translating" if job.has_started else "queued"}
    if isinstance(job.outcome, Refusal):
        service_of(request).documents.drop(job)
        return reply | {"status": "error", "error_message": str(job.outcome)}
    characters = sum(len(source.text) for source in job.outcome.sources)
    return reply | {"status": "done", "billed_characters": characters}


@router.post("/v2/document/{document_id}/result", openapi_extra=Key.in_body())
async def result(request: Request, document_id: str) -> Response:
    """The translated file, which can be fetched once."""
    job = await _job(request, document_id)
    if job.outcome is None:
        raise Unavailable("The document is not ready yet.")
    service_of(request).documents.drop(job)
    if isinstance(job.outcome, Refusal):
        raise job.outcome
    return Response(job.outcome.data, media_type="application/octet-stream")


def _pair(customer: Customer, fields: Upload) -> Pair:
    sources = [fields.source_lang] if fields.source_lang else customer.sources_for(fields.target_lang)
    if len(sources) > 1:
        raise Refusal(f"The document could be in {' or '.join(sources)}. Give source_lang.")
    return customer.pair(sources[0], fields.target_lang)


async def _job(request: Request, document_id: str) -> DocumentJob:
    customer, fields = await customer_of(request), await Key.read(request)
    return service_of(request).documents.get(customer, document_id, fields.document_key)
