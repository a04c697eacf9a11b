"""The command in a process of its own, which is killed or told to stop."""

import multiprocessing
import os
import random
import re
import signal
import sys
import threading
from contextlib import contextmanager, suppress
from itertools import count

import pytest
import requests

from hf_nar.cli.main import main
from tests.server.serving import Client, new_store, wait_until

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs signals and a fork server")

KILLS = int(os.environ.get("HF_NAR_TEST_KILLS", 3))


def run_command(arguments, log):
    with log.open("w") as sys.stderr:
        sys.exit(main(arguments))


@contextmanager
def started(log, *options):
    """A server that is killed at the end. A fork server imports torch once for all the starts."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["hf_nar.cli.serve", "pytest"])
    log.write_text("")
    process = context.Process(target=run_command, args=(["serve", "--port", "0", *map(str, options)], log))
    process.start()
    try:
        wait_until(lambda: "Serving on" in log.read_text() or not process.is_alive())
        found = re.search(r"Serving on http://127.0.0.1:(\d+)/", log.read_text())
        assert found, log.read_text()
        yield process, Client(int(found[1]))
    finally:
        process.kill()
        process.join()


def edit_until_killed(client, name, expected):
    """Add entries and delete every third. `expected` gets what was acknowledged, and None for a deletion."""
    with suppress(requests.RequestException):
        for number in count():
            source = f"entry {name}x{number}x"
            assert client.suggest(source, f"Eintrag {number}").ok
            if number % 3 != 1:
                expected[source] = f"Eintrag {number}"
                continue
            (entry,) = client.search(source)
            assert client.delete(entry).ok
            expected[source] = None


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
def test_kills_during_edits_lose_nothing_that_was_acknowledged(model_folder, tiny_model, tmp_path):
    options = "--model", model_folder, "--memory", new_store(tmp_path / "store", tiny_model)
    expected, rng = {}, random.Random(0)
    for kill in range(KILLS):
        with started(tmp_path / "log", *options) as (process, client):
            arguments = [(client, f"k{kill}{letter}", expected) for letter in "abcd"]
            threads = [threading.Thread(target=edit_until_killed, args=own) for own in arguments]
            enough = len(expected) + rng.randint(4, 16)
            for thread in threads:
                thread.start()
            wait_until(lambda enough=enough: len(expected) >= enough)
            process.kill()
            for thread in threads:
                thread.join()
    with started(tmp_path / "log", *options) as (process, client):
        for source, target in expected.items():
            entries = client.search(source)
            assert [entry["target"] for entry in entries] == [target] * bool(target)
            assert target is None or client.translate(source) == target
        os.kill(process.pid, signal.SIGTERM)
        process.join(30)
        assert process.exitcode == 0
    assert "entry" not in (tmp_path / "log").read_text()


def test_a_near_match_follows_a_suggestion_at_once_and_after_a_kill(t5_small, tmp_path):
    options = "--model", t5_small[0].name_or_path, "--memory", new_store(tmp_path / "store", t5_small)
    source, near = "The folder could not be opened.", "The folder could not be deleted."
    learnt = [f"Das Verzeichnis konnte nicht {verb} werden." for verb in ("geöffnet", "gelöscht")]
    with started(tmp_path / "log", *options) as (_, client):
        assert "Verzeichnis" not in client.translate(near)
        assert client.suggest(source, learnt[0]).ok
        assert client.translate([source, near]) == learnt
    with started(tmp_path / "log", *options) as (_, client):
        assert client.translate([source, near]) == learnt
