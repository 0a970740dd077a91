import yaml

from support.outside import Books
from support.telemetry import span


def test_following_each_draft_shows_the_next_until_all_is_priced(tmp_path):
    counts = {"gen_ai.provider.name": "anthropic", "gen_ai.usage.input_tokens": 10**6}
    calls = [
        {"gen_ai.response.model": "house-a"},
        {"gen_ai.response.model": "house-b"},
        {"gen_ai.response.model": "claude-sonnet-4-6", "gen_ai.response.service_tier": "priority"},
        {"gen_ai.response.model": "claude-sonnet-4-6", "gen_ai.response.service_tier": "batch"},
    ]
    books = Books(tmp_path, *(span(f"s{number}", None, counts | call, trace=f"t{number}") for number, call in enumerate(calls)))
    prices, followed = {}, 0
    while draft := next((problem["yaml"] for problem in books.json("status")["problems"] if problem["yaml"]), None):
        for section, entries in yaml.safe_load(draft.replace("RATE", "2"))["prices"].items():
            prices.setdefault(section, []).extend(entries)
        books.configure(prices=prices)
        followed += 1
        assert followed <= 3
    books.run("reprice", "--apply")
    assert books.json("report")[0]["cost"] == "11.5"
