from datetime import date
from decimal import Decimal
from pathlib import Path

import pytest
import yaml
from pydantic import TypeAdapter, ValidationError

from spantally.model.route import Claim, Route
from spantally.model.usage import Usage
from spantally.prices import NoExchangeRate, Pricer, PriceSettings, from_nanos, to_nanos
from spantally.problems import Problems
from support.pricing import GPT, SONNET, call, settings

LISTED = 3_500_000
TEN_OFF = "cards: [{name: deal, discount_percent: 10}]"


@pytest.mark.parametrize(
    ("config", "provenance", "expected"),
    [
        ("", "reported", (9, LISTED, "reported", "gateway")),
        ("", "harness", (9, LISTED, "harness", "gateway")),
        (TEN_OFF, "reported", (9, 3_150_000, "reported", "gateway")),
        (TEN_OFF, "harness", (3_150_000, None, "catalog", "deal")),
    ],
)
def test_precedence(config, provenance, expected):
    priced = call(config, claim=Claim(9, "USD", provenance, "gateway"))
    assert (priced.cost, priced.ours, priced.terms.provenance, priced.terms.source) == expected
    assert priced.terms.revision and not priced.terms.estimated


def test_a_claim_stands_alone_without_usage_a_price_or_our_currency():
    claim = Claim(0, "USD", "harness", "pi")
    for priced in call(TEN_OFF, usage=None, claim=claim), call(TEN_OFF, Route("acme", "x"), claim=claim):
        assert (priced.cost, priced.ours, priced.terms.provenance, priced.terms.estimated) == (0, None, "harness", False)
    priced = call("", claim=Claim(5, "EUR", "reported", "gateway"))
    assert (priced.cost, priced.ours, priced.terms.currency, priced.terms.revision) == (5, None, "EUR", "")


def test_a_refusal_is_free_and_a_success_without_usage_is_unpriced():
    config = "estimated: [{reason: subscription, when: {provider: '*'}}]"
    for route in GPT, Route("acme", "x"):
        refused, silent = call(config, route, None, failed=True), call(config, route, None)
        assert (refused.cost, refused.terms.provenance, refused.terms.estimated) == (0, "catalog", False)
        assert (silent.cost, silent.terms.provenance, silent.terms.estimated) == (0, "unpriced", True)
    assert call("", failed=True).cost == LISTED


@pytest.mark.parametrize(("amount", "noted"), [(LISTED, False), (3_560_000, False), (3_600_000, True), (0, True)])
def test_an_emitter_that_disagrees_is_noted(amount, noted):
    problems = Problems()
    call(Pricer(PriceSettings(), problems), claim=Claim(amount, "USD", "harness", "pi"))
    assert [(cause.name, *rest) for cause, *rest in problems.counts] == noted * [("cost_disagrees", "pi", GPT.model)]


def test_cards_are_dated_and_the_most_specific_wins():
    pricer = Pricer(
        settings("""
        cards:
          - {name: big, when: {provider: openai, account: [ORG-1*]}, since: 2026-01-01, until: 2026-12-01, discount_percent: 50}
          - {name: new, when: {provider: openai}, since: 2026-11-01, discount_percent: 20}
          - {name: old, when: {provider: openai}, since: 2026-01-01, discount_percent: 10}
        """),
        Problems(),
    )
    for day, account, source, cost in [
        ("2026-11-01", "org-2", "new", 2_800_000),
        ("2026-10-31T23:59:59", "org-2", "old", 3_150_000),
        ("2026-11-30", "org-17", "big", 1_750_000),
        ("2026-12-01", "org-17", "new", 2_800_000),
        ("2025-12-31", "org-17", "genai-prices", LISTED),
    ]:
        priced = call(pricer, day=day, account=account)
        assert (priced.terms.source, priced.cost) == (source, cost)
    assert call(pricer).terms is call(pricer, account="any").terms


def test_a_card_for_the_requested_model_does_not_price_its_fallback():
    config = "cards: [{name: deal, when: {model: gpt-4o}, discount_percent: 10}]"
    assert call(config).terms.source == "deal"
    assert call(config, Route("openai", "gpt-4o-mini", "gpt-4o")).terms.source == "genai-prices"


