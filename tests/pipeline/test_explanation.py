import os
import shutil
import subprocess

import lxml.html
import pytest

HOSTILE = "<script>document.title='run'</script><img src=x>"


@pytest.fixture
def page(cli, model_folder, tmp_path):
    (tmp_path / "memory.tsv").write_text(f"id\ten\tde\n<i>7\tred {HOSTILE}\trot & {HOSTILE}\n")
    (tmp_path / "input.txt").write_text(f"red {HOSTILE}\n\ngreen tree 77\n")
    files = [tmp_path / "input.txt", "--memory", tmp_path / "memory.tsv", "--explain", tmp_path / "page.html"]
    assert cli("translate", *files, "--model", model_folder, "--src", "en", "--tgt", "de")[0] == 0
    return tmp_path / "page.html"


def assert_shows_the_facts_as_text(html):
    document = lxml.html.fromstring(html)
    assert document.findtext(".//title") == "Translations explained"
    assert not document.xpath("//script | //img | //i | //*[@src or @href]")
    matched, flagged = document.xpath("//section")
    assert matched.find_class("output")[0].text_content() == f"rot & {HOSTILE}"
    assert matched.findtext(".//mark") == "rot"
    assert [cell.text_content() for cell in matched.iter("td")] == [
        "100%",
        "id <i>7",
        f"red {HOSTILE}",
        f"rot & {HOSTILE}",
    ]
    assert (flagged.get("id"), flagged.get("class")) == ("segment-3", "flagged")
    assert "77" in flagged.text_content().partition("Check")[2]


def test_the_page_is_self_contained_and_users_text_stays_text(page):
    assert_shows_the_facts_as_text(page.read_text(encoding="utf-8"))


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_the_page_in_a_browser(page, tmp_path):
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    options = [
        *flags.split(),
        "--disable-component-update",
        "--disable-sync",
        *as_root,
        f"--user-data-dir={tmp_path / 'profile'}",
    ]
    shown = subprocess.run(
        ["chromium", *options, "--dump-dom", page.as_uri()], capture_output=True, check=True, timeout=120
    )
    assert_shows_the_facts_as_text(shown.stdout.decode())
