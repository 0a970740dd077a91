"""Ledgers that can make a page show a wrong or partial number. Each case has a day of its own."""

import os
import signal
import time
from datetime import date, timedelta

import pytest

from support.browser import KeyboardPage, Page
from support.sites import DAY, DOLLAR, TODAY, Site, ago, noon_of, spent
from support.telemetry import at, call, trace_id

CJK = [letter * 250 for letter in "日本語漢字株"]
MARKUP = "<img src=x id=planted>"
LIMITS = [
    {"name": "daily", "per": "tenant", "period": "day", "cost": 1},
    {"name": "early", "per": "tenant", "period": "day", "cost": 1, "values": ["cents", "quiet"], "thresholds": [0.25]},
    {"name": "late", "per": "tenant", "period": "day", "cost": 0.33, "values": ["cents"], "thresholds": [0.95, 1]},
    {"name": "everyone", "period": "day", "tokens": 100 * DOLLAR},
]


def mini(name, dollars, trace):
    return call(name, "r", round(dollars / 0.15 * 10**6), model="gpt-4o-mini", out=0, trace=trace, start=at("2026-03-01T12:00"))


def ledger():
    for number in range(10):
        yield call("big", "r", 2 * DOLLAR, out=0, trace=number, start=at("2026-03-01T11:00"))
        yield mini("tiny", 0.0001 * (number + 1), number)
    yield mini("only", 1.5, "mini")
    yield spent("small", 0.001, at("2026-03-01T12:00"), "small")
    yield call("before", "r", 10 * DOLLAR, out=0, trace="across", start=at("2026-04-30T23:59"))
    yield call("after", "r", DOLLAR, out=0, trace="across", start=at("2026-05-01T00:01"))
    for day in range(7):
        start = noon_of(date(2026, 6, 1 + day))
        yield from (spent(("t", day, size), size / 100, start, f"tenant-{size}") for size in range(1, 61))
    yield from (spent(name, 1 + place, at("2026-07-01T12:00"), name) for place, name in enumerate(CJK))
    yield from (spent("evening", 1, at("2026-08-01T20:00")), spent("morning", 2, at("2026-08-01T08:00")))
    yield spent("markup", 1, at("2026-09-01T12:00"), MARKUP, model=MARKUP, scope=MARKUP)
    yield from (spent(("over", size), 1 + size / 10, ago(5), f"over-{size}") for size in range(19))
    yield spent("cents", 0.29, ago(5), "cents")
    yield spent("future", 500, ago(-35 * DAY), "future")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    time.sleep(max(0, 150 - (time.time() + 120) % DAY))  # away from midnight
    with Site(tmp_path_factory.mktemp("site"), budgets={"limits": LIMITS}) as started:
        started.add(*ledger())
        yield started


@pytest.fixture(params=[Page, KeyboardPage], ids=["mouse", "keyboard"])
def page(request, browser, site):
    return request.param(browser, site.url)


def listed(page, title="Costliest runs"):
    return [(row[0][:8], row[1]) for row in page.rows(title)]


def test_the_costliest_runs_are_those_of_the_filter_and_the_period(page):
    page.open("?range=2026-03&by=model")
    page.follow("gpt-4o-mini", "By model")
    assert listed(page)[0] == (trace_id("mini")[:8], "1.50 USD")
    page.open("?range=2026-03")
    page.follow("small", "By tenant")
    assert listed(page) == [(trace_id("small")[:8], "0.001 USD")]
    page.open("?range=2026-05")
    assert page.figure("Cost") == "1.00 USD"
    page.follow("More")
    assert listed(page) == listed(page, "Still running") == [(trace_id("across")[:8], "1.00 USD")]
    assert "Every run of this period has ended" in page.open("?view=runs&range=2026-08")


def test_the_chart_has_the_largest_of_many_tenants_and_the_table_says_what_it_leaves_out(page):
    page.open("?range=2026-06-01..2026-06-07")
    page.choose("Then by", "day")
    assert page.text(".legend") == "tenant-60 tenant-59 tenant-58 tenant-57 tenant-56 all others"
    assert "These are the 25 costliest" in page.text() and page.text("tfoot") == "The rest 113.43 USD 395 Total 128.10 USD 420"
    page.follow("Show more")
    assert len(page.rows("By tenant and day")) == 250 and page.focused().get_attribute("aria-label") == "By tenant and day"
    page.follow("all others")
    assert page.figure("Cost") == "107.80 USD" and page.text(".legend").startswith("tenant-55")


def test_a_budget_says_how_many_are_over_it(page):
    page.open("?view=budgets")
    assert all(text in page.card("daily").text for text in ("19 at or over the limit", "9 more are at or over the limit"))
    page.follow("Show more", "daily")
    assert [row[2] for row in page.rows("daily")[-3:]] == ["110%", "100%", "29%"]
    page.follow("cents", "daily")
    page.back()
    assert page.focused().text == "cents" and len(page.rows("daily")) == 20


