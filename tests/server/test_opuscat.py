"""Each plug-in's calls, spelt as it spells them."""

import pytest

from hf_nar.retrieval.store import Store
from tests.server.serving import CODES, new_store, pair, sole, wait_until

TRADOS = {"tokenCode": "0", "modelTag": ""} | CODES


def trados(server, route, body=None, **fields):
    method = "GET" if body is None else "POST"
    return server.call(method, f"/MtRestService/{route}", params=TRADOS | fields, json=body)


def test_trados_connects_and_translates(served):
    assert served.get("/MtRestService/ListSupportedLanguagePairs?tokenCode=0").json() == ["en-de"]
    assert trados(served, "GetLanguagePairModelTags").json() == ["default"]
    assert trados(served, "GetLanguagePairModelTags", trgLangCode="fr").json() == []
    assert trados(served, "CheckModelStatus").json().startswith("hf-nar is ready for en to de.")
    reply = trados(served, "TranslateJson", input="red house", modelTag="unknown").json()
    assert reply["Translation"] == reply["translation"] == "rotes Haus"


def test_trados_customizes_with_both_its_sets_and_its_tags(served):
    source = "new  TAGPAIRSTART cat TAGPAIREND  on  PLACEHOLDER "
    job = {
        "Input": [{"Source": "green tree", "Target": "grüner Baum"}, {"Source": "open", "Target": ""}],
        "Validation": [{"source": source, "target": " PLACEHOLDER : neue  TAGPAIRSTART Katze TAGPAIREND "}],
        "UniqueNewSegments": ["large water"], "IncludePlaceholderTags": True, "IncludeTagPairs": True,
    }  # fmt: skip
    reply = trados(served, "Customize", job, modelTag="my project")
    assert (reply.status_code, reply.content) == (200, b"")
    assert trados(served, "BatchTranslate", input=["green tree", source]).json() == [
        "grüner Baum", "PLACEHOLDER: neue TAGPAIRSTART Katze TAGPAIREND",
    ]  # fmt: skip


def test_what_trados_orders_ahead_is_used_until_the_memory_changes(serve, shouting, tiny_model, tmp_path):
    server = serve(sole(pair(memory=new_store(tmp_path / "store", tiny_model))))
    shouting.hold()
    assert trados(server, "PreOrderBatch", []).status_code == 400
    reply = trados(server, "PreOrderBatch", ["one  PLACEHOLDER ", "two"])
    assert (reply.status_code, reply.content) == (200, b"")
    shouting.gate.set()
    wait_until(lambda: server.service.scheduler.waiting == 0)
    assert trados(server, "Translate", input="one  PLACEHOLDER ").text == "ONE PLACEHOLDER"
    assert shouting.batches == [["one {0}", "two"]]
    Store.load(tmp_path / "store").add([("two", "zwei")], durable=True)  # as another process would
    trados(server, "Translate", input="two")
    assert shouting.batches[1:] == [["two"]]


def test_memoq_gets_words_and_an_alignment_to_restore_tags_by(served):
    assert served.suggest("Press F1 to save 3 files, now!", "Jetzt mit F1 alle 3 Dateien sichern!").ok
    query = (
        'tokenCode=0&input=Press+F1+to+save+3+files%2c+now!&srcLangCode=eng-GB&trgLangCode=ger&modelTag=""'
    )
    reply = served.get(f"/MtRestService/TranslateJson?{query}").json()
    sources, targets = reply["SegmentedSourceSentence"], reply["SegmentedTranslation"]
    assert "".join(targets).replace("▁", " ").lstrip() == reply["translation"]
    links = {
        sources[int(place)]: targets[to] for place, (to,) in reply["SegmentedAlignmentSourceToTarget"].items()
    }
    assert list(links) == ["▁Press", "▁F1", "▁to", "▁save", "▁3", "▁files", ",", "▁now", "!"]
    assert [links[word] for word in ("▁F1", "▁3", "▁files", "!")] == ["▁F1", "▁3", "▁Dateien", "!"]
    assert reply["AlignmentString"].startswith("0-0 1-2 ")


def test_omegat_connects_and_translates(served):
    assert served.get("/MTRestService/ListSupportedLanguagePairs").json() == ["en-de"]
    fields = {"input": "<f0>red house</f0>", "srcLangCode": "en-US", "trgLangCode": "de-DE"}
    reply = served.get("/MTRestService/TranslateJson", params=TRADOS | fields)
    assert reply.json()["translation"] == "<f0>rotes Haus</f0>"


@pytest.mark.parametrize(("method", "route"), [("POST", "TranslatePost"), ("GET", "translatejson/")])
def test_wordfast_translates(served, method, route):
    reply = served.call(
        method, f"/MTRestService/{route}?tokenCode=&input=small%20dog&srclangcode=en&trgLangCode=de"
    )
    assert reply.json()["translation"] == "kleiner Hund"


def test_the_routes_that_no_plug_in_calls(served):
    for route in ("Translate", "TranslateParagraphJson", "TranslateStream"):
        assert trados(served, route, input="red house").text == "rotes Haus"
    assert trados(served, "TranslateJson").json()["translation"] == ""
    assert [served.get(f"/MtRestService/Login?userName=a&password={word}").text for word in "ab"] == ["0", ""]


def test_a_missing_pair_is_an_error_that_names_the_pairs(served):
    reply = trados(served, "TranslateJson", input="red house", trgLangCode="fr")
    assert (reply.status_code, reply.json()) == (
        400,
        "There is no model for en to fr. The language pairs are en to de.",
    )
