"""Finding the parts of a segment that are not language: tags, placeholders, marked code, URLs and emoji."""

import re
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

_CONVERSION = r"[-+#0']{0,4}(?:\d{1,4}|\*)?(?:\.(?:\d{1,4}|\*))?(?:hh|ll|[hlLzjtq])?[a-zA-Z@]"
# Code with a printf conversion in it is not hidden, since the conversion's order has to be checked.
_CODE_CHARACTER = r"(?:[^%\n]|%(?![-+#0-9.*]{0,9}[a-zA-Z]))"
_KEEPS_CONTENT = r"""[^<>]{0,500}?\s(?:translate=["']?no\b|class=["']?[\w\s-]{0,200}\bnotranslate\b)"""
_PICTURE = r"[\U0001f000-\U0001faff\u2300-\u23ff\u2600-\u27bf\u2b00-\u2bff]"
_EMOJI_TAIL = r"[\ufe0f\U0001f3fb-\U0001f3ff\U000e0020-\U000e007f]"
_MARKUP = re.compile(
    rf"""
      (?P<code><(?P<element>(?:code|kbd|samp|tt)\b|\w+\b(?={_KEEPS_CONTENT}))[^<>]{{0,500}}(?<!/)>
          (?:(?!<(?P=element)\b){_CODE_CHARACTER}){{1,500}}?</(?P=element)>
        | (?<![\w`])(?::[\w:-]{{1,30}}:)?(?P<ticks>`{{1,3}}+)(?=\S)
          (?:(?!(?P=ticks)){_CODE_CHARACTER}){{1,500}}+(?<!\s)(?P=ticks)(?![\w`]))
    | (?P<statement>\{{%[^\n]{{1,500}}?%\}} | \{{\#[^\n]{{1,500}}?\#\}} | <%[-_\#]?\s[^\n]{{1,500}}?%>
        | \{{\{{(?:[\#/^][^{{}}\n]{{1,100}}|else)\}}\}})
    | (?P<tag></?(?P<name>[A-Za-z0-9][\w:.-]{{0,60}}+)
        (?P<attributes>\s(?:"[^"\n]{{0,2000}}"|[^<>\n]){{0,2000}}+)?/?>)
    | (?P<url>\b(?:(?:https?|ftp|file)://|www\.|mailto:)[^\s<>"“”„«»‹›]{{0,2000}}[\w/=\#]
        | (?<![\w.+%-])[\w.+-]{{1,64}}+@[\w-]{{1,63}}(?:\.[\w-]{{1,63}})+)
    | (?P<named>%\([\w.-]{{1,60}}\){_CONVERSION}
        | \{{\{{\{{[^{{}}\n]{{1,100}}\}}\}}\}} | \$?\{{\{{[^{{}}\n]{{1,100}}\}}\}}
        | [$%\#]?\{{\$?[\w.\[\]]{{0,60}}(?:[!:,][^{{}}\s]{{1,30}})?\}} | \$\{{[^{{}}\n%]{{1,100}}\}}
        | \{{\ ?\w{{1,60}},\ ?(?:number|date|time|duration|spellout|ordinal)\b[^{{}}\n]{{0,60}}\}}
        | \{{\ [$-][\w-]{{1,60}}\ \}} | <%=[^\n]{{1,500}}?%> | <\?(?:php\s|=)[^\n]{{1,500}}?\?>
        | \x1b\[[\d;]{{0,20}}m | [\x01-\x08\x0e-\x1b]
        | &(?:[a-z]{{2,8}}|\#\d{{1,7}}|\#x[0-9a-fA-F]{{1,6}});)
    | (?P<variable>(?<![\w$])\$(?:t?\([\w.:-]{{1,60}}\)|(?!US\b)[A-Za-z_]\w{{1,60}}+(?:\$|(?:\.[a-z]\w+)*))
        | (?<![\w%])%[A-Za-z_]\w{{2,60}}%(?![\w%]) | (?<![^\s("'“„«]):[a-z][a-z_]{{1,40}}+(?::|(?![\w/]))
        | \[\[\ ?[\w.-]{{1,60}}\ ?\]\] | (?<!\w)(?:__[A-Za-z]\w{{0,60}}__|@[A-Za-z_]{{2,60}}@)(?!\w))
    | (?P<emoji>(?:[\U0001f1e6-\U0001f1ff]{{2}}|[\d\#*]\ufe0f?\u20e3|[\U0001f000-\U0001faff]
          |[^\w\s]\ufe0f|{_PICTURE}(?={_EMOJI_TAIL}|\u200d))
        (?:{_EMOJI_TAIL}|\u200d[^\w\s])*)
    | (?P<words>(?:(?<=\d)|(?<=\d\ ))%(?:ig|-?(?!ll|hh)[^\W\d_]{{3}}))  # 20%off, 5%ige, 5%-Lösung
    | (?P<sequential>%{_CONVERSION})
    | (?P<numbered>%\d{{1,2}}\${_CONVERSION} | %\d{{1,3}} | %%)
    """,
    re.VERBOSE,
)
# Every kind of markup holds one of these. Most prose has none, and _MARKUP is slow to find that out.
_SIGN_OF_MARKUP = re.compile(r"[<`{%$&:@\[_\x01-\x1b\u200d\u20e3\ufe0f\U0001f000-\U000e007f]|www\.")
# HTML, OmegaT and control tokens are tags even with no closing partner. Any other lone <word> is text.
_LONE_TAG = re.compile(
    r"[abipu]|br|hr|em|strong|span|li|html|[a-z]{0,3}\d+|s|pad|unk|mask|extra_id_\d+", re.IGNORECASE
)


