"""Every view, wide and narrow, light and dark. With SPANTALLY_TEST_SHOTS set to a folder, it leaves screenshots there."""

import os
from pathlib import Path

import pytest

from support.browser import KeyboardPage, Page
from support.parts import missing
from support.sites import CLOSED_MONTH, LAST_MONTH, ago, company, spent
from support.telemetry import call, span, trace_id

LONG = "a-tenant-with-a-very-long-name-" * 8
VIEWS = {
    "spend": "",
    "spend-compared": f"?compare=1&by=tenant,agent&range={LAST_MONTH}..{LAST_MONTH.year + 1}-12-31&where=tenant!={LONG}x",
    "runs": "?view=runs",
    "run": f"?run={trace_id('big')}&call=costliest",
    "deep-run": f"?run={trace_id('deep')}&call=costliest",
    "search": "?view=search&q=chat-1",
    "why": "?view=why",
    "savings": "?view=savings&compare=1",
    "units": "?view=units",
    "forecast": "?view=forecast",
    "budgets": "?view=budgets",
    "statement": f"?view=statements&month={LAST_MONTH:%Y-%m}&compare=1",
    "closed-statement": f"?view=statements&month={CLOSED_MONTH:%Y-%m}",
    "status": "?view=status",
    "nothing": "?range=2020-01",
    "mistake": "?by=tennant",
}
RUN_AXE = """
const done = arguments[0];
const brief = (violation) => `${violation.id}: ${violation.nodes[0].html} ${violation.nodes[0].failureSummary}`;
axe.run({resultTypes: ["violations"]}).then((results) => done(results.violations.map(brief)));
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with company(tmp_path_factory.mktemp("site")) as started:
        chain = [span(depth, depth - 1, {"tenant.id": LONG}, trace="deep", start=ago(40)) for depth in range(1, 30)]
        started.add(*chain, call("call", 29, 10**6, trace="deep", start=ago(39)), spent("long", 3, ago(30), LONG))
        started.send(call("open", "root", trace="open", start=ago(20)))
        yield started


def in_each_look(page):
    for width in (1240, 390):
        for scheme in ("light", "dark"):
            page.emulate(width, scheme).text()
            yield width, scheme


def violations(page):
    axe = os.environ.get("SPANTALLY_TEST_AXE") or missing("Set SPANTALLY_TEST_AXE to the axe.min.js of npm's axe-core")
    page.script(Path(axe).read_text())
    return {look: found for look in in_each_look(page) if (found := page.driver.execute_async_script(RUN_AXE))}


@pytest.mark.parametrize("view", VIEWS)
def test_it_fits_the_screen_with_its_amounts_in_sight_and_axe_finds_no_violation(browser, site, view):
    page = Page(browser, site.url)
    assert " 1 calls" not in page.open(VIEWS[view])
    for width, scheme in in_each_look(page):
        if folder := os.environ.get("SPANTALLY_TEST_SHOTS"):
            page.emulate(width, scheme, height=min(1800, page.script("return document.documentElement.scrollHeight"))).text()
            browser.save_screenshot(f"{folder}/{view}-{width}-{scheme}.png")
        amounts = "[...document.querySelectorAll('td:is(.name, .labels) + .number, td.wide, .cost, .value')]"
        edges = page.script(f"return {amounts}.map((one) => one.getBoundingClientRect().right)")
        assert page.script("return document.documentElement.scrollWidth") == width > max(edges, default=0)
    assert violations(page) == {}


def test_axe_does_see_a_fault(browser, site):
    page = Page(browser, site.url)
    page.open(VIEWS["nothing"])
    page.script("document.querySelector('.empty').style.color = '#ddd'")
    assert list(violations(page)) == [(1240, "light"), (390, "light")]


def test_a_deep_call_has_room_on_a_phone(browser, site):
    page = Page(browser, site.url).emulate(width=390)
    page.open(VIEWS["deep-run"])
    assert page.until(lambda: page.all(".call dd"))[0].rect["width"] > 250


def test_the_bars_are_drawn_and_all_comes_from_the_service_under_a_strict_policy(browser, site):
    page = Page(browser, site.url)
    page.open()
    colours = """const canvas = document.querySelector("canvas");
        const pixels = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
        return [...new Set(new Uint32Array(pixels.buffer))]"""
    assert {0xFFD1763B, 0xFF3C9AE5} <= set(page.script(colours))
    loaded = page.script("return performance.getEntriesByType('resource').map((entry) => entry.name)")
    assert loaded and all(name.startswith(site.url) for name in loaded)
    policy = site.request("web", "GET", "/").headers["Content-Security-Policy"]
    assert policy.startswith("default-src 'self';") and "unsafe" not in policy


def test_axe_finds_no_violation_with_a_bars_figures_shown_or_in_an_outage(browser, site):
    page = KeyboardPage(browser, site.url)
    page.open()
    page.reach(page.all(".targets a")[-1])
    assert "umbrella 18.59 USD" in page.text(".tip")
    with site.stopped():
        page.shows("unreachable")
        assert violations(page) == {}
