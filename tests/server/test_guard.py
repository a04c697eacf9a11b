import io
import logging
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from hf_nar.pipeline.setup import Setup
from hf_nar.server import scheduler, service
from hf_nar.server.guard import MAX_REQUEST_BYTES, MAX_UPLOAD_BYTES
from tests.server.serving import CODES, EN_DE, pair, sole, wait_until


def in_each_protocol(server, text, **options):
    """The status and the form of each reply: OPUS-CAT's, DeepL's and LibreTranslate's."""
    replies = [
        server.get("/MtRestService/TranslateJson", params=CODES | {"input": text}, **options),
        server.post("/v2/translate", json={"text": [text], "target_lang": "DE"}, **options),
        server.post("/translate", json=EN_DE | {"q": text}, **options),
    ]
    assert not any("access-control-allow-origin" in reply.headers for reply in replies)
    return [(one.status_code, str if isinstance(one.json(), str) else list(one.json())) for one in replies]


def refused(*statuses):
    return list(zip(statuses, (str, ["message"], ["error"]), strict=True))


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "rebound.example", "Origin": "http://rebound.example", "Sec-Fetch-Site": "same-origin"},
        {"Host": "localhost.rebound.example"},
    ],
)
def test_another_sites_page_can_neither_read_nor_change_the_memory(served, headers):
    assert in_each_protocol(served, "red house", headers=headers) == refused(403, 403, 403)
    assert (
        served.post("/suggest", data=EN_DE | {"q": "red house", "s": "x"}, headers=headers).status_code == 403
    )
    assert served.post("/api/search", json={"src": "en", "tgt": "de"}, headers=headers).status_code == 403
    assert served.translate("red house") == "rotes Haus"


def test_the_servers_own_page_and_a_link_to_it_are_served(served):
    for host in (f"localhost:{served.port}", f"[::1]:{served.port}"):
        replies = in_each_protocol(served, "red house", headers={"Host": host, "Origin": f"http://{host}"})
        assert [status for status, _ in replies] == [200] * 3
    page = served.get("/", headers={"Sec-Fetch-Site": "cross-site"})
    assert page.ok
    assert "frame-ancestors 'none'" in page.headers["content-security-policy"]


def test_a_request_that_is_too_large_is_refused_in_its_protocols_form(served):
    assert in_each_protocol(served, "a" * MAX_REQUEST_BYTES) == refused(413, 413, 400)
    unannounced = served.post("/v2/translate", data=(b" " * 1024 for _ in range(129)))
    assert unannounced.status_code == 413
    for size, status in ((MAX_REQUEST_BYTES, 400), (MAX_UPLOAD_BYTES, 413)):
        assert served.post("/v2/document", files={"file": ("a.txt", b"a" * size)}).status_code == status


def test_a_full_queue_is_refused_in_each_protocols_form(serve, shouting, monkeypatch):
    monkeypatch.setattr(service, "MAX_OPEN_REQUESTS", 2)
    server = serve(sole(pair()))
    shouting.hold()
    with ThreadPoolExecutor() as pool:
        accepted = pool.map(server.translate, "ab")
        wait_until(lambda: server.get("/health").json()["waiting"] == 2)
        assert in_each_protocol(server, "one too many") == refused(503, 429, 429)
        assert server.suggest("one too many", "einer zu viel").status_code == 429
        shouting.gate.set()
        assert list(accepted) == ["A", "B"]
    assert server.translate("c") == "C"


def test_no_text_reaches_the_log_even_from_a_crash(serve, monkeypatch, caplog, capfd):
    caplog.set_level(logging.DEBUG, "hf_nar")
    server, text = serve(sole(pair())), "confidential 17"
    assert [status for status, _ in in_each_protocol(server, text)] == [200] * 3

    def crash(_, texts, **options):
        raise KeyError(texts)

    monkeypatch.setattr(Setup, "translate", crash)
    assert in_each_protocol(server, text + "!") == refused(500, 500, 500)
    log = caplog.text + "".join(capfd.readouterr())
    assert "A request failed: KeyError" in log
    assert "confidential" not in log


