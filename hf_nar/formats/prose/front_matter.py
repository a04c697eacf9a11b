"""The settings at the top of a Markdown file, in YAML or TOML, of which a few are text."""

import json
import math
import re
import tomllib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import yaml

from ..language_tags import language_tag
from .paragraphs import Kind, Paragraph, Part, check_depth
from .splicing import Edit, EditTaker, Stretch, escaping, fixed_edit

_TEXT_KEYS = ("title", "subtitle", "linktitle", "sidebar_label", "description", "summary", "excerpt")
_LANGUAGE_KEYS = ("lang", "language")
_YAML = re.compile(r"\s*---[ \t]*\n(?=\S|\n+[\w-]+:)(.*?)^(?:---|\.\.\.)[ \t]*$", re.DOTALL | re.MULTILINE)
_TOML = re.compile(r"\s*\+\+\+[ \t]*\n(.*?)^\+\+\+[ \t]*$", re.DOTALL | re.MULTILINE)
_TOML_TABLE = re.compile(r"^[ \t]*\[|\Z", re.MULTILINE)
_TOML_STRING = re.compile(r"""^(\w+)[ \t]*=[ \t]*("(?:\\.|[^"\\\n])++"|'[^'\n]+')""", re.MULTILINE)


class _Setting(NamedTuple):
    """A string of the front matter, with its place and a function that spells a new value."""

    key: str
    value: str
    stretch: Stretch
    spell: Callable[[str], str]


def scan_front_matter(text: str, tgt_lang: str | None, take: EditTaker) -> int:
    """Hand over the edits of the front matter, and return where the body starts."""
    if found := _TOML.match(text):
        settings = _toml_settings(found[1], found.start(1))
    elif (found := _YAML.match(text)) and re.search(r"^[^\s:]+:(?!\S)", found[1], re.MULTILINE):
        settings = _yaml_settings(found[1], found.start(1))
    else:
        return 0
    try:
        for key, value, stretch, spell in settings:
            if key.lower() in _TEXT_KEYS:
                take(Edit(stretch, Paragraph([Part(Kind.TEXT, value)]), escaping(spell)))
            elif key in _LANGUAGE_KEYS and tgt_lang and re.fullmatch(r"[a-z]{2,3}([-_]\w+)*", value):
                take(fixed_edit(stretch, spell(language_tag(tgt_lang))))
    except (yaml.YAMLError, tomllib.TOMLDecodeError, RecursionError) as error:
        raise ValueError(f"Its front matter cannot be read: {' '.join(str(error).split())}") from error
    return found.end()


def _yaml_settings(text: str, offset: int) -> Iterator[_Setting]:
    """The strings at the top level. Only events are read, so no alias is ever expanded."""
    depth, key, is_key = 0, "", False
    event: Any
    for event in yaml.parse("\n" + text, yaml.SafeLoader):  # so that errors count the file's lines
        if depth == 1 and not isinstance(event, yaml.CollectionEndEvent):
            is_key = not is_key
            if is_key:
                key = getattr(event, "value", "")
            elif _is_plain_string(event):
                start, end = event.start_mark.index - 1, event.end_mark.index - 1
                stretch = Stretch(offset + start, offset + start + len(text[start:end].rstrip()))
                yield _Setting(key, event.value, stretch, partial(_yaml_string, event.style))
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        check_depth(depth)


def _is_plain_string(event: yaml.Event) -> bool:
    if not isinstance(event, yaml.ScalarEvent):
        return False
    tag = yaml.resolver.Resolver().resolve(yaml.ScalarNode, event.value, event.implicit)
    return tag.endswith(":str") and not event.anchor and not event.tag


def _yaml_string(style: str | None, text: str) -> str:
    if style in ("|", ">") or not text.isprintable():
        style = '"'
    dumped = yaml.safe_dump(text, default_style=style, allow_unicode=True, width=math.inf)
    return dumped.removesuffix("\n...\n").removesuffix("\n")


def _toml_settings(text: str, offset: int) -> Iterator[_Setting]:
    """The strings on one line, before the first table."""
    values = tomllib.loads("\n" + text)
    for found in _TOML_STRING.finditer(text, 0, next(_TOML_TABLE.finditer(text)).start()):
        if isinstance(value := values.get(found[1]), str):
            yield _Setting(
                found[1], value, Stretch(offset + found.start(2), offset + found.end(2)), _toml_string
            )


def _toml_string(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", r"\u007f")
