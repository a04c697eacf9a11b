"""Word documents."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from lxml import etree

from ...text.languages import base_language
from ..archives import open_archive, repacked
from ..language_tags import language_tag
from ..reading import naming_errors
from ..targets import Filled, Target
from ..xml import PARSER_OPTIONS, clear_errors
from .docx_runs import Story, write_paragraph
from .paragraphs import Kind, Paragraph, Part

_OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"
_CONTENT_TYPES = "[Content_Types].xml"
_WORD = "application/vnd.openxmlformats-officedocument.wordprocessingml."
_BODY = f"{_WORD}document.main+xml"
# In the order in which their segments are listed. Styles have no text, but name the language.
_KINDS = [_BODY, *(f"{_WORD}{name}+xml" for name in ("header", "footer", "footnotes", "endnotes", "styles"))]


class DocxDocument:
    def __init__(self, path: Path, src_lang: str | None, tgt_lang: str | None) -> None:
        self.src_lang, self.tgt_lang = src_lang, tgt_lang
        data = path.read_bytes()
        if data.startswith(_OLE_SIGNATURE):
            raise ValueError("It has a password, or is in the old .doc format. Save it as a plain .docx.")
        self._archive = open_archive(data)
        self._names = self._find_parts()
        self.sources = [
            source
            for name in self._names
            for _, paragraph in _paragraphs(self._parse(name))
            for source in paragraph.sources
        ]

    def filled(self, targets: Sequence[Target]) -> Filled:
        translations = iter([target.text for _, target in zip(self.sources, targets, strict=True)])
        replaced = {}
        warnings: list[str] = []
        for name in self._names:
            root = self._parse(name)
            for element, paragraph in _paragraphs(root):
                parts = paragraph.translated(translations, warnings.append)
                if parts != paragraph.parts and _is_picture(element):
                    element.set("descr", "".join(part.text for part in parts))
                elif parts != paragraph.parts:
                    write_paragraph(element, parts)
            self._rename_language(root)
            replaced[name] = etree.tostring(root, encoding="UTF-8", xml_declaration=True, standalone=True)
        return Filled(repacked(self._archive, replaced), warnings)

    def _find_parts(self) -> list[str]:
        names = {name.lower(): name for name in self._archive.namelist()}
        kinds = {}
        if _CONTENT_TYPES.lower() in names:
            for part in self._parse(names[_CONTENT_TYPES.lower()]).iterchildren(etree.Element):
                # Some libraries give the body's kind as that of any .xml file.
                default = "word/document.xml" * (part.get("Extension") == "xml")
                name = names.get(part.get("PartName", default).lstrip("/").lower())
                if name and part.get("ContentType") in _KINDS:
                    kinds[name] = part.get("ContentType")
        if _BODY not in kinds.values():
            raise ValueError("It is a ZIP archive, but holds no Word document.")
        return sorted(kinds, key=lambda name: (_KINDS.index(kinds[name]), name))

    def _parse(self, name: str) -> etree._Element:
        with naming_errors(name), clear_errors():
            return etree.fromstring(self._archive.read(name), etree.XMLParser(**PARSER_OPTIONS))

    def _rename_language(self, root: etree._Element) -> None:
        """Mark the text that was in the source language as being in the target language."""
        # Otherwise Word would check the translation's spelling in the source language.
        if not (self.src_lang and self.tgt_lang):
            return
        namespace = f"{{{etree.QName(root).namespace}}}"
        source, target = base_language(language_tag(self.src_lang)), language_tag(self.tgt_lang)
        for setting in root.iter(f"{namespace}lang"):
            if base_language(setting.get(f"{namespace}val", "")) == source:
                setting.set(f"{namespace}val", target)


def _paragraphs(root: etree._Element) -> Iterator[tuple[etree._Element, Paragraph]]:
    """All paragraphs, those of tables and text boxes too, and the alternative texts of pictures."""
    story = Story()
    for element in list(root.iter(f"{{{etree.QName(root).namespace}}}p", "{*}docPr")):
        parts = [Part(Kind.TEXT, element.get("descr", ""))] if _is_picture(element) else story.read(element)
        yield element, Paragraph(parts)


def _is_picture(element: etree._Element) -> bool:
    return element.tag.endswith("}docPr")
