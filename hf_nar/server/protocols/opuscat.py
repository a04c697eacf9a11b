"""OPUS-CAT's protocol, which Wordfast speaks, and the plug-ins for Trados, memoQ and OmegaT."""

from collections.abc import Sequence
from typing import Annotated, Any

from fastapi import APIRouter, Request
from fastapi.responses import JSONResponse, PlainTextResponse, Response
from pydantic import Field, model_validator

from ...text.languages import base_language
from ..customers import Customer
from ..markup import trados
from ..pairs import Pair
from ..refusals import Busy, Refusal
from .alignment import alignment_fields
from .protocol import Protocol
from .requests import Fields, Language, Texts, customer_of, names_of, service_of

router = APIRouter(prefix="/MtRestService", tags=["OPUS-CAT"])


class Languages(Fields):
    src_lang: Annotated[Language, Field(alias="srcLangCode")]
    tgt_lang: Annotated[Language, Field(alias="trgLangCode")]
    model_tag: Annotated[str, Field(alias="modelTag")] = ""


class OneInput(Languages):
    input: str = ""


class Inputs(Languages):
    input: Texts


class PreOrder(Languages):
    body: Annotated[list[str], Field(min_length=1)]


class Sentence(Fields):
    source: Annotated[str, Field(alias="Source")] = ""
    target: Annotated[str, Field(alias="Target")] = ""

    @model_validator(mode="before")
    @classmethod
    def _respell(cls, values: Any) -> Any:
        return cls.respelt(values) if isinstance(values, dict) else values


class Job(Fields):
    input: Annotated[tuple[Sentence, ...], Field(alias="Input")] = ()
    validation: Annotated[tuple[Sentence, ...], Field(alias="Validation")] = ()


class Login(Fields):
    user_name: Annotated[str, Field(alias="userName")]
    password: str


_STRINGS = {"application/json": {"schema": {"type": "array", "items": {"type": "string"}}}}


@router.get("/TranslateJson", openapi_extra=OneInput.in_query())
@router.post("/TranslatePost", openapi_extra=OneInput.in_query())
async def translate_json(request: Request) -> dict[str, Any]:
    """A translation, with an estimate of its alignment."""
    source, text = await _translate_one(request)
    reply = {"translation": text, "Translation": text, "AutoEditedTranslation": None}
    return reply | alignment_fields(source, text)


@router.get("/Translate", openapi_extra=OneInput.in_query(), response_class=PlainTextResponse)
@router.get("/TranslateParagraphJson", openapi_extra=OneInput.in_query(), response_class=PlainTextResponse)
@router.get("/TranslateStream", openapi_extra=OneInput.in_query(), response_class=PlainTextResponse)
async def translate_text(request: Request) -> str:
    """A translation alone."""
    return (await _translate_one(request))[1]


@router.get("/BatchTranslate", openapi_extra=Inputs.in_query())
async def translate_several(request: Request) -> list[str]:
    """The translation of each `input`."""
    return await _translate(await _pair(request), (await Inputs.read(request)).input)


@router.post("/PreOrderBatch", openapi_extra=Languages.in_query() | {"requestBody": {"content": _STRINGS}})
async def order_ahead(request: Request) -> Response:
    """Translate segments that will soon be asked for. The reply comes at once."""
    pair, fields = await _pair(request), await PreOrder.read(request)
    await pair.engine.translate_ahead([trados.prepare(text).sources[0] for text in fields.body])
    return Response()


@router.post("/Customize", openapi_extra=Languages.in_query() | Job.in_body("application/json"))
async def customize(request: Request) -> Response:
    """Add translated segments to the memory. The reply comes once they are on disk."""
    pair, job = await _pair(request), await Job.read(request)
    # Trados holds back 200 of the translator's segments for validation, which may be all of them.
    segments = (trados.as_entry(one.source, one.target) for one in job.validation + job.input)
    await pair.memory.add(segments)
    return Response()


@router.get("/ListSupportedLanguagePairs")
async def list_pairs(request: Request) -> list[str]:
    """The language pairs, such as en-de."""
    pairs = (pair for customer in await _customers_to_list(request) for pair in customer.pairs)
    return list(dict.fromkeys("-".join(map(base_language, pair.languages)) for pair in pairs))


@router.get("/GetLanguagePairModelTags", openapi_extra=Languages.in_query())
async def list_tags(request: Request) -> list[str]:
    """The tags of the customers that have a language pair."""
    customers, fields = await _customers_to_list(request), await Languages.read(request)
    return [
        one.model_tag
        for one in customers
        if one.model_tag and one.find_pair(fields.src_lang, fields.tgt_lang)
    ]


@router.get("/CheckModelStatus", openapi_extra=Languages.in_query())
async def check_status(request: Request) -> str:
    """A sentence that the plug-in shows to its user."""
    return f"hf-nar is ready for {(await _pair(request)).summary}"


@router.get("/Login", openapi_extra=Login.in_query(), response_class=PlainTextResponse)
async def log_in(request: Request) -> str:
    """The token 0, which grants nothing, if the name and the password are equal."""
    fields = await Login.read(request)
    return "0" if fields.user_name == fields.password else ""


async def _customers_to_list(request: Request) -> list[Customer]:
    """The request's customer, or else all that have a tag: a plug-in asks before one is chosen."""
    if request.state.is_local and not await names_of(request):
        tagged = [customer for customer in service_of(request).customers if customer.model_tag]
        return tagged or [await customer_of(request)]
    return [await customer_of(request)]


async def _pair(request: Request) -> Pair:
    customer, fields = await customer_of(request), await Languages.read(request)
    return customer.pair(fields.src_lang, fields.tgt_lang)


async def _translate_one(request: Request) -> tuple[str, str]:
    pair, source = await _pair(request), (await OneInput.read(request)).input
    return source, (await _translate(pair, [source]))[0]


async def _translate(pair: Pair, texts: Sequence[str]) -> list[str]:
    prepared = list(map(trados.prepare, texts))
    translations = await pair.engine.translate([one.sources[0] for one in prepared])
    return [one.finish([translation]) for one, translation in zip(prepared, translations, strict=True)]


def _refuse(refusal: Refusal) -> JSONResponse:
    # memoQ does not look at the status, and would take an object for an empty translation.
    return JSONResponse(str(refusal), 503 if isinstance(refusal, Busy) else refusal.status)


PROTOCOL = Protocol(router, ("/mtrestservice",), _refuse, upload_paths=("/MtRestService/Customize",))
