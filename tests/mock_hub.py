"""Just enough of the Hub's HTTP API, on loopback, to push to and load from."""

import base64
import hashlib
import json
import os
import re
import subprocess
import sys
import threading
from collections import defaultdict
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path == "/api/repos/create":
            request = json.loads(body)
            name = f"{request['organization']}/{request['name']}"
            self.server.repositories[name]
            return self.reply({"url": f"{self.server.url}/{name}"})
        found = re.match(r"/api/models/(.+)/(preupload|commit)/main", self.path)
        if not found:
            return self.reply({})
        if found[2] == "preupload":
            files = json.loads(body)["files"]
            return self.reply(
                {"files": [file | {"uploadMode": "regular", "shouldIgnore": False} for file in files]}
            )
        files = self.server.repositories[found[1]]
        for operation in map(json.loads, body.splitlines()):
            if operation["key"] == "file":
                files[operation["value"]["path"]] = base64.b64decode(operation["value"]["content"])
            elif operation["key"] == "deletedFile":
                del files[operation["value"]["path"]]
        return self.reply({"commitUrl": f"{self.server.url}/{found[1]}/commit/0", "commitOid": commit(files)})

    def do_GET(self):
        found = re.fullmatch(r"(/api/models)?/([^/]+/[^/]+)/?(.*)", unquote(urlsplit(self.path).path))
        files = self.server.repositories.get(found[2]) if found else None
        if files is None:
            return self.reply({}, 404, {"X-Error-Code": "RepoNotFound"})
        if found[2].endswith("gated") and not found[1]:
            return self.reply({}, 403, {"X-Error-Code": "GatedRepo"})
        headers = {"X-Repo-Commit": commit(files)}
        if found[1] and not found[3].startswith("tree/"):
            return self.reply(
                {"id": found[2], "sha": commit(files), "siblings": [{"rfilename": f} for f in files]}
            )
        name = "".join(found[3].split("/", 2)[2:])
        if found[1] and not name:
            return self.reply(
                [
                    {"type": "file", "path": f, "size": len(data), "oid": digest(data)}
                    for f, data in files.items()
                ]
            )
        if name not in files:
            return self.reply({}, 404, headers | {"X-Error-Code": "EntryNotFound"})
        return self.reply(files[name], 200, headers | {"ETag": digest(files[name])})

    do_HEAD = do_GET

    def reply(self, content, status=200, headers=None):
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


def digest(data):
    return hashlib.sha1(data).hexdigest()


def commit(files):
    return digest(repr(sorted(files.items())).encode())


@contextmanager
def mock_hub(home):
    """Gives the repositories, and a function that runs Python against them.

    That is a new process, because huggingface_hub reads its endpoint when it is imported.
    """
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.url, server.repositories = f"http://127.0.0.1:{server.server_port}", defaultdict(dict)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    settings = {"HF_ENDPOINT": server.url, "HF_HOME": str(home), "HF_TOKEN": "hf_mock", "HF_HUB_OFFLINE": "0"}
    environment = os.environ | settings | {"HF_HUB_DISABLE_XET": "1", "NO_PROXY": "127.0.0.1"}
    environment["HF_UPDATE_DOWNLOAD_COUNTS"] = "0"

    def run_python(code):
        done = subprocess.run(
            [sys.executable, "-c", code], cwd=Path(__file__).parents[1], env=environment,
            capture_output=True, text=True, stdin=subprocess.DEVNULL, timeout=180,
        )  # fmt: skip
        assert done.returncode == 0, done.stderr
        return done.stdout

    try:
        yield server.repositories, run_python
    finally:
        server.shutdown()
        server.server_close()
