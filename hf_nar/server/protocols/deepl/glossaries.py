"""Uploading and managing glossaries. One of version 2 has one pair of languages, and one of 3 has several."""

import asyncio
from functools import reduce
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Request
from fastapi.responses import Response
from pydantic import Field

from ....formats.glossaries.deepl import read_deepl_entries
from ....text.languages import base_language
from ...refusals import NotFound
from ...uploads import Dictionary, Upload, Uploads
from ..requests import Fields, Language, Text, customer_of

router = APIRouter()

_Name = Annotated[Text, Field(max_length=1024)]


class Languages(Fields):
    source_lang: Language
    target_lang: Language

    def dictionary_in(self, upload: Upload) -> Dictionary:
        if dictionary := upload.find(self.source_lang, self.target_lang):
            return dictionary
        raise NotFound(f"The glossary has no terms for {self.source_lang} to {self.target_lang}.")


class Entries(Languages):
    entries: str
    entries_format: Literal["tsv", "csv"] = "tsv"

    def parsed(self) -> Dictionary:
        languages = base_language(self.source_lang), base_language(self.target_lang)
        return Dictionary(
            languages=languages, terms=tuple(read_deepl_entries(self.entries, self.entries_format))
        )


class NewOfOnePair(Entries):
    name: _Name


class New(Fields):
    name: _Name
    dictionaries: Annotated[list[Entries], Field(min_length=1)]


class Changes(Fields):
    name: _Name | None = None
    dictionaries: tuple[Entries, ...] = ()

    def applied_to(self, upload: Upload) -> Upload:
        for new in map(Entries.parsed, self.dictionaries):
            old = upload.find(*new.languages)
            terms = {term.source: term for term in (*(old.terms if old else ()), *new.terms)}
            upload = upload.with_dictionary(Dictionary(languages=new.languages, terms=tuple(terms.values())))
        return upload.model_copy(update={"name": self.name or upload.name})


@router.post("/v2/glossaries", status_code=201, openapi_extra=NewOfOnePair.in_body())
async def create_of_one_pair(request: Request) -> dict[str, Any]:
    uploads, fields = await _uploads(request), await NewOfOnePair.read(request)
    return _in_version_2(await asyncio.to_thread(_create, uploads, fields.name, [fields]))


@router.post("/v3/glossaries", status_code=201, openapi_extra=New.in_body("application/json"))
async def create(request: Request) -> dict[str, Any]:
    uploads, fields = await _uploads(request), await New.read(request)
    return _in_version_3(await asyncio.to_thread(_create, uploads, fields.name, fields.dictionaries))


@router.get("/v2/glossaries")
async def list_of_one_pair(request: Request) -> dict[str, Any]:
    uploads = (await _uploads(request)).all()
    return {"glossaries": [_in_version_2(upload) for upload in uploads if len(upload.dictionaries) == 1]}


@router.get("/v3/glossaries")
async def list_all(request: Request) -> dict[str, Any]:
    return {"glossaries": list(map(_in_version_3, (await _uploads(request)).all()))}


@router.get("/v2/glossaries/{glossary_id}")
async def describe_of_one_pair(request: Request, glossary_id: str) -> dict[str, Any]:
    return _in_version_2((await _uploads(request)).get(glossary_id))


@router.get("/v3/glossaries/{glossary_id}")
async def describe(request: Request, glossary_id: str) -> dict[str, Any]:
    return _in_version_3((await _uploads(request)).get(glossary_id))


@router.get("/v2/glossaries/{glossary_id}/entries")
async def entries_of_one_pair(request: Request, glossary_id: str) -> Response:
    dictionary = _sole_dictionary((await _uploads(request)).get(glossary_id))
    return Response(_as_tsv(dictionary), media_type="text/tab-separated-values")


@router.get("/v3/glossaries/{glossary_id}/entries", openapi_extra=Languages.in_query())
async def entries(request: Request, glossary_id: str) -> dict[str, Any]:
    upload = (await _uploads(request)).get(glossary_id)
    dictionary = (await Languages.read(request)).dictionary_in(upload)
    return {
        "dictionaries": [_summary(dictionary) | {"entries": _as_tsv(dictionary), "entries_format": "tsv"}]
    }


@router.patch("/v3/glossaries/{glossary_id}", openapi_extra=Changes.in_body("application/json"))
async def rename_or_add_entries(request: Request, glossary_id: str) -> dict[str, Any]:
    uploads, changes = await _uploads(request), await Changes.read(request)
    return _in_version_3(await asyncio.to_thread(uploads.change, glossary_id, changes.applied_to))


@router.put("/v3/glossaries/{glossary_id}/dictionaries", openapi_extra=Entries.in_body())
async def replace_dictionary(request: Request, glossary_id: str) -> dict[str, Any]:
    uploads, fields = await _uploads(request), await Entries.read(request)
    new = await asyncio.to_thread(fields.parsed)
    await asyncio.to_thread(uploads.change, glossary_id, lambda upload: upload.with_dictionary(new))
    return _summary(new)


@router.delete(
    "/v3/glossaries/{glossary_id}/dictionaries", status_code=204, openapi_extra=Languages.in_query()
)
async def delete_dictionary(request: Request, glossary_id: str) -> None:
    uploads, languages = await _uploads(request), await Languages.read(request)
    await asyncio.to_thread(
        uploads.change, glossary_id, lambda one: one.without(languages.dictionary_in(one))
    )


@router.delete("/v2/glossaries/{glossary_id}", status_code=204)
@router.delete("/v3/glossaries/{glossary_id}", status_code=204)
async def delete(request: Request, glossary_id: str) -> None:
    await asyncio.to_thread((await _uploads(request)).delete, glossary_id)


async def _uploads(request: Request) -> Uploads:
    return (await customer_of(request)).uploads


def _create(uploads: Uploads, name: str, dictionaries: list[Entries]) -> Upload:
    return uploads.add(reduce(Upload.with_dictionary, map(Entries.parsed, dictionaries), Upload(name=name)))


def _sole_dictionary(upload: Upload) -> Dictionary:
    if len(upload.dictionaries) != 1:
        raise NotFound("The glossary does not have exactly one pair of languages. Ask for it under /v3.")
    return upload.dictionaries[0]


def _in_version_2(upload: Upload) -> dict[str, Any]:
    return _heading(upload) | _summary(_sole_dictionary(upload)) | {"ready": True}


def _in_version_3(upload: Upload) -> dict[str, Any]:
    return _heading(upload) | {"dictionaries": list(map(_summary, upload.dictionaries))}


def _heading(upload: Upload) -> dict[str, Any]:
    # The client cannot read a time without a fraction.
    return {
        "glossary_id": str(upload.id),
        "name": upload.name,
        "creation_time": f"{upload.created:%Y-%m-%dT%H:%M:%S.%fZ}",
    }


def _summary(dictionary: Dictionary) -> dict[str, Any]:
    source, target = dictionary.languages
    return {"source_lang": source, "target_lang": target, "entry_count": len(dictionary.terms)}


def _as_tsv(dictionary: Dictionary) -> str:
    """Each term with its preferred target, since the client refuses a source that comes twice."""
    return "\n".join(f"{term.source}\t{term.targets[0]}" for term in dictionary.terms if term.targets)
