import base64
from concurrent.futures import ThreadPoolExecutor

import pytest

from hf_nar.retrieval import storage
from hf_nar.retrieval.store import Store
from tests.server.serving import PAGE_PAIR, new_store, pair, sole


@pytest.fixture
def server(serve, tiny_model, tmp_path):
    return serve(sole(pair(memory=new_store(tmp_path / "store", tiny_model))))


def test_four_clients_that_add_40_entries_leave_40_with_40_ids(server, tmp_path):
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda number: server.suggest(f"tree {number}", f"Baum {number}").ok, range(40)))
    saved = list(Store.load(tmp_path / "store"))
    assert {entry.source for entry in saved} == {f"tree {number}" for number in range(40)}
    assert len({entry.id for entry in saved}) == len(saved) == 40


def test_a_correction_that_is_sent_twice_is_saved_once_unless_it_was_overruled(server):
    for target in ("Baum", "Baum", "Gehölz", "Baum"):
        assert server.suggest("tree", target).ok
    assert [entry["target"] for entry in server.search()] == ["Baum", "Gehölz", "Baum"]


def test_a_page_that_is_out_of_date_deletes_no_other_entry(server):
    server.suggest("tree", "Baum")
    (stale,) = server.search()
    assert server.delete(stale).ok
    server.suggest("cat", "Katze")
    assert server.delete(stale).status_code == 404
    assert [entry["target"] for entry in server.search()] == ["Katze"]


def test_an_edit_by_a_command_counts_for_a_text_that_was_just_translated(server, cli, tmp_path):
    server.suggest("tree", "Geheimbaum")
    assert server.translate("tree") == "Geheimbaum"
    assert cli("memory", "remove", tmp_path / "store", server.search()[0]["id"])[0] == 0
    assert server.translate("tree") != "Geheimbaum"


def test_a_correction_that_cannot_be_written_is_not_acknowledged(server, monkeypatch):
    def fail(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(storage, "write", fail)
    reply = server.suggest("tree", "Baum")
    assert (reply.status_code, reply.json()) == (
        500,
        {"error": "The server failed: No space left on device."},
    )
    assert server.search() == []


def test_a_correction_in_a_file_keeps_its_context(server):
    def translated():
        sent = {"file": ("app.json", b'{"door": "Open", "menu": "Open"}')}
        return server.post("/api/document", data=PAGE_PAIR, files=sent).json()

    for segment, target in zip(translated()["segments"], ("Offen", "Öffnen"), strict=True):
        assert server.post("/api/correct", json=PAGE_PAIR | segment | {"target": target}).ok
    assert base64.b64decode(translated()["data"]).decode() == '{"door": "Offen", "menu": "Öffnen"}'