def test_health_openapi_and_unknown_routes(served):
    assert served.get("/health").json() == {"status": "ok", "waiting": 0}
    described = served.get("/openapi.json")
    paths = described.json()["paths"]
    assert "input" in [one["name"] for one in paths["/MtRestService/TranslateJson"]["get"]["parameters"]]
    body = paths["/v2/translate"]["post"]["requestBody"]["content"]["application/json"]["schema"]
    assert body["required"] == ["target_lang", "text"]
    assert "$defs" not in described.text
    assert served.get("/v2/nothing").json() == {"message": "Not Found"}
    assert served.get("/translate").status_code == 405


def test_one_long_text_holds_up_a_segment_for_one_batch(serve, shouting):
    server, text = serve(sole(pair())), "".join(f"This is sentence {number} here. " for number in range(400))
    shouting.hold()
    with ThreadPoolExecutor() as pool:
        long = pool.submit(server.translate, text)
        assert shouting.entered.wait(30)
        short = pool.submit(server.translate, "urgent")
        wait_until(lambda: server.service.scheduler.waiting == 2)
        shouting.gate.set()
        assert (long.result(), short.result()) == (text.upper(), "URGENT")
    assert len(shouting.batches[0][0]) <= scheduler.MAX_BATCH_CHARACTERS
    assert shouting.batches[1] == ["urgent"]


def test_a_request_whose_client_has_gone_leaves_the_queue(serve, shouting):
    server = serve(sole(pair()))
    shouting.hold()
    with ThreadPoolExecutor() as pool:
        pool.submit(server.translate, "first")
        assert shouting.entered.wait(30)
        with socket.create_connection(("127.0.0.1", server.port)) as connection:
            query = "input=gone&srcLangCode=en&trgLangCode=de"
            connection.sendall(
                f"GET /MtRestService/Translate?{query} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()
            )
            wait_until(lambda: server.service.scheduler.waiting == 1)
        wait_until(lambda: server.service.scheduler.waiting == 0)
        shouting.gate.set()
    server.translate("last")
    assert shouting.batches == [["first"], ["last"]]


def test_told_to_stop_it_finishes_what_it_has_accepted_and_takes_no_more(serve, shouting):
    server, received = serve(sole(pair())), io.BytesIO()
    client = server.deepl()
    shouting.hold()
    handle = client.translate_document_upload("a document", target_lang="DE", filename="a.txt")
    assert shouting.entered.wait(30)
    with ThreadPoolExecutor() as pool:
        accepted = pool.submit(server.translate, "a segment")
        wait_until(lambda: server.service.scheduler.waiting == 2)
        server.server.should_exit = True
        wait_until(lambda: server.get("/health").status_code == 503)
        assert in_each_protocol(server, "too late") == refused(503, 503, 503)
        shouting.gate.set()
        assert accepted.result() == "A SEGMENT"
    client.translate_document_wait_until_done(handle)
    client.translate_document_download(handle, received)
    assert received.getvalue() == b"A DOCUMENT\n"
    wait_until(lambda: not server.thread.is_alive())


def test_told_to_stop_at_once_it_refuses_what_is_left_without_a_traceback(serve, shouting, caplog, capfd):
    server = serve(sole(pair()))
    shouting.hold()
    server.deepl().translate_document_upload("a document", target_lang="DE", filename="a.txt")
    assert shouting.entered.wait(30)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(server.post, "/translate", json=EN_DE | {"q": "a segment"})
        wait_until(lambda: server.service.scheduler.waiting == 2)
        server.server.should_exit = server.server.force_exit = True
        assert (waiting.result().status_code, list(waiting.result().json())) == (503, ["error"])
    shouting.gate.set()
    wait_until(lambda: not server.thread.is_alive())
    assert "File " not in caplog.text + capfd.readouterr().err
