"""What the page shows to each kind of token, and of an empty ledger."""

import json
import re

import pytest

from support.browser import KeyboardPage, Page
from support.sites import Site, ago, spent
from support.telemetry import joined

BINDINGS = {"admin": {}, "acme": {"tenant": "acme"}, "customer": {"tenant": "globex"}, "new": {"tenant": "newcomer"}}
EVERY_TAB = "Spend Runs Why Savings Unit costs Forecast Budgets Statements Status"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    for name in BINDINGS:
        (folder / name).write_text(f"secret-of-{name}")
    config = {
        "auth": {"tokens": [{"file": str(folder / name), "rights": ["read"], **bound} for name, bound in BINDINGS.items()]},
        "selling": [{"when": {"tenant": "globex"}, "markup_percent": 50}],
        "budgets": {"limits": [{"name": "runaway", "per": "run", "cost": 1}]},
    }
    with Site(folder, **config) as started:
        started.send(joined(spent("a", 1.25, ago(5)), spent("g", 2.22, ago(5), "globex")))
        headers = {"Authorization": "Bearer secret-of-admin"}
        while not json.loads(started.request("web", "GET", "/api/v1/report", headers=headers).body):
            assert started.is_ready()
        yield started


@pytest.fixture(params=[Page, KeyboardPage], ids=["mouse", "keyboard"])
def page(request, browser, site):
    return request.param(browser, site.url)


def every_view(page):
    return " ".join(page.follow(tab) for tab in page.all("nav a"))


def test_a_tenants_reader_gets_only_tabs_that_work_and_only_its_own_spend(page):
    page.emulate(token="secret-of-acme").open()
    assert page.text("nav") == EVERY_TAB.removesuffix(" Status") and "tenant acme" in page.text("header")
    text = every_view(page)
    assert "1.25 USD" in text and not any(word in text for word in ("globex", "2.22", "Start again"))
    assert "Your token cannot read this view" in page.open("?view=status")


def test_a_customer_sees_prices_and_no_costs(page):
    page.emulate(token="secret-of-customer").open("?compare=1")
    assert page.text("nav") == "Spend Statements" and page.figure("Price") == "3.33 USD" and not page.all("[role=search]")
    assert page.all(".targets a")[-1].get_attribute("aria-label").endswith(": 3.33 USD")
    text = page.follow(page.figure("Calls")) + every_view(page)
    assert page.figure("Total") == "3.33 USD"
    assert not re.findall(r".{0,40}(?:2\.22|1\.11|Cost\b|Start again).{0,40}", text)


def test_a_password_in_the_address_gets_in_and_the_owner_sees_margins(browser, site):
    page = Page(browser, site.url.replace("//127.0.0.1", "//me:secret-of-admin@localhost"))
    assert "margin 1.11 USD" in page.open() and page.text("nav") == EVERY_TAB
    assert "A forecast needs 7 whole days" in page.follow("Forecast")


def test_an_empty_ledger_says_how_to_connect(page, site):
    page.emulate(token="secret-of-new")
    assert f"OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:{site.ports['http']}" in page.open()
    assert "Start again" not in every_view(page)