def test_what_a_card_leaves_out_keeps_the_lists_proportions():
    config = "cards: [{name: deal, currency: eur, per_million: {input: 2, output: 10, cache_write: 2.1}}]"
    usage = Usage(1000, 100, 500, 300, details={"cache_write_1h_tokens": 100})
    priced = call(config, SONNET, usage)
    assert (priced.cost, priced.terms.currency) == (200 * 2000 + 500 * 200 + 200 * 2100 + 100 * 3360 + 100 * 10_000, "EUR")
    assert call(config, Route("anthropic", "claude-sonnet-4-6", tier="batch"), usage).cost == priced.cost // 2
    assert call(config, Route("google", "gemini-3-pro-preview"), Usage(300_000, 10)).cost == 300_000 * 4000 + 10 * 15_000
    for_batches = "cards: [{name: b, when: {tier: batch}, per_million: {input: 1, output: 2}}]"
    assert call(for_batches, Route("openai", "gpt-4o", tier="batch")).cost == 1_200_000


def test_a_self_hosted_model_has_only_its_cards_rates():
    config = """
    cards:
      - name: gpus
        when: {provider: vllm, model: Llama-70B}
        per_million: {input: 0.1, output: 0.3}
        per_thousand: {requests: 1}
        long_context: {above: 2000, per_million: {input: 0.2, output: 0.6}}
    """
    route = Route("hosted_vllm", "llama-70b")
    priced = call(config, route, Usage(1000, 100, 400))
    assert (priced.cost, priced.terms.provider, priced.terms.model, priced.terms.estimated) == (
        1_130_000,
        "vllm",
        "Llama-70B",
        True,
    )
    assert call(config, route, Usage(3000, 100)).cost == 1_660_000


def test_a_pattern_names_no_model_and_a_discount_prices_nothing_unlisted():
    priced = call("cards: [{name: own, when: {model: 'tuned-*'}, per_million: {input: 1, output: 1}}]", Route("acme", "tuned-7"))
    assert (priced.cost, priced.terms.provider, priced.terms.model) == (1_100_000, None, None)
    assert call(TEN_OFF, Route("acme", "tuned-7")).terms.provenance == "unpriced"


def test_naming_a_gateway_keeps_its_list_prices():
    priced = call("cards: [{name: fee, when: {provider: gate}, discount_percent: -5}]", Route("Gate", "gpt-4o"))
    assert (priced.cost, priced.terms.provider, priced.terms.model) == (3_675_000, "gate", "gpt-4o")


def test_aliases_name_deployments_and_arns():
    config = """
    aliases:
      prod-*: azure/gpt-4o
      prod-small: gpt-4o-mini
      "arn:aws:bedrock:*:application-inference-profile/abc": bedrock/global.anthropic.claude-sonnet-4-6
      "tuned-*": tuned
    """
    arn = "arn:aws:bedrock:eu-west-1:1:application-inference-profile/abc"
    for route, names, cost in [
        (Route("openai", None, "Prod-EU"), ("azure", "gpt-4o"), LISTED),
        (Route("openai", None, "prod-small"), ("openai", "gpt-4o-mini"), 210_000),
        (Route("anthropic", "claude-sonnet-4-6", arn), ("aws", "global.anthropic.claude-sonnet-4-6-v1:0"), 4_500_000),
        (Route("acme", "tuned-7"), (None, "tuned"), 0),
    ]:
        priced = call(config, route)
        assert ((priced.terms.provider, priced.terms.model), priced.cost) == (names, cost)


def test_rules_mark_spend_as_estimated_and_keep_its_price():
    config = """
    estimated:
      - {reason: subscription, when: {service: claude-code, provider: anthropic}}
      - {reason: self-hosted, when: {server: "*.internal"}}
    """
    assert call(config, SONNET, service="claude-code").terms.estimated
    assert call(config, SONNET, claim=Claim(1, "USD", "harness", "x"), service="claude-code").terms.estimated
    assert not call(config, SONNET).terms.estimated and not call(config, service="claude-code").terms.estimated
    for route in Route("openai", "gpt-4o", server="gpu.internal"), Route("openai", "gpt-4o", guessed=True):
        assert (call(config, route).terms.estimated, call(config, route).cost) == (True, LISTED)


