"""The server's resident memory over many requests, each with a text of its own.

python benchmarks/serving_footprint.py TEST_PAIRS
"""

import argparse
import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from tempfile import TemporaryDirectory
from urllib.parse import urlencode

import psutil
from served import Served, served

from hf_nar.cli.main import main as run_command
from hf_nar.formats.files import read_entries
from hf_nar.text.entries import Entry

CLIENTS = 8
MAX_WORDS = 3  # of each sentence, which, with greedy search, keeps the run short


def ask(server: Served, entries: list[Entry], number: int) -> None:
    """Of 100 requests, one is a correction, one a document, and the others are shared by the protocols."""
    entry, src, tgt = entries[number % len(entries)], server.src, server.tgt
    text = _opening(entry.source, number)
    if number % 100 == 0:
        server.post(
            "/suggest", {"q": text, "s": _opening(entry.target, number), "source": src, "target": tgt}
        )
    elif number % 100 == 50:
        handle = server.upload("notes.md", f"# {text}\n")
        path = f"/v2/document/{handle['document_id']}"
        while server.post(path, handle)["status"] != "done":
            pass
        server.send(f"{path}/result", json.dumps(handle).encode(), "application/json")
    elif number % 3 == 0:
        server.translate(text)
    elif number % 3 == 1:
        server.post("/v2/translate", {"text": [text], "target_lang": tgt, "tag_handling": "xml"})
    else:
        query = urlencode({"input": text, "srcLangCode": src, "trgLangCode": tgt})
        server.post(f"/MtRestService/TranslatePost?{query}", {})


def _opening(text: str, number: int) -> str:
    return " ".join([*text.split()[:MAX_WORDS], str(number)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("test", help="pairs in any form that a memory may have")
    parser.add_argument("--model", default="google-t5/t5-small")
    parser.add_argument("--src", default="en")
    parser.add_argument("--tgt", default="de")
    parser.add_argument("--requests", type=int, default=5_000)
    arguments = parser.parse_args()
    model, src, tgt, step = arguments.model, arguments.src, arguments.tgt, arguments.requests // 10
    entries = read_entries(arguments.test, src, tgt)
    with TemporaryDirectory() as store:
        run_command(["memory", "build", "--model", model, "--src", src, "--tgt", tgt, "-o", store])
        with served(model, src, tgt, store, "--beams", "1") as server, ThreadPoolExecutor(CLIENTS) as pool:
            for start in range(0, arguments.requests, step):
                list(pool.map(partial(ask, server, entries), range(start, start + step)))
                resident = psutil.Process(server.pid).memory_info().rss
                print(f"After {start + step} requests: {resident / 2**20:.0f} MiB", flush=True)


if __name__ == "__main__":
    main()
