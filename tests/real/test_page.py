"""The page, in a real Chromium. With SPANTALLY_TEST_SHOTS set to a folder, it leaves screenshots there."""

import os
import re

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

from support.outside import Service, eventually
from support.parts import program
from support.servers import demo, fetch
from support.telemetry import call


class Page:
    def __init__(self, driver):
        self.driver = driver

    def open(self, url, width=1180, scheme="light"):
        self.driver.execute_cdp_cmd(
            "Emulation.setDeviceMetricsOverride", {"width": width, "height": 1000, "deviceScaleFactor": 1, "mobile": False}
        )
        self.driver.execute_cdp_cmd(
            "Emulation.setEmulatedMedia", {"features": [{"name": "prefers-color-scheme", "value": scheme}]}
        )
        self.driver.get(url)
        return self.text()

    def text(self):
        return eventually(lambda: self.driver.execute_script("return document.querySelector('main[aria-busy=false]')?.innerText"))

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def follow(self, name):
        self.driver.find_element(By.LINK_TEXT, name).click()
        return self.text()

    def shoot(self, name):
        if folder := os.environ.get("SPANTALLY_TEST_SHOTS"):
            self.driver.save_screenshot(f"{folder}/{name}.png")


@pytest.fixture(scope="module")
def page():
    options = webdriver.ChromeOptions()
    options.binary_location = program("chromium")
    for argument in (
        "--headless=new",
        "--no-sandbox",
        "--disable-dev-shm-usage",
        "--disable-background-networking",
        "--hide-scrollbars",
    ):
        options.add_argument(argument)
    with webdriver.Chrome(options, webdriver.ChromeService(program("chromedriver"))) as driver:
        yield Page(driver)


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with demo(tmp_path_factory.mktemp("demo")) as port:
        yield f"http://127.0.0.1:{port}/"


def test_the_first_view_and_nothing_from_the_network(page, url):
    text = page.open(url)
    page.shoot("spend")
    assert (
        all(part in text for part in ("Cost by day", "acme", "mixed", "Costliest runs", "Still running")) and "None." not in text
    )
    assert len(page.driver.find_elements(By.CSS_SELECTOR, ".chart rect")) > 15
    loaded = page.driver.execute_script("return performance.getEntriesByType('resource').map((entry) => entry.name)")
    assert loaded and all(name.startswith(url) for name in loaded)
    assert [entry for entry in page.driver.get_log("browser") if entry["level"] == "SEVERE"] == []


def test_grouping_and_filters_live_in_the_url_and_the_csv_follows_them(page, url):
    page.open(url)
    page.follow("globex")
    Select(page.find("[aria-label='Group by']")).select_by_value("agent")
    page.text()
    text = page.open(page.driver.current_url)
    assert "tenant=globex" in text and "acme" not in text
    assert re.search(r"classifier.*no data", text) and re.search(r"researcher.*\d%", text)
    lines = fetch(page.find("a[download]").get_attribute("href")).decode().splitlines()
    assert (lines[0][:11], len(lines)) == ("agent,calls", 5)
    page.driver.back()
    eventually(lambda: "By tenant" in page.text())


def test_a_run_opens_into_its_tree_and_the_other_views(page, url):
    page.open(url)
    page.find("a:has(code)").click()
    assert "a total that repeats its calls" in page.text() and "from an ancestor" in page.text()
    page.shoot("run")
    assert "daily: 10.00 USD for each tenant" in page.follow("Budgets")
    page.shoot("budgets")
    eventually(lambda: "house-classifier-v2" in page.open(url + "?view=status"))
    page.shoot("status")


@pytest.mark.parametrize("view", ["spend", "budgets", "status"])
def test_dark_and_narrow(page, url, view):
    page.open(f"{url}?view={view}", width=380, scheme="dark")
    page.shoot(f"narrow-{view}")
    assert page.driver.execute_script("return document.documentElement.scrollWidth") <= 380
    assert page.find("body").value_of_css_property("background-color") == "rgba(18, 21, 26, 1)"


def test_an_empty_ledger_says_how_to_connect_and_names_stay_text(page, tmp_path):
    markup = "<img src=x id=planted>"
    with Service(tmp_path) as service:
        url = f"http://127.0.0.1:{service.ports['web']}/"
        assert f"OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:{service.ports['http']}" in page.open(url)
        service.send(call("a", None, 100, {"tenant.id": markup}, model=markup, scope=markup))
        for query in ("?range=all", "?view=status", "?run=e3b98a4d", f"?by={markup}"):
            assert markup in page.open(url + query)
            assert page.driver.find_elements(By.ID, "planted") == []
