"""A real server on loopback, in a thread of the tests' own process."""

import threading
import time
from contextlib import contextmanager

import deepl
import requests
from libretranslatepy import LibreTranslateAPI

from hf_nar.retrieval.store import Store
from hf_nar.server.running import Server, listen
from hf_nar.server.service import Service
from hf_nar.server.settings import Settings

EN_DE = {"source": "en", "target": "de"}
PAGE_PAIR = {"src": "en", "tgt": "de"}
CODES = {"srcLangCode": "en", "trgLangCode": "de"}
deepl.http_client.max_network_retries = 0
deepl.http_client.min_connection_timeout = 60  # a busy machine must not fail a test


class Client:
    def __init__(self, port, server=None, service=None, thread=None):
        self.port, self.server, self.service, self.thread = port, server, service, thread
        self.url = f"http://127.0.0.1:{port}"

    def call(self, method, path, **options):
        with requests.Session() as session:
            session.trust_env = False
            return session.request(method, self.url + path, timeout=60, **options)

    def get(self, path, **options):
        return self.call("GET", path, **options)

    def post(self, path, **options):
        return self.call("POST", path, **options)

    def translate(self, text, **fields):
        reply = self.post("/translate", json={"q": text} | EN_DE | fields)
        assert reply.status_code == 200, reply.text
        return reply.json()["translatedText"]

    def suggest(self, source, target, /, **fields):
        return self.post("/suggest", json={"q": source, "s": target} | EN_DE | fields)

    def search(self, text=""):
        return self.post("/api/search", json=PAGE_PAIR | {"text": text}).json()["entries"]

    def delete(self, entry):
        return self.post("/api/delete", json=PAGE_PAIR | entry)

    def deepl(self, key="any"):
        return deepl.DeepLClient(key, server_url=self.url, send_platform_info=False)

    def libretranslate(self, key=None):
        return LibreTranslateAPI(self.url, key)


def pair(**settings):
    return {"model": "model", "src": "en", "tgt": "de"} | settings


def sole(*pairs, **customer):
    return {"customers": {"default": {"pairs": list(pairs)} | customer}}


def new_store(folder, model, entries=(), src_lang="en", tgt_lang="de"):
    Store.build(*model, list(entries), src_lang=src_lang, tgt_lang=tgt_lang, output_dir=folder)
    return str(folder)


@contextmanager
def serving(model, settings):
    service = Service(Settings.of(settings), lambda _: model)
    server = Server(service)
    with listen("127.0.0.1", 0) as listener:
        thread = threading.Thread(target=server.work, args=(listener,), daemon=True)
        client = Client(listener.getsockname()[1], server, service, thread)
        thread.start()
        try:
            assert client.get("/health").ok
            yield client
        finally:
            server.should_exit = server.force_exit = True
            thread.join()


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)
