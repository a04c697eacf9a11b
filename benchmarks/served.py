"""Starting `hf-nar serve` for a benchmark, and being its client."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from typing import Any, NamedTuple
from urllib.parse import urlencode

from urllib3 import encode_multipart_formdata


class Served(NamedTuple):
    """A server on this machine, with one pair of languages."""

    pid: int
    port: int
    src: str
    tgt: str

    def post(self, path: str, fields: dict[str, Any]) -> Any:
        return json.loads(self.send(path, json.dumps(fields).encode(), "application/json"))

    def send(self, path: str, body: bytes, media_type: str) -> bytes:
        with closing(HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.request("POST", path, body, {"Content-Type": media_type})
            reply = connection.getresponse()
            if reply.status >= 300:
                raise RuntimeError(f"{path}: {reply.status} {reply.read().decode()}")
            return reply.read()

    def translate(self, text: str) -> str:
        return self.post("/translate", {"q": text, "source": self.src, "target": self.tgt})["translatedText"]

    def translate_as(self, clients: int, texts: Sequence[str]) -> list[str]:
        with ThreadPoolExecutor(clients) as pool:
            return list(pool.map(self.translate, texts))

    def upload(self, name: str, text: str) -> dict[str, str]:
        """Send a document, and give its id and its key."""
        path = f"/v2/document?{urlencode({'target_lang': self.tgt})}"
        return json.loads(self.send(path, *encode_multipart_formdata({"file": (name, text)})))


@contextmanager
def served(model: str, src: str, tgt: str, memory: str | None, *options: str) -> Iterator[Served]:
    command = [sys.executable, "-m", "hf_nar", "serve", "--port", "0", "--model", model, *options]
    command += ["--src", src, "--tgt", tgt, *(["--memory", memory] if memory else [])]
    environment = os.environ | {"HF_NAR_API_KEY": ""}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as process:
        try:
            for line in process.stderr or ():
                if found := re.search(r"Serving on http://.*:(\d+)/", line):
                    yield Served(process.pid, int(found[1]), src, tgt)
                    return
                print(line, end="", file=sys.stderr)
            sys.exit("The server did not start.")
        finally:
            process.kill()  # told to stop, it would finish its documents first
