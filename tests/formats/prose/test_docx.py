import io
import re
import zipfile

import docx
import pytest
from hypothesis import given

from hf_nar.formats import archives
from tests.formats.prose.stand_ins import filled, hostile_text, opened

NAMESPACE = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
KIND = "application/vnd.openxmlformats-officedocument.wordprocessingml."
RELATIONSHIPS = (
    '<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">'
    '<Relationship Id="a" Type="http://schemas.openxmlformats.org/officeDocument/2006/'
    'relationships/officeDocument" Target="word/document.xml"/></Relationships>'
)
BOLD = "<w:rPr><w:b/></w:rPr>"


def run(text, properties=""):
    return f'<w:r>{properties}<w:t xml:space="preserve">{text}</w:t></w:r>'


def paragraph(*content):
    return f"<w:p>{''.join(content)}</w:p>"


def field_start(code):
    return (
        f'<w:r><w:fldChar w:fldCharType="begin"/></w:r><w:r><w:instrText>{code}</w:instrText></w:r>'
        '<w:r><w:fldChar w:fldCharType="separate"/></w:r>'
    )


FIELD_END = '<w:r><w:fldChar w:fldCharType="end"/></w:r>'


def zipped(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def package(body, namespace=NAMESPACE, **others):
    parts = {"document": f"<w:body>{body}</w:body>", **others}
    types = "".join(
        f'<Override PartName="/word/{name}.xml" '
        f'ContentType="{KIND}{name}{".main" * (name == "document")}+xml"/>'
        for name in parts
    )
    files = {
        f"word/{name}.xml": f'<w:{name} xmlns:w="{namespace}">{xml}</w:{name}>' for name, xml in parts.items()
    }
    types = f'<Types xmlns="http://schemas.openxmlformats.org/package/2006/content-types">{types}</Types>'
    return zipped({"[Content_Types].xml": types, "_rels/.rels": RELATIONSHIPS, **files, "word/a.png": "keep"})


def contents(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return [(name, re.sub(r"<\?xml.*\n", "", archive.read(name).decode())) for name in archive.namelist()]


def everything(word, language, namespace):
    text, plain = run(word), paragraph(run(word))
    link = f'<w:hyperlink w:anchor="keep">{run(word, BOLD)}</w:hyperlink>'
    box = f"<w:r><w:pict><w:txbxContent>{plain}</w:txbxContent></w:pict></w:r>"
    picture = f'<w:r><w:drawing><w:docPr name="keep" descr="{word}"/></w:drawing></w:r>'
    page = field_start("PAGEREF keep") + run("iv") + FIELD_END
    body = [
        paragraph('<w:pPr><w:pStyle w:val="keep"/></w:pPr>', text, run(word, BOLD), text, link, box, text),
        paragraph(text, '<w:r><w:footnoteReference w:id="2"/></w:r>', picture, "<w:r><w:tab/></w:r>", text),
        f"<w:tbl><w:tr><w:tc>{plain}</w:tc></w:tr></w:tbl>",
        paragraph(field_start("TOC \\o"), link, page),
        paragraph(text, page, FIELD_END),
        paragraph(text, field_start('HYPERLINK "keep"'), run(word, BOLD), FIELD_END, text),
        paragraph(text, field_start("BIBLIOGRAPHY"), run("keep")),
        paragraph(run("keep")),
        paragraph(FIELD_END, text, f'<w:fldSimple w:instr="AUTHOR">{run("keep")}</w:fldSimple>'),
        paragraph(
            text, f'<w:ins w:id="1">{text}</w:ins><w:del><w:r><w:delText>keep</w:delText></w:r></w:del>'
        ),
        paragraph(f"<w:sdt><w:sdtPr/><w:sdtContent>{text}</w:sdtContent></w:sdt>"),
        paragraph(text, run("keep", '<w:rPr><w:rStyle w:val="VerbatimChar"/></w:rPr>')),
    ]
    others = dict.fromkeys(("header", "footer", "footnotes", "endnotes"), plain)
    styles = f'<w:lang w:val="{language}"/><w:lang w:val="fr-FR"/>'
    return package("".join(body), namespace, **others, styles=styles, comments=paragraph(run("keep")))


@pytest.mark.parametrize("namespace", [NAMESPACE, "http://purl.oclc.org/ooxml/wordprocessingml/main"])
def test_only_text_and_language_change(namespace):
    document = opened(".docx", everything("text", "en-GB", namespace))
    expected = contents(everything("TEXT", "de", namespace))
    assert contents(filled(document)) == contents(filled(document)) == expected


def test_what_word_splits_is_one_segment():
    body = paragraph(
        run("A sen"),
        '<w:proofErr w:type="spellStart"/><w:bookmarkStart w:id="0"/><w:bookmarkEnd w:id="0"/>',
        run("tence with ", '<w:rPr><w:rFonts w:hint="cs"/><w:lang w:val="en-US"/></w:rPr>'),
        run("two", BOLD),
        run(" "),
        "<w:r><w:lastRenderedPageBreak/></w:r>",
        run("words", BOLD),
    )
    assert opened(".docx", package(body)).sources == ["A sentence<g1/><g2/> with <g3>two words</g3>"]


@pytest.mark.parametrize("translation", ["<g2>Hilfe</g2> bitte <g1>jetzt</g1> lesen", "Lies jetzt die Hilfe"])
def test_bold_and_linked_words_stay_so(translation):
    link = f'<w:hyperlink w:anchor="a">{run("guide")}</w:hyperlink>'
    document = opened(".docx", package(paragraph(run("Read "), run("now", BOLD), run(" the "), link)))
    (written,) = docx.Document(io.BytesIO(filled(document, translation))).paragraphs
    assert written.text == re.sub("<.*?>", "", translation)
    assert [run.text for run in written.runs if run.bold] == ["jetzt"]
    assert [link.text for link in written.hyperlinks] == ["Hilfe"]


def test_a_bookmark_starts_before_it_ends():
    body = paragraph(
        run("a "), '<w:bookmarkStart w:id="0"/>', run("b"), '<w:bookmarkEnd w:id="0"/>', run(" c")
    )
    written = dict(contents(filled(opened(".docx", package(body)), "x <g2/>y<g1/> z")))["word/document.xml"]
    assert re.findall(r"bookmark(\w+)", written) == ["Start", "End"]


@given(hostile_text)
def test_a_translation_stays_text(text):
    written = filled(opened(".docx", package(paragraph(run("a")))), f"\x01{text}")
    (read,) = docx.Document(io.BytesIO(written)).paragraphs
    assert read.text == text.strip().replace("\r\n", "\n")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"Hello", "no ZIP archive"),
        (package("")[:-30], "damaged"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "password, or is in the old .doc format"),
        (zipped({"a.txt": ""}), "holds no Word document"),
        (package("<w:p>"), "word/document.xml: It is not well-formed XML"),
        (package("<w:sdt>" * 300 + "</w:sdt>" * 300), "limit of 256"),
        (package(paragraph(field_start("IF") * 300)), "limit of 256"),
    ],
    ids=range(7),
)
def test_refusals(content, message):
    with pytest.raises(ValueError, match=message):
        opened(".docx", content)


@pytest.mark.parametrize(
    ("limit", "value", "message"),
    [("MAX_FILES", 3, "4 files. The limit is 3"), ("MAX_UNPACKED_BYTES", 2**20, "The limit is 1 MiB")],
)
def test_archive_limits(limit, value, message, monkeypatch):
    monkeypatch.setattr(archives, limit, value)
    with pytest.raises(ValueError, match=message):
        opened(".docx", package(" " * 2**20))
