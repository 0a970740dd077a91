"""OpenAI's and Anthropic's reports: their pages, their units, and what they bill beside tokens."""

import pytest

from support.bills import causes, lines, spent
from support.outside import Books
from support.telemetry import NOON, at, call

DAY, HOURS_12 = NOON - 12 * 3600, 12 * 3600
SONNET = "claude-sonnet-4-5-20250929"


@pytest.fixture(scope="module")
def books(tmp_path_factory):
    searches = {"gen_ai.usage.cost": 0.35}  # 100,000 tokens and five searches
    return Books(
        tmp_path_factory.mktemp("books"),
        *(spent(f"2026-12-{time}", 10**6) for time in ("15T10:00", "15T15:00", "16T10:00", "17T10:00")),  # $2.50 each
        call("a", None, 10**5, searches, out=0, model=SONNET, provider="anthropic", start=at("2026-12-15T10:00")),
        spent("2026-12-16T10:00", 10**5, model=SONNET, provider="anthropic"),
        spent("2026-12-20T10:00", 10**6, model="prod-chat"),
    )


def page(day, *results, has_more=False, length=86400):
    start = DAY + round((day - 15) * 86400)
    return {"data": [{"start_time": start, "end_time": start + length, "results": list(results)}], "has_more": has_more}


def cost(dollars, line_item="gpt-4o-2024-08-06, input", **more):
    return {"amount": {"value": dollars, "currency": "usd"}, "line_item": line_item, **more}


def used(tokens):
    return {"input_tokens": tokens, "output_tokens": 0, "num_model_requests": 1, "model": "gpt-4o-2024-08-06"}


PAGES = [page(15, cost(5), has_more=True), page(16, cost(2.5), has_more=True), page(17, cost(2.5))]


def test_a_bill_for_part_of_the_month_fails_if_we_have_calls_in_the_rest(reconciled):
    result = reconciled(page(15, cost(5)), month="2026-12", status=1)
    assert lines(result, "day", "cost", "cause")[0] == ("2026-12-16..2026-12-17", "5", "days that the bill lacks")
    assert "nothing for 2026-12-16 to 2026-12-31" in result["notes"][0]
    assert causes(reconciled(page(15, cost(5)))) == ["agrees"]


def test_pages_must_be_complete(reconciled):
    for whole in (PAGES, PAGES[::-1], [PAGES], [*PAGES, PAGES[1] | {"next_page": "again"}]):
        result = reconciled(*whole, month="2026-12")
        assert causes(result) == ["agrees"] * 3 and not any("has_more" in note for note in result["notes"])
    assert causes(reconciled(*PAGES[:2], page(17, cost(2.5), has_more=True), page(18))) == ["agrees"] * 3
    assert "from 2026-12-16T00:00:00.000Z on" in reconciled(PAGES[0], status=1)["notes"][0]
    assert "has more pages" in reconciled(PAGES[0], PAGES[2], status=1)["notes"][0]
    assert "has more pages" in reconciled(PAGES[0], page(16, used(10**6)), status=1)["notes"][0]


def test_a_page_that_ends_at_midday(reconciled):
    morning, afternoon = (page(day, used(10**6), length=HOURS_12) for day in (15, 15.5))
    for pages, tokens in (([morning], 10**6), ([afternoon], 10**6), ([morning | {"has_more": True}, afternoon], 2 * 10**6)):
        assert lines(reconciled(*pages), "billed_tokens", "cause") == [(tokens, "agrees")]
    assert lines(reconciled(morning, page(15, cost(5))), "billed_tokens", "cause") == [(None, "agrees")]


@pytest.mark.parametrize(
    ("units", "tokens"),
    [
        ([(10**6, "tokens"), (1000, "1000_tokens")], 2 * 10**6),
        ([(10**6, "tokens"), (60, "duration_seconds")], None),
        ([(10**6, "tokens"), (1000, None)], None),
    ],
)
def test_openais_units(reconciled, units, tokens):
    bill = page(15, *(cost(2.5, quantity=quantity, quantity_unit=unit) for quantity, unit in units))
    assert lines(reconciled(bill), "billed_tokens", "cause") == [(tokens, "agrees")]


def test_costs_by_no_model_beside_usage_by_model(reconciled):
    assert lines(reconciled(page(15, cost(5, None)), page(15, used(2 * 10**6))), "model", "billed_tokens") == [
        ("(all)", 2 * 10**6)
    ]


def test_credits_tax_and_capacity_have_their_own_causes(reconciled):
    others = [cost(-1, "Promotional credit"), cost(0.8, "Sales tax"), cost(90, "Scale Tier | gpt-4o, input"), cost(-2, None)]
    expected = [("5", "agrees"), ("-3", "credit"), ("90", "fixed cost"), ("0.8", "tax")]
    assert lines(reconciled(page(15, cost(5), *others)), "billed_cost", "cause") == expected
    plain = "date,model,amount\n2026-12-15,gpt-4o,5\n2026-12-31,Credits,-3\n,Seats,90\n,VAT,0.8"
    assert lines(reconciled(plain, where=["provider=openai"]), "billed_cost", "cause") == expected


def test_an_equal_amount_does_not_make_a_strange_model_ours(reconciled):
    result = reconciled("date,model,amount\n2026-12-15,house,5", where=["provider=openai"], status=1)
    assert causes(result) == ["not on the bill", "calls never seen"]


def test_a_deployment_without_a_price_is_named(reconciled):
    assert causes(reconciled(page(20, cost(2.5)), page(20, used(10**6)), status=1)) == ["unpriced model"]


def anthropic(day, cents, search_cents):
    results = [
        {"amount": cents, "model": SONNET, "cost_type": "tokens", "token_type": "uncached_input_tokens", "currency": "USD"},
        {"amount": search_cents, "model": None, "cost_type": "web_search", "token_type": None, "description": "Web Search Usage"},
    ]
    return {
        "data": [{"starting_at": f"2026-12-{day}T00:00:00Z", "ending_at": f"2026-12-{day + 1}T00:00:00Z", "results": results}]
    }


def test_anthropics_web_searches_are_billed_under_no_model(reconciled):
    assert lines(reconciled(anthropic(15, "30", "5")), "cost", "cause") == [("0.3", "agrees"), ("0.05", "agrees")]
    assert causes(reconciled(anthropic(16, "30", "5"))) == ["agrees", "charge without tokens"]
    assert "stale price" in causes(reconciled(anthropic(15, "20", "5"), status=1))[0]


@pytest.mark.parametrize(("replaces_calls", "status"), [("true", 0), ("false", 1)])
def test_calls_that_a_fixed_cost_pays_for_are_set_aside(reconciled, books, tmp_path, replaces_calls, status):
    entry = f"name: scale, per_month: 90, when: {{service: shop}}, since: 2026-12-16, replaces_calls: {replaces_calls}"
    (config := tmp_path / "config.yaml").write_text(f"data_dir: {books.folder / 'data'}\nfixed_costs: [{{{entry}}}]")
    result = reconciled(page(15, cost(5)), page(16, cost(90, "Scale Tier")), month="2026-12", config=config, status=status)
    assert ("Calls that the fixed cost `scale` pays for, set aside: 1." in result["notes"]) == (status == 0)
