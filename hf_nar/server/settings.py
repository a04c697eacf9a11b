"""What a server serves, and to whom: from the command line or from a TOML file."""

import ipaddress
import tomllib
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from ..formats.files import is_hub_name
from ..formats.reading import naming_errors, read_text
from .validation import as_list, first_error


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _beside_file(name: str, info: ValidationInfo) -> Path:
    return (info.context or Path()) / Path(name).expanduser()


def _path_or_hub_name(name: str, info: ValidationInfo) -> str:
    path = _beside_file(name, info)
    return name if not info.context or (is_hub_name(name) and not path.exists()) else str(path)


def _model_name(name: str, info: ValidationInfo) -> str:
    return _path_or_hub_name(name, info) if "/" in name or _beside_file(name, info).exists() else name


def _fit_for_a_header(key: str) -> str:
    if not (key and all("!" <= character <= "~" for character in key)):
        raise ValueError("It must be made of ASCII letters, digits and signs, without spaces.")
    return key


_Text = Annotated[str, Field(min_length=1)]
_Paths = Annotated[list[Annotated[_Text, AfterValidator(_path_or_hub_name)]], BeforeValidator(as_list)]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, protected_namespaces=())


class PairSettings(_Strict):
    """One direction of translation. The fields are named as the options of the command are."""

    model: Annotated[_Text, AfterValidator(_model_name)]
    src: _Text | None = None
    tgt: _Text | None = None
    memory: _Paths = []
    glossary: _Paths = []
    prefix: Annotated[str | None, Field(validation_alias=AliasChoices("prefix", "prompt"))] = None
    device: str | None = None
    dtype: Literal["auto", "float32", "float16", "bfloat16"] = "auto"
    beams: Annotated[int, Field(ge=1)] | None = None
    drafter: Annotated[_Text, AfterValidator(_model_name)] | None = None


class CustomerSettings(_Strict):
    """Someone whose texts, memories and glossaries no other may see."""

    api_key: Annotated[str, AfterValidator(_fit_for_a_header)] | None = None
    model_tag: _Text | None = None
    pairs: Annotated[list[PairSettings], Field(min_length=1)]


class Settings(_Strict):
    """The settings of one server."""

    host: _Text = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65535)] = 8500
    uploads: Annotated[_Text, AfterValidator(lambda name, info: str(_beside_file(name, info)))] | None = None
    customers: Annotated[dict[str, CustomerSettings], Field(min_length=1)]

    @classmethod
    def of(cls, values: dict[str, Any], folder: Path | None = None) -> Self:
        """Check `values`, whose paths start from `folder`."""
        try:
            return cls.model_validate(values, context=folder)
        except ValidationError as error:
            raise ValueError(first_error(error)) from None

    @classmethod
    def read(cls, path: Path, overrides: dict[str, Any]) -> Self:
        with naming_errors(str(path)):
            return cls.of(tomllib.loads(read_text(path)) | overrides, path.parent.absolute())

    def tag_of(self, name: str) -> str | None:
        """What names a customer on the server's own machine. With a key, it has none by default."""
        customer = self.customers[name]
        return customer.model_tag or (None if customer.api_key else name)

    @model_validator(mode="after")
    def _check_access(self) -> Self:
        keys = {name: customer.api_key for name, customer in self.customers.items()}
        if not is_loopback(self.host) and not all(keys.values()):
            raise ValueError(
                f"Other machines can reach {self.host}, so it needs an API key: "
                "give --api-key, or an api_key for each customer."
            )
        names: Counter[str | None] = Counter(filter(None, [*keys.values(), *map(self.tag_of, keys)]))
        if sharing := [name for name in keys if names[keys[name]] > 1 or names[self.tag_of(name)] > 1]:
            raise ValueError(
                f"Every API key and model tag must differ, but not those of {' and '.join(sharing)}."
            )
        return self
