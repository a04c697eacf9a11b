"""The page in a real browser, worked by keyboard."""

import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By

from tests.server.serving import new_store, pair, serving, sole, wait_until

CHROMIUM, DRIVER = shutil.which("chromium"), shutil.which("chromedriver")
pytestmark = pytest.mark.skipif(not (CHROMIUM and DRIVER), reason="needs chromium and chromedriver")

# Each of these would make an element if it were taken for HTML.
SOURCE = "red <img src=x onerror=alert(1)> house 7"
ENTRY = "red <img src=x onerror=alert(1)> house 8", "rotes <script>alert(2)</script> Haus 8"
TERM = "house", "<u>Haus</u>"
CORRECTION = "Rothaus <i>7</i>"
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --disable-dev-shm-usage --no-proxy-server"
)


class Page:
    def __init__(self, driver, downloads):
        self.driver, self.downloads = driver, downloads

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(e => e.value || e.innerText)"
        return self.driver.execute_script(script, selector)

    def wait_for(self, selector, text):
        wait_until(lambda: any(text in str(found) for found in self.texts(selector)))

    def type(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()

    def control(self, key):
        ActionChains(self.driver).key_down(Keys.CONTROL).send_keys(key).key_up(Keys.CONTROL).perform()

    def tab_to(self, selector):
        for _ in range(30):
            if self.driver.execute_script("return document.activeElement.matches(arguments[0])", selector):
                return
            self.type(Keys.TAB)
        pytest.fail(f"The keyboard does not reach {selector}")


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    options, downloads = webdriver.ChromeOptions(), tmp_path_factory.mktemp("downloads")
    options.binary_location = CHROMIUM
    for flag in FLAGS.split() + ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0):
        options.add_argument(flag)
    options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
    with webdriver.Chrome(options, webdriver.ChromeService(DRIVER)) as driver:
        yield Page(driver, downloads)


@pytest.fixture
def server(tiny_model, tmp_path):
    (terms := tmp_path / "terms.tsv").write_text("\t".join(TERM) + "\n")
    store = new_store(tmp_path / "store", tiny_model, [ENTRY, ("small dog", "kleiner Hund 99")])
    with serving(tiny_model, sole(pair(memory=store, glossary=str(terms)), api_key="secret")) as client:
        yield client


@pytest.fixture
def page(browser, server):
    browser.driver.get(server.url)
    wait_until(lambda: browser.driver.find_element(By.ID, "key").is_displayed())
    browser.type("wrong", Keys.ENTER)
    browser.wait_for("#key-status", "unknown")
    browser.control("a")
    browser.type("secret", Keys.ENTER)
    browser.wait_for("#memory-status", "Entries: 2.")
    return browser


def test_translating_correcting_searching_and_deleting(page, server):
    page.type(SOURCE, Keys.ENTER, "small dog")
    page.control(Keys.ENTER)
    page.wait_for("#status", "Segments: 2.")
    assert page.texts("#segments > li > .source") == [SOURCE, "small dog"]
    assert page.texts(".matches .text")[:2] == list(ENTRY)
    assert page.texts(".terms li")[0].startswith(" → ".join(TERM))
    assert "adds 99" in page.texts("#segments .warnings")[1]

    page.tab_to("#segments textarea")
    page.control("a")
    page.type(CORRECTION, Keys.TAB, Keys.ENTER)
    page.wait_for("#segments [role=status]", "Saved")
    assert server.translate(SOURCE, api_key="secret") == CORRECTION
    page.wait_for("#memory-status", "Entries: 3.")
    assert page.texts("main :is(img, script, u, i)") == []

    page.tab_to("#query")
    page.type("rothaus", Keys.ENTER)
    page.wait_for("#memory-status", "Entries: 1.")
    assert page.texts("#entries .target") == [CORRECTION]
    page.tab_to("#entries button")
    page.type(Keys.ENTER)
    page.driver.switch_to.alert.accept()
    page.wait_for("#memory-status", "Deleted.")
    assert server.translate(SOURCE, api_key="secret") != CORRECTION

    page.driver.execute_cdp_cmd(
        "Emulation.setDeviceMetricsOverride",
        {"width": 320, "height": 600, "deviceScaleFactor": 1, "mobile": False},
    )
    assert page.driver.execute_script("return document.documentElement.scrollWidth") <= 320
    loaded = page.driver.execute_script(
        "return performance.getEntriesByType('resource').map(one => one.name)"
    )
    assert {name.startswith(f"{server.url}/") for name in loaded} == {True}


def test_a_file_is_chosen_or_dropped_corrected_and_downloaded(page, tmp_path):
    (broken := tmp_path / "broken.json").write_text("{")
    page.driver.find_element(By.ID, "file").send_keys(str(broken))
    page.wait_for("#status.error", "broken.json: ")
    page.driver.execute_script(
        """const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File(['{"a": "small dog"}'], "app.json"));
        document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));"""
    )
    page.wait_for("#status", "Segments: 1. To check: 1.")
    page.tab_to("#segments textarea")
    page.control("a")
    page.type("Hündchen")
    page.control(Keys.ENTER)
    page.wait_for("#segments [role=status]", "Saved")
    page.tab_to("#again")
    page.type(Keys.ENTER)
    page.wait_for("#status", "Segments: 1. To check: 0.")
    page.tab_to("#download")
    page.type(Keys.ENTER)
    saved = page.downloads / "app.de.json"
    wait_until(lambda: saved.exists() and saved.stat().st_size)
    assert saved.read_text(encoding="utf-8") == '{"a": "Hündchen"}'