def test_editing_a_cards_prices_changes_its_revision():
    ended = "cards: [{name: deal, discount_percent: 10, until: 2030-01-01}]"
    assert call(TEN_OFF).terms.revision == call(ended).terms.revision != call(TEN_OFF.replace("10", "11")).terms.revision


def test_the_explanation_adds_up():
    pricer = Pricer(settings(TEN_OFF), Problems())
    priced = call(pricer, SONNET, Usage(1000, 100, 500, 300, 40, {"cache_write_1h_tokens": 100, "web_searches": 2}))
    lines = pricer.explain(priced)
    assert {line.bucket: (line.quantity, line.rate, line.per) for line in lines} == {
        "fresh_input": (200, Decimal("2.7"), 10**6),
        "cache_read": (500, Decimal("0.27"), 10**6),
        "cache_write": (200, Decimal("3.375"), 10**6),
        "cache_write_1h": (100, Decimal("5.4"), 10**6),
        "output": (100, Decimal("13.5"), 10**6),
        "web_searches": (2, Decimal(9), 1000),
    }
    assert sum(line.amount for line in lines) == priced.cost
    assert sum(line.amount for line in pricer.explain(priced, listed=True)) == pricer.list_cost(priced) == priced.cost / 0.9
    assert pricer.explain(call(pricer, Route("acme", "x"))) == []


def test_exchange_rates_are_dated_and_serve_both_ways():
    prices = settings("""
    exchange_rates:
      - {since: 2026-12-01, base: eur, quote: USD, rate: 1.25}
      - {since: 2026-11-01, base: EUR, quote: USD, rate: 1.1}
    """)
    amount, rate = prices.convert(10**9, "EUR", "USD", date(2026, 11, 30))
    assert (amount, str(rate)) == (1_100_000_000, "1 EUR = 1.1 USD since 2026-11-01")
    assert prices.convert(10**9, "USD", "EUR", date(2026, 12, 1)).amount == 800_000_000
    assert prices.convert(7, "USD", "USD", date(2020, 1, 1)) == (7, None)
    with pytest.raises(NoExchangeRate, match="EUR and USD on 2026-10-31"):
        prices.convert(1, "EUR", "USD", date(2026, 10, 31))


def test_amounts_are_exact():
    assert [str(from_nanos(nanos)) for nanos in (0, 10**10, 2_518_775, -1_500_000_000)] == ["0", "10", "0.002518775", "-1.5"]
    assert to_nanos(0.1) == 10**8


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("cards: [{name: a}]", "either discount_percent"),
        ("cards: [{name: a, discount_percent: 101}]", "at most 100"),
        ("cards: [{name: a, discount_percent: 1, currency: EUR}]", "list prices, which are in USD"),
        ("cards: [{name: a, per_million: {input: 1}}]", "output"),
        ("cards: [{name: a, per_million: {input: -1, output: 1}}]", "rate for input"),
        ("cards: [{name: a, per_million: {input: .nan, output: 1}}]", "finite"),
        ("cards: [{name: a, discount_percent: 1, since: 2026-02-01, until: 2026-02-01}]", "after since"),
        ("cards: [{name: a, discount_percent: 1}, {name: a, discount_percent: 2}]", "two cards"),
        ("cards: [{name: a, discount_percent: 1, when: {model: []}}]", "when.model is empty"),
        ("currency: $", "not a currency"),
        ("aliases: {a: 'gpt-*'}", "one model"),
        ("exchange_rates: [{since: 2026-01-01, base: EUR, quote: USD, rate: 0}]", "above zero"),
    ],
)
def test_mistakes_are_named(config, message):
    with pytest.raises(ValidationError, match=message):
        settings(config)


def test_the_example_config_prices_what_it_says():
    text = (Path(__file__).parents[3] / "config" / "prices.yaml").read_text()
    pricer = Pricer(TypeAdapter(PriceSettings).validate_python(yaml.safe_load(text)["prices"]), Problems())
    assert call(pricer, day="2027-01-01").cost == LISTED * 0.85
    assert call(pricer, Route("vllm", "llama-3.3-70b")).terms.currency == "EUR"
