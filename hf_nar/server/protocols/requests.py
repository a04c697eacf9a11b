"""Reading a request, whose fields may be in its query, a form or JSON, whatever its method."""

from collections.abc import Sequence
from typing import Annotated, Any, Self

from fastapi import Request
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationError,
    WithJsonSchema,
)
from pydantic_core import from_json
from starlette.datastructures import UploadFile

from ..customers import Customer, identify
from ..documents import File
from ..refusals import Refusal
from ..service import Service
from ..validation import as_list, first_error

MAX_TEXTS = 1_000  # in one request
MAX_LANGUAGE_LENGTH = 40

_NAMING_FIELDS = ("api_key", "auth_key", "tokencode", "modeltag")
_FORMS = ("application/x-www-form-urlencoded", "multipart/form-data")


def _file(value: Any) -> File:
    if not isinstance(value, File):
        raise ValueError("It must be a file in a multipart form.")
    return value


Text = Annotated[str, Field(min_length=1)]
Language = Annotated[Text, Field(max_length=MAX_LANGUAGE_LENGTH)]
Texts = Annotated[list[str], Field(min_length=1, max_length=MAX_TEXTS), BeforeValidator(as_list)]
SentFile = Annotated[File, PlainValidator(_file), WithJsonSchema({"type": "string", "format": "binary"})]


class Fields(BaseModel):
    """The fields that a route reads. Others are ignored, and so is the letter case of their names."""

    model_config = ConfigDict(protected_namespaces=())

    @classmethod
    async def read(cls, request: Request) -> Self:
        try:
            return cls.model_validate(cls.respelt(await _values(request)))
        except ValidationError as error:
            raise Refusal(first_error(error)) from None

    @classmethod
    def respelt(cls, values: dict[str, Any]) -> dict[str, Any]:
        names = {(name := field.alias or key).lower(): name for key, field in cls.model_fields.items()}
        return {names.get(key.lower(), key): value for key, value in values.items() if value is not None}

    @classmethod
    def in_body(cls, *media_types: str) -> dict[str, Any]:
        """The fields for OpenAPI, as a request's body."""
        schema = cls.model_json_schema()
        content = {"schema": _inlined(schema, schema.pop("$defs", {}))}
        return {
            "requestBody": {"content": dict.fromkeys(media_types or ("application/json", _FORMS[0]), content)}
        }

    @classmethod
    def in_query(cls) -> dict[str, Any]:
        """The fields for OpenAPI, as a request's query."""
        schema = cls.model_json_schema()
        return {
            "parameters": [
                {"name": name, "in": "query", "required": name in schema.get("required", ()), "schema": kind}
                for name, kind in schema["properties"].items()
            ]
        }


def service_of(request: Request) -> Service:
    return request.app.state.service


async def names_of(request: Request) -> list[str]:
    """Whatever a request gives as a key or a tag."""
    values = await _values(request)
    given = [value for name, value in values.items() if name.lower() in _NAMING_FIELDS]
    given += request.headers.get("authorization", "").split(maxsplit=1)[1:]
    # In place of nothing, OPUS-CAT's plug-ins send the token 0, and memoQ two quote marks.
    return [name for name in given if isinstance(name, str) and name not in ("", "0", '""')]


async def customer_of(request: Request) -> Customer:
    return identify(service_of(request).customers, await names_of(request), request.state.is_local)


async def _values(request: Request) -> dict[str, Any]:
    if not hasattr(request.state, "values"):
        request.state.values = _by_name(request.query_params.multi_items()) | await _body_values(request)
    return request.state.values


async def _body_values(request: Request) -> dict[str, Any]:
    body = await request.body()
    if not body:
        return {}
    if request.headers.get("content-type", "").lower().startswith(_FORMS):
        async with request.form(max_files=1, max_fields=2 * MAX_TEXTS, max_part_size=len(body)) as form:
            return _by_name([(name, await _content(value)) for name, value in form.multi_items()])
    try:
        values = from_json(body.decode("utf-8-sig"))
    except ValueError as error:
        raise Refusal(f"The body is not JSON in UTF-8: {error}.") from None
    return values if isinstance(values, dict) else {"body": values}


async def _content(value: str | UploadFile) -> str | File:
    return value if isinstance(value, str) else File(value.filename or "", await value.read())


def _by_name(items: Sequence[tuple[str, Any]]) -> dict[str, Any]:
    lists: dict[str, list[Any]] = {}
    for name, value in items:
        lists.setdefault(name, []).append(value)
    return {name: values[0] if len(values) == 1 else values for name, values in lists.items()}


def _inlined(schema: Any, definitions: dict[str, Any]) -> Any:
    if isinstance(schema, list):
        return [_inlined(member, definitions) for member in schema]
    if not isinstance(schema, dict):
        return schema
    if "$ref" in schema:
        return _inlined(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    return {key: _inlined(value, definitions) for key, value in schema.items()}
