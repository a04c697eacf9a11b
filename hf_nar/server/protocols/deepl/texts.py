"""Translating texts."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Request
from pydantic import BeforeValidator, Field

from ....text.languages import base_language
from ...customers import Customer
from ...markup import html, xml
from ...markup.stand_ins import Prepared, prepare_plain
from ...pairs import Pair
from ...refusals import Refusal
from ...uploads import Upload
from ...validation import as_list
from ..requests import MAX_LANGUAGE_LENGTH, Fields, Language, Texts, customer_of
from ..texts import translate_texts

router = APIRouter()

_MAX_GLOSSARIES_AT_ONCE = 5
_NO_LIMIT = 10**12  # as DeepL itself writes it


def _split_at_commas(value: Any) -> Any:
    values = as_list(value)
    if not (isinstance(values, list) and all(isinstance(text, str) for text in values)):
        return value
    return [name.strip() for text in values for name in text.split(",") if name.strip()]


Names = Annotated[tuple[str, ...], BeforeValidator(_split_at_commas)]


class Direction(Fields):
    target_lang: Language
    source_lang: Annotated[str, Field(max_length=MAX_LANGUAGE_LENGTH)] = ""
    glossary_id: str = ""
    glossary_ids: Annotated[Names, Field(max_length=_MAX_GLOSSARIES_AT_ONCE)] = ()

    def uploads_of(self, customer: Customer) -> list[Upload]:
        ids = list(filter(None, [self.glossary_id, *self.glossary_ids]))
        if ids and not self.source_lang:
            raise Refusal("A glossary needs source_lang.")
        return list(map(customer.uploads.get, ids))


class Translate(Direction):
    text: Texts
    tag_handling: Literal["xml", "html", ""] = ""
    ignore_tags: Names = ()
    splitting_tags: Names = ()
    non_splitting_tags: Names = ()
    outline_detection: bool = True

    def prepare(self, text: str, pair: Pair) -> Prepared:
        if self.tag_handling == "xml":
            names = set(self.ignore_tags), set(self.splitting_tags), set(self.non_splitting_tags)
            return xml.prepare(text, xml.TagOptions(*names, self.outline_detection))
        if self.tag_handling == "html":
            return html.prepare(text, pair.languages, self.ignore_tags)
        return prepare_plain(text)


@router.post("/v2/translate", openapi_extra=Translate.in_body())
async def translate(request: Request) -> dict[str, Any]:
    """Translate texts, which may be XML or HTML."""
    customer, fields = await customer_of(request), await Translate.read(request)
    languages = fields.source_lang, fields.target_lang
    results = await translate_texts(
        customer, fields.text, languages, fields.prepare, fields.uploads_of(customer)
    )
    customer.characters += sum(map(len, fields.text))
    return {
        "translations": [
            {
                "text": result.text,
                "detected_source_language": base_language(result.src_lang).upper(),
                "billed_characters": len(text),
            }
            for text, result in zip(fields.text, results, strict=True)
        ]
    }


@router.get("/v2/usage")
@router.post("/v2/usage")
async def usage(request: Request) -> dict[str, int]:
    """The characters of the texts that were translated since the server started."""
    return {"character_count": (await customer_of(request)).characters, "character_limit": _NO_LIMIT}
