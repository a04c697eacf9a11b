import io

import deepl
import docx
import pytest
from deepl.api_data import MultilingualGlossaryDictionaryEntries as Dictionary

from hf_nar.server import documents, uploads
from tests.server.serving import pair, serving, sole

KEY = {"Authorization": "DeepL-Auth-Key any"}


def test_the_real_client_translates_and_lists_languages(served):
    client = served.deepl()
    used = client.get_usage().character.count
    results = client.translate_text(
        ["red house", "small dog"], target_lang="DE", formality="less", context="x"
    )
    assert [(one.text, one.detected_source_lang, one.billed_characters) for one in results] == [
        ("rotes Haus", "EN", 9), ("kleiner Hund", "EN", 9),
    ]  # fmt: skip
    assert client.get_usage().character.count == used + 18
    assert [(one.code, one.name) for one in client.get_source_languages()] == [("EN", "English")]
    assert [(one.code, one.name) for one in client.get_target_languages()] == [("DE", "German")]
    assert [(one.source_lang, one.target_lang) for one in client.get_glossary_languages()] == [("en", "de")]
    with pytest.raises(deepl.DeepLException, match="no model for FR"):
        client.translate_text("red house", target_lang="FR")


def test_tags_come_back_as_weblate_needs_them(served):
    fields = {"source_lang": "EN", "target_lang": "DE", "tag_handling": "xml", "ignore_tags": ["x"]}
    texts = ['Open <x id="5"></x> &amp; &quot;save&quot; <x id="19"></x>.', "Save <b>the file</b>."]
    for options in (
        {"json": fields | {"text": texts}},
        {"data": fields | {"text": texts, "ignore_tags": "y,x"}},
    ):
        translations = served.post("/v2/translate", headers=KEY, **options).json()["translations"]
        assert [one["text"] for one in translations] == [
            '<x id="19"></x> „sichern“ &amp; <x id="5"></x> öffnen.', "<b>Die Datei</b> sichern.",
        ]  # fmt: skip
    html = served.deepl().translate_text(
        "<p>red house</p><p>small dog", target_lang="DE", tag_handling="html"
    )
    assert html.text == "<p>rotes Haus</p><p>kleiner Hund"


def test_weblate_can_save_its_settings_whatever_the_languages(serve, shouting, stock):
    server = serve(sole(pair(src="de", tgt="en")), stock("m2m100"))
    client = server.deepl()
    assert client.translate_text("test", source_lang="EN", target_lang="DE").text == "test"
    assert [one.code for one in client.get_target_languages()] == ["EN-GB", "EN-US"]
    assert client.translate_text("haus", target_lang="EN-US").text == "HAUS"
    listed = server.get("/v3/languages", params={"resource": "glossary"}).json()
    assert [(one["lang"], one["usable_as_source"], one["usable_as_target"]) for one in listed] == [
        ("de", True, False), ("en", False, True), ("en-GB", False, True), ("en-US", False, True),
    ]  # fmt: skip
    assert server.get("/v3/languages", params={"resource": "write"}).status_code == 404


def test_the_real_client_manages_a_glossary_of_one_pair(served):
    client = served.deepl()
    made = client.create_glossary_from_csv("Trees", "EN", "DE", 'tree,Baum\n"red, old",altrot\n')
    assert (made.name, made.ready, made.source_lang, made.entry_count) == ("Trees", True, "EN", 2)
    assert client.get_glossary(made.glossary_id).creation_time == made.creation_time
    assert made.glossary_id in [one.glossary_id for one in client.list_glossaries()]
    assert client.get_glossary_entries(made) == {"tree": "Baum", "red, old": "altrot"}
    client.delete_glossary(made)
    with pytest.raises(deepl.GlossaryNotFoundException):
        client.get_glossary(made.glossary_id)
    with pytest.raises(deepl.DeepLException, match="Line 1"):
        client.create_glossary_from_csv("Broken", "EN", "DE", "tree\n")