def test_a_budgets_colours_follow_its_thresholds(browser, site):
    page = Page(browser, site.url).emulate(scheme="dark")
    page.open("?view=budgets")
    tones = {name: page.card(name).find_element("css selector", ".meter").get_attribute("class") for name in ("early", "late")}
    assert (tones, page.rows("late")[0][2]) == ({"early": "meter warn", "late": "meter "}, "87%")
    assert page.rows("everyone") == [["all", "14,556,000 tokens", "36%"]]
    tracks = page.card("early").find_elements("css selector", ".meter")
    filled = [track.find_element("css selector", "span").rect["width"] / track.rect["width"] for track in tracks]
    assert filled == pytest.approx([0.29, 0], abs=0.01)
    assert tracks[1].value_of_css_property("background-color") == "rgba(38, 45, 56, 1)"


def test_the_last_hours_and_days_leave_out_a_call_that_is_dated_next_month(page):
    page.open()
    for period in ("Last 24 hours", "Last 30 days"):
        assert "future" not in page.choose("Period", period) and page.figure("Cost") == "36.39 USD"
        page.open()
    assert "future" in page.open(f"?range={TODAY}..{TODAY + timedelta(days=40)}")


def test_a_link_gives_the_same_number_in_berlin_and_in_tokyo(browser, site):
    page = Page(browser, site.url)
    assert "(Europe/Berlin)" in page.emulate(zone="Europe/Berlin").open("?range=2026-08-01")
    assert page.figure("Cost") == "3.00 USD"
    page.emulate(zone="Asia/Tokyo").driver.refresh()
    assert page.figure("Cost") == "3.00 USD"
    page.choose("Time zone", "Asia/Tokyo")
    assert page.figure("Cost") == "2.00 USD" and page.rows("Costliest runs")[0][3] == "Aug 1, 2026, 17:00:01"


def test_long_chinese_names_break_nothing(page):
    page.emulate(width=390).open("?range=2026-07&by=tenant,model")
    assert page.figure("Cost") == "21.00 USD" and page.script("return document.documentElement.scrollWidth") == 390
    assert all(cell.rect["x"] + cell.rect["width"] < 390 for cell in page.all("td.name + td.number"))
    page.follow("all others")
    page.driver.refresh()
    assert page.figure("Cost") == "1.00 USD" and page.script("return document.documentElement.scrollWidth") == 390


def test_names_stay_text(browser, site):
    page = Page(browser, site.url)
    views = ("range=2026-09", "view=status", f"run={trace_id('markup')}&call=costliest", "view=statements&month=2026-09")
    for query in (*views, f"by={MARKUP}", f"view=search&q={MARKUP}", f"range={MARKUP}", f"tz={MARKUP}"):
        page.open(f"?{query}")
        page.shows(MARKUP)
        assert page.all("#planted") == []


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("range=2026-13-01", "is not a range"),
        ("range=2026-05-02..2026-05-01", "is before its first"),
        ("tz=Mars/Base", "is not a time zone"),
        ("view=status&tz=Mars/Base", "Mars/Base"),
        ("by=tennant", "Did you mean tenant?"),
        ("view=constructor", "does not have"),
        ("run=feedbeef", "No run is named"),
        ("view=statements&month=soon", "is not a month"),
        ("view=why&range=all", "Nothing comes before"),
        ("range=2025-01", "No calls match"),
        ("where=tenant=over-l", "Did you mean"),
    ],
)
def test_a_mistaken_link_says_what_is_wrong(browser, site, query, message):
    page = Page(browser, site.url)
    page.open(f"?{query}")
    assert "`" not in page.shows(message, 3)


def test_it_refreshes_by_itself_with_the_focus_in_a_field_and_says_when_it_is_paused(browser, site):
    page = KeyboardPage(browser, site.url)
    page.open("?range=2026-10")
    page.type("Value", "typed")
    site.add(spent("first", 1, at("2026-10-01T12:00")))
    page.shows("Cost 1.00 USD", 60)
    assert page.focused().get_attribute("value") == "typed" and "Live" in page.text("header")
    page.follow("Pause")
    assert " old Resume" in page.text("header")
    site.add(spent("second", 1, at("2026-10-01T13:00")))
    page.follow("Refresh")
    page.shows("Cost 2.00 USD")


def test_a_service_that_hangs_is_unreachable_and_a_view_that_was_opened_meanwhile_recovers(browser, site):
    page = Page(browser, site.url)
    page.open("?range=2026-03&view=runs")
    os.kill(site.process.pid, signal.SIGSTOP)
    try:
        page.named(trace_id("mini")[:8]).click()
        page.until(lambda: "The service is unreachable" in page.find("main").text)
    finally:
        os.kill(site.process.pid, signal.SIGCONT)
    page.until(lambda: "unreachable" not in page.shows("Cost 1.50 USD"))
