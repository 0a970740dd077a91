from pathlib import Path

import msgspec
import pytest
import yaml
from msgspec.structs import replace

from spantally.model.route import Claim, Route, Terms
from spantally.model.usage import Usage
from spantally.prices import Pricer, PriceSettings
from spantally.problems import Problems
from support.pricing import GPT, SONNET, call, settings, small_list

LONG = Usage(300_000, 900, 5000, 700, 40, {"cache_write_1h_tokens": 100, "web_searches": 2})
NEXT = Route("openai", "next-2027", "next")
MORE = Usage(2000, 200)


def restored(text):
    return Pricer(PriceSettings.from_json(text), Problems())


@pytest.mark.parametrize(
    "config",
    ["", "cards: [{name: a, discount_percent: 12.5}]", "cards: [{name: a, currency: EUR, per_million: {input: 1, output: 7}}]"],
)
@pytest.mark.parametrize("route", [GPT, SONNET, Route("anthropic", "claude-sonnet-4-5", tier="batch"), Route("openai", "o3")])
def test_a_call_is_explained_alike_under_any_later_prices(tmp_path, config, route):
    then = Pricer(settings(config), Problems())
    (tmp_path / "list.json").write_text(small_list(other=1))
    now = Pricer(PriceSettings(list_file=tmp_path / "list.json"), Problems())
    for usage in LONG, Usage(1000, 100, 300):
        priced = call(then, route, usage)
        without_rates = priced.copy()
        without_rates.terms = replace(priced.terms, rates="")
        assert now.explain(priced) == then.explain(without_rates)
        assert sum(line.amount for line in now.explain(priced)) == priced.cost
        assert now.list_cost(priced) == then.list_cost(without_rates) == call("", route, usage).cost


def test_the_text_stays_readable():
    text = "EUR input_tokens=1/3 output_tokens=2 >500 input_tokens=1 output_tokens=4|USD input_tokens=2.5 requests=1"
    priced = call("", usage=Usage(300, 100))
    priced.terms = replace(priced.terms, rates=text)
    pricer = Pricer(PriceSettings(), Problems())
    assert [(line.amount, line.currency) for line in pricer.explain(priced)] == [(100_000, "EUR"), (200_000, "EUR")]
    assert pricer.list_cost(priced) == 750_000 + 1_000_000


def test_there_are_rates_only_where_we_have_a_figure():
    assert call("", claim=Claim(9, "USD", "reported", "gateway")).terms.rates == call("").terms.rates != ""
    assert call("", claim=Claim(9, "EUR", "reported", "gateway")).terms.rates == ""
    assert call("", Route("acme", "x")).terms.rates == ""
    assert msgspec.json.decode('[[], null, null, "USD", "unpriced", "", "", true]', type=Terms).rates == ""


@pytest.mark.parametrize("later", [small_list(next=50), small_list(other=1), "{", None])
@pytest.mark.parametrize(
    "cards",
    [
        "[]",
        "[{name: a, when: {model: next}, discount_percent: 10}]",
        "[{name: a, per_million: {input: 1, output: 2}}]",
    ],
)
def test_late_counts_keep_the_rates_when_the_list_changes_or_vanishes(tmp_path, cards, later):
    path = tmp_path / "list.json"
    path.write_text(small_list(next=2))
    first = Pricer(settings(f"{{list_file: {path}, cards: {cards}}}"), Problems())
    route = Route("openai", "next")
    stored, expected = call(first, route), call(first, route, MORE)
    path.unlink() if later is None else path.write_text(later)

    late = call(restored(first.settings.to_json()), route, MORE, kept=stored.terms)
    assert (late.cost, late.terms) == (expected.cost, expected.terms)


def test_kept_rates_follow_another_spelling_but_not_another_model_or_card(tmp_path):
    path = tmp_path / "list.json"
    path.write_text(small_list(next=2, other=3))
    config = settings(
        f"{{list_file: {path}, cards: [{{name: a, when: {{tenant: acme}}, per_million: {{input: 1, output: 1}}}}]}}"
    )
    kept = call(Pricer(config, Problems()), Route("openai", None, "next")).terms
    path.write_text(small_list(next=20, other=30))
    pricer = restored(config.to_json())

    spelled = call(pricer, NEXT, kept=kept)
    assert (spelled.cost, spelled.terms.route) == (2_800_000, NEXT)
    assert call(pricer, Route("openai", "other", "next"), kept=kept).cost == 42_000_000
    assert call(pricer, NEXT, kept=kept, tenant="acme").cost == 1_100_000


def test_under_one_list_a_late_time_picks_the_price_as_it_would_have_at_first():
    route = Route("openai", "o3")
    kept = call("", route, day="2025-06-01").terms
    assert call("", route, day="2025-06-20", kept=kept).row() == call("", route, day="2025-06-20").row()


def test_settings_survive_json():
    example = yaml.safe_load((Path(__file__).parents[3] / "config" / "prices.yaml").read_text())["prices"]
    for given in settings(""), settings(yaml.safe_dump(example)), settings("list_file: /absent.json"):
        again = PriceSettings.from_json(given.to_json())
        assert again == given and again.to_json() == given.to_json()
    one, other = (
        settings(f"cards: [{{name: a, when: {{{when}}}, discount_percent: 1}}]") for when in ("a: x, b: y", "b: y, a: x")
    )
    assert one.to_json() == other.to_json()
    ordered = settings("aliases: {z*: gpt-4o, '*': o3}")
    assert call(restored(ordered.to_json()), Route("openai", "zed")).terms.model == "gpt-4o"