def test_the_real_client_manages_a_glossary_of_several_pairs_which_outlives_the_server(tiny_model, tmp_path):
    settings = sole(pair()) | {"uploads": str(tmp_path)}
    with serving(tiny_model, settings) as server:
        client = server.deepl()
        dictionaries = [Dictionary("en", code, {"tree": code, "cat": code}) for code in ("de", "fr", "it")]
        made = client.create_multilingual_glossary("old", dictionaries)
        client.update_multilingual_glossary_name(made, "new")
        client.update_multilingual_glossary_dictionary(
            made, Dictionary("en", "de", {"tree": "Baum", "a": "b"})
        )
        assert (
            client.replace_multilingual_glossary_dictionary(
                made, Dictionary("en", "fr", {"c": "d"})
            ).entry_count
            == 1
        )
        client.delete_multilingual_glossary_dictionary(made, source_lang="en", target_lang="it")
        client.delete_multilingual_glossary(client.create_multilingual_glossary("gone", dictionaries))
    with serving(tiny_model, settings) as server:
        client = server.deepl()
        (kept,) = client.list_multilingual_glossaries()
        assert (kept.glossary_id, kept.name) == (made.glossary_id, "new")
        assert [(one.target_lang, one.entry_count) for one in kept.dictionaries] == [("DE", 3), ("FR", 1)]
        entries = client.get_multilingual_glossary_entries(kept, "en", "de").dictionaries[0].entries
        assert deepl.convert_tsv_to_dict(entries) == {"tree": "Baum", "cat": "de", "a": "b"}


def test_a_glossary_is_refused_past_the_quota_and_for_another_pair(served, monkeypatch):
    client = served.deepl()
    french = client.create_glossary("French", "EN", "FR", {"tree": "arbre"})
    with pytest.raises(deepl.DeepLException, match="no terms for en to de"):
        client.translate_text("tree", source_lang="EN", target_lang="DE", glossary=french.glossary_id)
    monkeypatch.setattr(uploads, "MAX_TERMS", 1)
    with pytest.raises(deepl.QuotaExceededException):
        client.create_glossary("More", "EN", "DE", {"tree": "Baum"})


def test_the_real_client_translates_a_document(served):
    original, sent, received = docx.Document(), io.BytesIO(), io.BytesIO()
    for text in ("red house", "small dog"):
        original.add_paragraph(text)
    original.save(sent)
    status = served.deepl().translate_document(
        sent.getvalue(), received, target_lang="DE", filename="../a.DOCX"
    )
    assert status.billed_characters == 18
    assert [paragraph.text for paragraph in docx.Document(received).paragraphs] == [
        "rotes Haus",
        "kleiner Hund",
    ]


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.pdf", b"%PDF", "a.pdf: By its name it is a PDF"),
        ("a.json", b"{", "a.json: "),
        ("a.txt", b"\xff", "UTF-8"),
    ],
)
def test_a_bad_document_is_told_its_fault(served, name, data, cause):
    with pytest.raises(deepl.DocumentTranslationException, match=f"document: .*{cause}") as raised:
        served.deepl().translate_document(data, io.BytesIO(), target_lang="DE", filename=name)
    assert "/tmp" not in str(raised.value)
    assert "--format" not in str(raised.value)


def test_a_document_is_fetched_once_when_it_is_ready_and_with_its_key(serve, shouting, monkeypatch):
    monkeypatch.setattr(documents, "MAX_DOCUMENTS", 1)
    client, received = serve(sole(pair())).deepl(), io.BytesIO()
    shouting.hold()
    handle = client.translate_document_upload("a\nb\n", target_lang="DE", filename="a.txt")
    with pytest.raises(deepl.DocumentNotReadyException):
        client.translate_document_download(handle, received)
    with pytest.raises(deepl.TooManyRequestsException):
        client.translate_document_upload("c", target_lang="DE", filename="c.txt")
    with pytest.raises(deepl.DeepLException, match="no such document"):
        client.translate_document_get_status(deepl.DocumentHandle(handle.document_id, "wrong"))
    shouting.gate.set()
    client.translate_document_wait_until_done(handle)
    client.translate_document_download(handle, received)
    assert received.getvalue() == b"A\nB\n"
    with pytest.raises(deepl.DeepLException, match="no such document"):
        client.translate_document_get_status(handle)
