"""HTML pages and fragments, and the HTML inside a Markdown file."""

import re
from functools import partial
from html import escape, unescape
from pathlib import Path

from ...text.languages import base_language
from ..language_tags import language_tag
from ..saved import line_number
from .flow import Flow, Scope
from .html_tokens import Token, Tokenizer
from .paragraphs import Kind
from .splicing import EditTaker, SplicedDocument, Stretch, escaping, fixed_edit


def _names(names: str) -> frozenset[str]:
    return frozenset(names.split())


# Any other element is part of a line, as it is to a browser.
_BLOCKS = _names(
    "address article aside audio base blockquote body canvas caption center col colgroup datalist dd details "
    "dialog dir div dl dt fieldset figcaption figure footer form frame frameset h1 h2 h3 h4 h5 h6 head "
    "header hgroup hr html iframe legend li link listing main menu meta nav noframes noscript object ol "
    "optgroup option p param pre script search section select style summary table tbody td template textarea "
    "tfoot th thead title tr track ul video xmp"
)
_CODE = _names("code kbd listing math pre samp script style svg textarea tt var xmp")
# An element ends an open one of these kinds, whose end tag is optional, in the same list or table.
_ENDED_BY = {
    name: kinds for kinds in map(_names, ("a", "li", "dt dd", "td th", "tr", "option")) for name in kinds
}
_LISTS = _names("dl menu ol select table ul")
_TEXT_ATTRIBUTES = _names("alt aria-description aria-label aria-placeholder placeholder title")
_TEXT_META = _names("description keywords og:description og:title twitter:description twitter:title")
_ATTRIBUTE = re.compile(r"""[\s/]*+([^\s/>=]++)(?:\s*+=\s*+("[^"]*"|'[^']*'|[^\s>]+))?""")
_ENTITIES = str.maketrans({"\xa0": "&#160;", "\n": " ", "\r": " "})  # XHTML has no &nbsp;


class HtmlDocument(SplicedDocument):
    def __init__(self, path: Path, src_lang: str | None, tgt_lang: str | None) -> None:
        self._given_src_lang = src_lang
        super().__init__(path, src_lang, tgt_lang)

    def _scan(self, take: EditTaker) -> None:
        text = self._saved.text
        flow = Flow(text, take, write_html)
        reader = HtmlReader(flow, self._given_src_lang, self.tgt_lang)
        if (stop := reader.read(flow.masked, 0)) < len(text):
            line = line_number(text, stop)
            raise ValueError(f"Line {line} has a tag, a comment or a script that is broken or never closed.")
        flow.end_paragraph()
        self.src_lang = reader.src_lang
        # A browser reads a whole page as UTF-8 only if it says so. Character references are always right.
        is_unicode = self._saved.mark or "utf8" in reader.charset.replace("-", "") or not text.isascii()
        if (reader.is_page or reader.charset) and not is_unicode:
            self._saved = self._saved._replace(encoding="ascii", errors="xmlcharrefreplace")


def _unescape_text(raw: str) -> str:
    return unescape(raw.replace("</>", ""))  # a browser skips it


def _escape_text(text: str) -> str:
    return escape(text, quote=False).translate(_ENTITIES)


write_html = escaping(_escape_text)


def _escape_attribute(quote: str, text: str) -> str:
    # A bar would end the cell of a Markdown table.
    return _escape_text(text).replace(quote, escape(quote)).replace("|", "&#124;")


_ATTRIBUTE_WRITERS = {quote: escaping(partial(_escape_attribute, quote), quote) for quote in "\"'"}


