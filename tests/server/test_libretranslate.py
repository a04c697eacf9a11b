import pytest

from tests.server.serving import EN_DE, new_store, pair, sole


def test_the_real_client_translates_lists_languages_and_detects(served):
    client = served.libretranslate()
    assert client.translate("red house", "en", "de") == "rotes Haus"
    assert client.translate("red house", "auto", "de") == "rotes Haus"
    assert client.languages() == [
        {"code": "en", "name": "English", "targets": ["de"]},
        {"code": "de", "name": "German", "targets": []},
    ]
    (detected,) = client.detect("Die Datei wurde nicht gefunden.")
    assert detected["language"] == "de"
    assert 50 < detected["confidence"] <= 100


def test_a_reply_is_shaped_like_its_request(served):
    fields = {"source": "auto", "target": "de", "alternatives": 2}
    english = {"confidence": 100, "language": "en"}
    assert served.post("/translate", json={"q": "red house"} | fields).json() == {
        "translatedText": "rotes Haus", "detectedLanguage": english, "alternatives": [],
    }  # fmt: skip
    assert served.post("/translate", json={"q": ["red house"]} | fields).json() == {
        "translatedText": ["rotes Haus"], "detectedLanguage": [english], "alternatives": [[]],
    }  # fmt: skip


def test_weblate_gets_its_placeholders_back(served):
    texts = ['Open [X5X] & "save" [X19X].', "", "small dog"]
    assert served.translate(texts, api_key="") == ["[X19X] „sichern“ & [X5X] öffnen.", "", "kleiner Hund"]


def test_html_keeps_its_markup(served):
    text = '<ul><li>red house</li><li translate="no">small dog</li></ul>'
    assert served.translate(text, format="html") == text.replace("red house", "rotes Haus")


def test_a_suggestion_counts_at_once_and_overrules_the_last(served):
    served.translate("old [X4X] tree")
    for correction in ("alter [X4X] Baum", "[X4X], der alte Baum"):
        assert served.suggest("old [X4X] tree", correction).json() == {"success": True}
        assert served.translate("old [X4X] tree") == correction
    assert served.translate("old [X9X] tree") == "[X9X], der alte Baum"


def test_a_correction_that_is_longer_than_a_batch_comes_back_whole(served):
    source = "The table is new. " * 150
    assert served.suggest(source, "Lauter neue Tische.").ok
    assert served.translate(source) == "Lauter neue Tische."


def test_a_suggestion_is_refused_where_it_would_be_lost(serve, tmp_path):
    (memory := tmp_path / "memory.tsv").write_text("red house\trotes Haus\n")
    server = serve(sole(pair(memory=str(memory))))
    reply = server.suggest("red house", "Rothaus")
    assert (reply.status_code, "store" in reply.json()["error"]) == (403, True)
    assert server.translate("red house") == "rotes Haus"


def test_a_suggestion_goes_to_the_first_memory_and_overrules_the_others(serve, tiny_model, tmp_path):
    (memory := tmp_path / "memory.tsv").write_text("red house\trotes Haus\nsmall dog\tHündchen\n")
    server = serve(sole(pair(memory=[new_store(tmp_path / "store", tiny_model), str(memory)])))
    assert server.translate("red house") == "rotes Haus"
    assert server.suggest("red house", "Rothaus").ok
    assert server.translate(["red house", "small dog"]) == ["Rothaus", "Hündchen"]
    found = server.search()
    assert [entry["target"] for entry in found if entry["removable"]] == ["Rothaus"]
    assert "Hündchen" in [entry["target"] for entry in found]


def test_each_text_goes_to_the_pair_of_its_own_language(serve, stock, tmp_path):
    model = stock("m2m100")
    texts = {"en": "The file was not found.", "fr": "Le fichier est introuvable."}
    stores = [new_store(tmp_path / code, model, [(texts[code], code)], code) for code in texts]
    server = serve(sole(*({"model": "model", "memory": store} for store in stores)), model)
    assert server.translate([texts["fr"], texts["en"]], source="auto") == ["fr", "en"]


@pytest.mark.parametrize(
    ("path", "options", "cause"),
    [
        ("/translate", {"json": EN_DE}, "q: It is missing"),
        ("/translate", {"json": EN_DE | {"q": ""}}, "q"),
        ("/translate", {"json": EN_DE | {"q": [1]}}, "q"),
        ("/translate", {"json": EN_DE | {"q": ["a"] * 1001}}, "1000"),
        ("/translate", {"json": EN_DE | {"q": "a", "format": "pdf"}}, "format"),
        ("/translate", {"json": EN_DE | {"q": "a", "target": "fr"}}, "pairs are en to de"),
        ("/translate", {"json": EN_DE | {"q": "a" * 100_001}}, "limit is 100,000"),
        ("/translate", {"json": EN_DE | {"q": "\ud800"}}, "not JSON"),
        ("/translate", {"data": b"\xff{"}, "not JSON"),
        ("/translate", {"data": b"[" * 100_000}, "not JSON"),
        ("/translate", {"json": []}, "missing"),
        ("/suggest", {"data": EN_DE | {"q": "a", "s": " "}}, "nothing to save"),
    ],
)
def test_a_bad_request_is_told_its_fault(served, path, options, cause):
    reply = served.post(path, **options)
    assert reply.status_code == 400
    assert cause in reply.json()["error"]
