"""What takes a model that can translate."""

import io
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from hf_nar.pipeline.setup import Setup
from tests.server.serving import CODES, pair, serving, sole


@pytest.fixture(scope="module")
def server(t5_small):
    with serving(t5_small, sole(pair())) as client:
        yield client


def test_the_real_deepl_client_uses_a_glossary_for_a_text_and_a_document(server):
    client, text, received = server.deepl(), "The printer is broken.", io.BytesIO()
    glossary = client.create_glossary("Office", "EN", "DE", {"printer": "Plotter"})
    options = {"source_lang": "EN", "target_lang": "DE", "glossary": glossary}
    assert "Plotter" in client.translate_text(text, **options).text
    assert "Drucker" in client.translate_text(text, target_lang="DE").text
    client.translate_document(f"# {text}\n", received, filename="a.md", **options)
    assert re.fullmatch(r"# Der Plotter .*\n", received.getvalue().decode())


def test_each_protocols_markup_survives_the_model(server):
    assert re.findall(r"\[X\d+X\]", server.translate("Copy [X5X] to the folder [X22X].")) == [
        "[X5X]",
        "[X22X]",
    ]
    xml = 'Copy <x id="5"></x> &amp; <b>the folder</b>.'
    text = server.deepl().translate_text(xml, target_lang="DE", tag_handling="xml", ignore_tags="x").text
    assert re.findall("<.*?>", text) == re.findall("<.*?>", xml)
    assert "Ordner" in text
    fields = CODES | {"input": "Open  TAGPAIRSTART the folder TAGPAIREND  with  PLACEHOLDER ."}
    text = server.get("/MtRestService/Translate", params=fields).text
    assert re.search(r"TAGPAIRSTART [\w ]*Ordner TAGPAIREND mit PLACEHOLDER\b", text)


def test_clients_at_once_get_what_the_pipeline_gives_each_alone(server, t5_small):
    texts = [
        "Good morning.",
        "The file is too large to be sent.",
        "Close the window.",
        "Where is the station?",
    ]
    setup = Setup.of(*t5_small, "en", "de")
    with ThreadPoolExecutor(len(texts)) as pool:
        together = list(pool.map(server.translate, texts))
    assert together == [setup.translate([text], fast=True)[0][0].text for text in texts]
