"""From each number to its cause, with the mouse and with the keyboard alone, also over TLS and on a fleet's ledger."""

import codecs
import csv
import os
import re
from datetime import timedelta
from decimal import Decimal
from itertools import product
from uuid import uuid4

import pytest

from support.browser import KeyboardPage, Page
from support.sites import CLOSED_MONTH, DOLLAR, LAST_MONTH, TODAY, ago, company, spent
from support.telemetry import call, span, trace_id

BIG = trace_id("big")
HANDS = {"mouse": Page, "keyboard": KeyboardPage}


def pytest_generate_tests(metafunc):
    """Every path is followed with both hands, over TLS and in a fleet. All six pairings take some minutes."""
    pairs = [("tls", "mouse"), ("fleet", "keyboard")]
    if os.environ.get("SPANTALLY_TEST_EVERY_SITE"):
        pairs = list(product(("plain", "tls", "fleet"), HANDS))
    metafunc.parametrize(("site", "hand"), pairs, indirect=["site"], scope="module")


@pytest.fixture(scope="module")
def site(request, tmp_path_factory):
    with company(tmp_path_factory.mktemp(request.param), request.param) as started:
        yield started


@pytest.fixture
def page(hand, browser, site):
    return HANDS[hand](browser, site.url)


@pytest.fixture
def download(page, tmp_path):
    page.driver.execute_cdp_cmd("Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(tmp_path)})

    def follow(name):
        before = set(tmp_path.glob("*.csv"))
        page.follow(name)
        (file,) = page.until(lambda: set(tmp_path.glob("*.csv")) - before)
        return file

    return follow


def day_name(day):
    return f"{day:%b} {day.day}, {day.year}"


def number(text):
    return Decimal(re.search(r"[\d,.]+", text)[0].replace(",", ""))


def test_a_bar_leads_to_its_day_and_then_its_hour(page):
    page.open()
    for unit, start in (("day", day_name(TODAY - timedelta(days=2))), ("hour", f"{day_name(TODAY - timedelta(days=2))}, 09:00")):
        bar = page.named(start, within=page.card(f"Cost by {unit}"))
        amount = bar.get_attribute("aria-label").rpartition(": ")[2]
        page.follow(bar)
        assert page.figure("Cost") == amount and number(amount) > 0
    assert len(page.rows("Costliest runs")) == 1


def test_a_legend_entry_leads_to_its_filter_and_a_row_to_the_next_level(page):
    page.open()
    cost = next(row[1] for row in page.rows("By tenant") if row[0] == "globex")
    page.follow("globex", "Cost by day")
    assert (page.state("where"), page.figure("Cost")) == (["tenant=globex"], cost)
    _, cost, _, calls, *_ = page.rows("By agent")[0]
    page.follow("coder", "By agent")
    assert [row[:2] for row in page.rows("By model")] == [["gpt-4o", cost]]
    page.follow(calls, "By model")
    assert {(row[4], row[5]) for row in page.rows("Costliest runs")} == {("globex", "coder")}
    page.follow("Remove the filter agent=coder")
    assert page.state("where") == ["tenant=globex", "model=gpt-4o"]


def test_the_figures_lead_to_failed_and_unpriced_calls(page):
    page.open()
    page.follow("1 unpriced")
    assert [row[0] for row in page.rows("By model")] == ["house-model"]
    page.back()
    page.follow("1 failed")
    assert [row[0] for row in page.rows("Costliest runs")] == [f"{trace_id('failed')[:8]}…"]


def test_any_dates_a_time_zone_a_filter_and_a_grouping_travel_with_the_link(page):
    first, last = TODAY - timedelta(days=12), TODAY - timedelta(days=10)
    page.open()
    page.choose("Period", "Choose dates")
    page.type_day("First day", first)
    page.type_day("Last day", last)
    page.follow("Apply")
    page.choose("Time zone", "Asia/Tokyo")
    page.choose("Filter on", "agent")
    page.type("Value", "CODER")
    assert "was taken as coder" in page.follow(page.named("Filter", "button"))
    page.choose("Group by", "user")
    text = page.text()
    assert (page.state("range"), page.figure("Calls"), len(page.all(".targets a"))) == ([f"{first}..{last}"], "72", 72)
    assert "(Asia/Tokyo)" in text and "By user" in text
    page.emulate(zone="America/Los_Angeles").driver.refresh()
    assert page.text() == text


def test_a_run_shows_its_date_and_leads_to_its_costliest_call_and_back(page):
    page.open()
    link = page.named(BIG[:8])
    assert re.fullmatch(r"\w{3} \d+, \d{4}, \d\d:\d\d:\d\d", page.rows("Costliest runs")[0][3])
    page.script("arguments[0].scrollIntoView({block: 'center'})", link)
    place = page.script("addEventListener('click', () => { window.left = scrollY }, {capture: true, once: true}); return scrollY")
    page.follow(link)
    assert place > 300 and page.script("return scrollY") == 0 and page.focused().text == f"Run {BIG[:8]}…"
    page.follow(page.figure("Costliest call"))
    text = page.shows("4,800,001 fresh_input × 2.5")  # noqa: RUF001
    assert "costliest" in page.focused().text and "18.00 USD" in page.focused().text
    assert text.count("genai-prices") == 1 and "`" not in text
    page.follow("Show repeats")
    page.follow("Sess-ABCDEF", "Spans and calls")
    page.back()
    assert len(page.all("details")) == 32 and page.until(lambda: page.focused().text == "Sess-ABCDEF")
    page.back()
    page.follow("← Back")
    assert page.script("return scrollY") == page.script("return left") and page.focused().text == f"{BIG[:8]}…"


def test_a_budget_leads_to_the_tenants_runs_and_sessions_that_crossed_it(page):
    page.open()
    page.follow("Budgets")
    amount = next(row[1] for row in page.rows("monthly") if row[0] == "umbrella")
    page.follow("umbrella", "monthly")
    assert page.figure("Cost") == amount
    page.back()
    assert "1 at or over the limit" in page.card("runaway").text
    assert BIG in page.follow(BIG[:8], "runaway")
    page.back()
    page.follow("Sess-ABCDEF", "chat")
    assert page.figure("Cost") == amount and page.rows("Costliest runs")[0][0] == f"{BIG[:8]}…"


def test_one_box_finds_any_id_over_all_time(page):
    page.open("?range=24h&where=tenant=acme")
    for text in (f"  {BIG.upper()} ", f"{BIG[:8]}…", "job-17"):
        page.search(text)
        assert BIG in page.shows("Costliest call")
        page.back()
    page.search(trace_id("closed 1")[:8])
    assert day_name(CLOSED_MONTH) in page.shows("Costliest call")
    for text, match in (("sess-abc", "session Sess-ABCDEF"), (" ANN@example.com", "user Ann@example.com")):
        assert match in page.search(text) and [row[0] for row in page.rows("Their runs")] == [f"{BIG[:8]}…"]
    page.follow("user Ann")
    assert page.figure("Cost") == "18.59 USD"
    assert "No trace, run, session or user has this id" in page.search("nobody")


def test_a_change_leads_to_why_and_a_cause_to_its_calls(page):
    page.open()
    assert re.search(r"▲ \+\d+% from [\d.]+ USD", page.follow("Show the change"))
    assert {row[0]: row[1].split()[-1] for row in page.rows("By tenant")}["umbrella"] == "new"
    assert re.search(r"Cache hit ratio 50.0% (no change|. .[\d.]+ pp)", page.text())
    page.follow("Why?")
    assert "Larger calls" in page.card("tenant globex agent coder").text
    before = page.figure("The period before")
    page.follow(before)
    assert page.figure("Cost") == before
    page.back()
    page.follow("tenant globex agent coder")
    assert page.state("where") == ["tenant=globex", "agent=coder"] and "▲" in page.rows("By model")[0][1]


def test_a_saving_leads_to_its_example_run(page):
    page.open()
    assert "Stop a loop" in page.follow("Savings")
    assert page.rows("Repeated calls")[0][1:3] == ["1.33 USD", "7"]
    assert "7 more calls like this cost 1.33 USD, all with the same counts" in page.follow(trace_id("loop")[:8])


def test_unit_costs_lead_to_the_units(page):
    page.open()
    page.follow("Unit costs")
    page.choose("Cost per", "session")
    rows = {row[0]: row[1:] for row in page.rows("Cost per session, by tenant")}
    assert rows["umbrella"] == ["18.59 USD", "18.59 USD", "18.59 USD", "1", "18.59 USD"]
    page.follow("1", "Cost per session")
    assert [row[0] for row in page.rows("By session")] == ["Sess-ABCDEF"]


def test_the_forecast_leads_to_the_month_so_far(page):
    page.open()
    assert "between" in page.follow("Forecast")
    assert number(page.figure("Forecast")) >= number(page.figure("So far"))
    so_far = next(row[-1] for row in page.rows("By tenant") if row[0] == "umbrella")
    page.follow("umbrella")
    assert (page.state("range"), page.figure("Cost")) == (["this"], so_far)


def test_a_statement_has_its_adjustments_and_downloads(page, download):
    page.open()
    page.follow("Statements")
    assert "This is a draft" in page.choose("Month", f"{LAST_MONTH:%B %Y}")
    assert page.rows("Adjustments") == [["acme", "1.25 USD", f"{CLOSED_MONTH:%B %Y}", "late records"]]
    assert "from 10.00 USD" in page.follow("Show the change")
    page.follow("Show the change")
    assert "Closed on" in page.follow(f"{CLOSED_MONTH:%B %Y}", "Adjustments") and page.figure("Total") == "10.00 USD"
    file = download("Download CSV")
    assert file.name == f"statement-{CLOSED_MONTH:%Y-%m}-by-tenant.csv" and file.read_bytes().startswith(codecs.BOM_UTF8)
    rows = csv.DictReader(file.read_text("utf-8-sig").splitlines())
    assert {row["tenant"]: row["amount"] for row in rows} == {"acme": "7.50", "Müller & Söhne": "2.50"}
    assert "BilledCost" in download("Download FOCUS").read_text()
    assert "is closed, and has moved since" in page.follow("Müller & Söhne") and page.figure("Cost") == "2.50 USD"


def test_the_csv_is_named_for_its_contents(page, download):
    page.open("?where=tenant=globex&tz=Etc/UTC")
    file = download("Download CSV")
    assert file.name == f"spend-by-agent-{TODAY - timedelta(days=6)}-to-{TODAY}-Etc-UTC-tenant-globex.csv"
    assert file.read_bytes().startswith(codecs.BOM_UTF8 + b"agent,calls")


def test_status_leads_with_the_most_money(page, site):
    page.url = site.receiver.url  # problems are each instance's own
    page.open()
    page.follow("Status")
    text = page.shows("Unpriced model")
    assert re.search(r"\(UTC\) Unknown dialect about 9.00 USD", text) and "`" not in text and "1 times" not in text
    page.follow("Spend by emitter")
    assert page.rows("By emitter")[0][0] == "sdk"


def test_a_running_run_updates_across_a_refresh_and_an_outage(page, site):
    name = uuid4().hex

    def add_call(turn):
        site.receiver.send(call(turn, "root", DOLLAR // 100, {"tenant.id": "live"}, out=0, trace=name, start=ago(10 - turn)))
        page.until(lambda: f'"calls":{turn},' in site.get(f"/api/v1/runs/{trace_id(name)}")[1])

    add_call(1)
    page.open("?view=runs")
    assert "still running" in page.follow(trace_id(name)[:8], "Still running")
    page.follow(page.find("summary"))
    page.type("Search for", "half typ")
    add_call(2)
    page.refresh()
    page.shows("Cost 0.02 USD")
    with site.stopped():
        outage = r"The service is unreachable\. These figures are \d+ seconds? old\. We will retry"
        assert re.search(outage, page.shows("unreachable")) and page.figure("Cost") == "0.02 USD"
    site.receiver.send(span("root", trace=name, start=ago(20)))
    page.until(lambda: "unreachable" not in page.text())
    add_call(3)
    page.refresh()
    assert "still running" not in page.shows("Cost 0.03 USD")
    page.press("ed")
    assert page.focused().get_attribute("value") == "half typed" and len(page.all("details[open]")) == 1


def test_a_refresh_keeps_the_focus_and_the_scroll_while_rows_change_places(page, site):
    low, high, group = (uuid4().hex for _ in range(3))
    labels = {"gen_ai.agent.name": group}
    site.receiver.add(spent(low, 0.01, ago(30), low, labels), spent(high, 0.02, ago(30), high, labels))
    page.emulate(width=390).open(f"?where=agent={group}")
    page.type("Value", "unsent")
    page.reach(page.named(low, within=page.card("By tenant")))
    table = page.card("By tenant").find_element("css selector", ".scroll")
    place = page.script("arguments[0].scrollLeft = 120; return scrollY", table)
    site.receiver.add(spent(group, 0.05, ago(20), low, labels))
    page.refresh()
    page.until(lambda: page.rows("By tenant")[0][0] == low)
    assert page.script("return [arguments[0].scrollLeft, scrollY]", table) == [120, place]
    assert page.focused().text == low and page.named("Value").get_attribute("value") == "unsent"