class HtmlReader:
    """Passes HTML on to a flow."""

    def __init__(self, flow: Flow, src_lang: str | None, tgt_lang: str | None) -> None:
        self._flow, self.src_lang, self._tgt_lang = flow, src_lang, tgt_lang
        self.charset, self.is_page = "", False

    def read(self, html: str, offset: int) -> int:
        """Read `html`, which stands at `offset` in the flow's text. Returns how much of it could be read."""

        def add(token: Token, end: int) -> None:
            if token.kind == "text":
                self._flow.add_text(offset + token.start, html[token.start : end], _unescape_text)
            else:
                self._add_markup(token, Stretch(offset + token.start, offset + end))

        return Tokenizer(html, add).run()

    def _add_markup(self, token: Token, stretch: Stretch) -> None:
        flow, name = self._flow, token.name
        is_block = name in _BLOCKS and not (name == "title" and flow.scopes[-1].is_code)  # not that of an SVG
        if is_block:
            flow.end_paragraph()
        elif name == "br":
            flow.add(Kind.BREAK, stretch)
        else:
            flow.add({"start": Kind.OPEN, "end": Kind.CLOSE}.get(token.kind, Kind.MARK), stretch, name)
        if token.kind == "end":
            flow.leave([name])
        elif token.kind != "other":
            if is_block:
                flow.leave(["p"], _BLOCKS)
            if name in _ENDED_BY:
                flow.leave(_ENDED_BY[name], _LISTS)
            scope = self._read_attributes(name, stretch)
            if token.kind == "start":
                flow.enter(scope)

    def _read_attributes(self, name: str, tag: Stretch) -> Scope:
        """Add the edits of a start tag, and return the scope of its element."""
        places: dict[str, Stretch] = {}
        flow, position = self._flow, tag.start + 1 + len(name)
        while found := _ATTRIBUTE.match(flow.masked, position, tag.end):
            position = found.end()
            if found[2]:
                places.setdefault(found[1].lower(), Stretch(*found.span(2)))
        values = {key: flow.original[start:end].strip("\"' ").lower() for key, (start, end) in places.items()}
        self.is_page |= name == "html"
        if name == "meta" and ("charset" in values or values.get("http-equiv") == "content-type"):
            self.charset = values.get("charset") or values.get("content", "")
        scope = self._scope(name, values)
        if scope.is_locked or scope.is_foreign:
            return scope
        for key, stretch in places.items():
            quote = flow.masked[stretch.start]
            content = Stretch(stretch.start + 1, stretch.end - 1) if quote in "\"'" else stretch
            if _is_text(key, name, values):
                flow.add_value(stretch, content, unescape, _ATTRIBUTE_WRITERS["'" if quote == "'" else '"'])
            elif key in ("lang", "xml:lang") and self._tgt_lang and not scope.is_code and _code(values[key]):
                flow.take(fixed_edit(content, language_tag(self._tgt_lang)))
        return scope

    def _scope(self, name: str, values: dict[str, str]) -> Scope:
        _, is_locked, is_foreign, is_code = self._flow.scopes[-1]
        if values.get("translate") in ("yes", ""):
            is_locked = is_code = False
        else:
            is_locked |= values.get("translate") == "no" or "notranslate" in values.get("class", "").split()
            is_code |= name in _CODE
        language = _code(values.get("lang") or values.get("xml:lang", ""))
        if language and name in ("html", "body"):  # a page's template often names the wrong one
            self.src_lang = self.src_lang or language_tag(language)
        elif language and self.src_lang:
            is_foreign = base_language(language) != base_language(language_tag(self.src_lang))
        return Scope(name, is_locked, is_foreign, is_code)


def _code(value: str) -> str:
    """A `lang` attribute's value, or nothing if a template fills it in."""
    return value if re.fullmatch(r"[\w-]+", value) else ""


def _is_text(attribute: str, element: str, values: dict[str, str]) -> bool:
    if attribute == "content":
        return element == "meta" and (values.get("name") or values.get("property")) in _TEXT_META
    if attribute == "value":  # a button with a name sends its value to the server
        return (
            values.get("type") in ("button", "reset", "submit")
            and element == "input"
            and "name" not in values
        )
    if attribute == "label":
        return element in ("optgroup", "option", "track")
    # The title of a link or a style names a style sheet.
    return attribute in _TEXT_ATTRIBUTES and element not in ("link", "style")
