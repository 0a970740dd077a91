"""OpenRouter's activity and LiteLLM's spend logs, and the requests in them that we never saw."""

import json

import pytest

from spantally.prices import Pricer, PriceSettings
from spantally.problems import Problems
from spantally_collector.bills import read_bills
from spantally_collector.bills.unseen import unseen_requests
from spantally_collector.config.bills import Bills
from spantally_collector.config.load import load_config
from spantally_collector.query.periods import Period
from spantally_collector.reports import open_source
from support.bills import as_csv, causes, lines, spent
from support.outside import Books

CLAUDE = {"model": "anthropic/claude-sonnet-4.6", "provider": "openrouter"}


@pytest.fixture(scope="module")
def books(tmp_path_factory):
    return Books(
        tmp_path_factory.mktemp("books"),
        spent("2026-12-15T10:00", 10**5, 10**4, **CLAUDE),  # $0.45
        spent("2026-12-16T10:00", 10**5, 0, **CLAUDE),  # $0.30
        spent("2026-12-15T11:00", 10**6),  # $2.50
    )


def activity(day, usage, completion=0, **more):
    return {
        "date": f"2026-12-{day} 00:00:00", "model_permaslug": "anthropic/claude-4.6-sonnet-20260217", "provider_name": "Google",
        "usage": usage, "byok_usage_inference": 0, "prompt_tokens": 10**5, "completion_tokens": completion,
        "reasoning_tokens": completion // 2, "cached_tokens": 2 * 10**5,
    } | more  # fmt: skip


def test_downloads_of_activity_that_overlap_count_once(reconciled):
    first, second = activity(15, 0.45, 10**4), activity(16, 0.3)
    result = reconciled({"data": [first]}, {"data": [first, second]}, month="2026-12")
    assert lines(result, "model", "billed_tokens", "cause") == [
        (CLAUDE["model"], count, "agrees") for count in (110_000, 100_000)
    ]


def test_calls_on_your_own_key_are_not_on_openrouters_bill(reconciled):
    own_key = activity(15, 0.125, model_permaslug="openai/gpt-4o", byok_usage_inference=2.5)
    result = reconciled({"data": [activity(15, 0.45, 10**4), own_key]})
    assert sorted(causes(result)) == ["agrees", "charge without tokens", "paid with your own key"]
    assert result["totals"][0]["billed_cost"] == "0.575"


def logged(request_id, spend, tokens, **more):
    return {
        "request_id": request_id, "call_type": "acompletion", "spend": spend, "prompt_tokens": tokens, "completion_tokens": 0,
        "startTime": "2026-12-15T11:00:00.123000Z", "model": "gpt-4o-2024-08-06", "model_group": "chat",
        "custom_llm_provider": "openai", "cache_hit": "None", "metadata": {"usage_object": {"prompt_tokens": 1}},
        "messages": [{"content": 'two\nlines, "quoted"'}],
    } | more  # fmt: skip


LOGS = [logged("chatcmpl-1", 2.5, 10**6), logged("chatcmpl-1_cache_hit1796.5", 0, 10**6, cache_hit="True")]


def page(number, rows, pages=2):
    return {"data": rows, "total": 2, "page": number, "page_size": 1, "total_pages": pages}


@pytest.mark.parametrize("files", [[LOGS], [as_csv(LOGS)], [page(2, LOGS), page(1, LOGS[:1])]], ids=["list", "csv", "pages"])
def test_litellms_logs(reconciled, files):
    assert lines(reconciled(*files), "model", "billed_cost", "billed_tokens", "cause") == [("gpt-4o", "2.5", 10**6, "agrees")]


def test_logs_that_are_not_whole_fail(reconciled):
    assert "these are missing: 2." in reconciled(page(1, LOGS, pages=3), page(3, LOGS, pages=3), status=1)["notes"][1]
    newest = [logged(f"id-{number}", 0.00025, 100) for number in range(10_000)]
    assert "exactly 10,000 rows" in reconciled(newest, status=1)["notes"][0]


class WithIds:
    def __init__(self, source, ids):
        self._source, self._ids = source, ids

    def calls(self, where, period):
        for call in self._source.calls(where, period):
            call.ids = self._ids.get(call.usage.total, ())
            yield call


def test_requests_that_we_never_saw_are_listed(books, tmp_path):
    rows = [
        {"generation_id": name, "created_at": "2026-12-15 10:00:04.916", "cost_total": cost, "tokens_prompt": 10}
        | {"model_permaslug": "openai/gpt-4o", "cost_cache": -1}
        for name, cost in (("gen-seen", 0.45), ("gen-small", 0.01), ("gen-large", 0.2), ("batch_1_batch_cost", 1))
    ]
    (path := tmp_path / "activity.csv").write_text(as_csv(rows))
    (tmp_path / "again.json").write_text(json.dumps(rows[1:2]))
    (bill,), _ = read_bills([path, tmp_path / "again.json"], Period(), Bills(), Pricer(PriceSettings(), Problems()))
    with open_source(load_config(books.config_file)) as source:
        unseen = unseen_requests(WithIds(source, {110_000: ("req_1", "gen-seen", "batch_1")}), bill.requests(), bill.covered)
        assert unseen_requests(WithIds(source, {}), bill.requests(), bill.covered) is None
    assert [(request.ids, request.line) for request in unseen.costliest] == [(("gen-large",), 4), (("gen-small",), 3)]
    assert (unseen.requests, unseen.amounts, unseen.calls_without_ids) == (2, {"USD": 210_000_000}, 1)