class Span(NamedTuple):
    """A stretch of a text, with its kind and its place."""

    kind: str  # a group name of _MARKUP; a repair adds others, such as "number"
    start: int
    end: int
    text: str


def find_markup(text: str, tag_names: Collection[str] = ()) -> list[Span]:
    """The spans of a text's tags, placeholders and other markup.

    `tag_names` are known to be tags from another text, such as this one's source.
    """
    if not _SIGN_OF_MARKUP.search(text):
        return []
    closed = set(re.findall(r"</([\w:.-]+)", text))
    spans, position = [], 0
    while found := _MARKUP.search(text, position):
        position = found.end()
        if found["tag"] and not (found["name"] in closed or found["name"] in tag_names or _is_tag(found)):
            position = found.start() + 1
        elif found["statement"]:  # like a lone tag, it must keep its order
            spans.append(Span("tag", *found.span(), found[0]))
        elif not found["words"]:
            spans.append(Span(str(found.lastgroup), *found.span(), found[0]))
    return spans


def _is_tag(found: re.Match[str]) -> bool:
    if found[0].endswith("/>"):
        return True
    return "=" in found["attributes"] if found["attributes"] else bool(_LONE_TAG.fullmatch(found["name"]))


def tag_name(tag: str) -> str:
    return re.split(r"[\s/>]", tag.lstrip("</"), maxsplit=1)[0]


def is_closing(tag: str) -> bool:
    return tag.startswith("</")


def is_opening(tag: str) -> bool:
    return tag.startswith("<") and tag[1:2].isalnum() and not tag.endswith("/>")


def is_statement(markup: str) -> bool:
    """Whether markup is a template's statement, such as {% if user %}, which prints nothing itself."""
    return markup.startswith(("{%", "{#", "<%", "{{#", "{{/", "{{^", "{{else}}")) and markup[:3] != "<%="


def tag_partners(tags: list[str]) -> dict[int, int]:
    """The place of each opening tag that is properly closed, and of the tag that closes it."""
    partners, open_places = {}, []
    for place, tag in enumerate(tags):
        if is_opening(tag) and tag_name(tag).lower() not in ("br", "hr", "img"):
            open_places.append(place)
        elif is_closing(tag) and open_places and tag_name(tags[open_places[-1]]) == tag_name(tag):
            partners[open_places.pop()] = place
    return partners


def nest_alike(source_tags: list[str], tags: list[str]) -> bool:
    """Whether `tags` differ from the source's only in the order of whole elements."""
    if tags == source_tags:
        return True
    loose = [
        [tag for place, tag in enumerate(side) if place not in paired and not tag.endswith("/>")]
        for side in (source_tags, tags)
        for paired in [{place for pair in tag_partners(side).items() for place in pair}]
    ]
    return not any(loose) and Counter(tags) == Counter(source_tags)


def split_wrapping_tags(text: str) -> tuple[str, str, str]:
    """Take off the pairs of tags, and the white space, that enclose all the rest."""
    tags = [span for span in find_markup(text) if span.kind == "tag"]
    partners = tag_partners([tag.text for tag in tags])
    start, end = 0, len(text)
    for depth, opening in enumerate(tags):
        closing = tags[partners.get(depth, depth)]
        if closing is opening or text[start : opening.start].strip() or text[closing.end : end].strip():
            break
        start, end = opening.end, closing.start
    inner = text[start:end]
    start += len(inner) - len(inner.lstrip())
    end = start + len(inner.strip())
    return text[:start], text[start:end], text[end:]


def without_spans(text: str, spans: list[Span], filler: str = "") -> str:
    return replace_spans(text, [(span, filler) for span in spans])


def replace_spans(text: str, replacements: list[tuple[Span, str]]) -> str:
    chunks, position = [], 0
    for span, replacement in sorted(replacements, key=lambda pair: pair[0].start):
        chunks += [text[position : span.start], replacement]
        position = span.end
    return "".join(chunks) + text[position:]
