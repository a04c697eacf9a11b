"""The lists of languages."""

from typing import Any, Literal

from fastapi import APIRouter, Request

from ....formats.language_tags import language_tag
from ....text.languages import base_language
from ...customers import Customer
from ...refusals import NotFound
from ..language_names import language_name
from ..requests import Fields, customer_of

router = APIRouter()

# DeepL's clients refuse these as targets without a region.
_REGIONAL_TARGETS = {"en": ["en-GB", "en-US"], "pt": ["pt-BR", "pt-PT"]}


class Side(Fields):
    type: Literal["source", "target"] = "source"


class Resource(Fields):
    resource: str = "translate_text"


@router.get("/v2/languages", openapi_extra=Side.in_query())
@router.post("/v2/languages", openapi_extra=Side.in_body())
async def list_one_side(request: Request) -> list[dict[str, Any]]:
    """The source languages or the target languages."""
    customer, fields = await customer_of(request), await Side.read(request)
    if fields.type == "source":
        return [{"language": code.upper(), "name": language_name(code)} for code in _sources(customer)]
    return [
        {"language": code.upper(), "name": language_name(code), "supports_formality": False}
        for code in _targets(customer)
        if code not in _REGIONAL_TARGETS
    ]


@router.get("/v3/languages", openapi_extra=Resource.in_query())
async def list_both_sides(request: Request) -> list[dict[str, Any]]:
    """Each language, with the sides that it can be on."""
    customer, fields = await customer_of(request), await Resource.read(request)
    if fields.resource not in ("translate_text", "translate_document", "glossary"):
        raise NotFound("The resources are translate_text, translate_document and glossary.")
    sources, targets = _sources(customer), _targets(customer)
    return [
        {
            "lang": code,
            "name": language_name(code),
            "usable_as_source": code in sources,
            "usable_as_target": code in targets,
            "status": "stable",
            "features": {},
        }
        for code in dict.fromkeys(sources + targets)
    ]


@router.get("/v2/glossary-language-pairs")
async def list_glossary_pairs(request: Request) -> dict[str, Any]:
    """The language pairs, all of which take glossaries."""
    pairs = dict.fromkeys(
        tuple(map(base_language, pair.languages)) for pair in (await customer_of(request)).pairs
    )
    return {
        "supported_languages": [{"source_lang": source, "target_lang": target} for source, target in pairs]
    }


def _sources(customer: Customer) -> list[str]:
    return list(dict.fromkeys(map(base_language, customer.sources)))


def _targets(customer: Customer) -> list[str]:
    codes = map(language_tag, customer.targets)
    return list(dict.fromkeys(one for code in codes for one in [code, *_REGIONAL_TARGETS.get(code, [])]))
