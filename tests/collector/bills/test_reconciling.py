"""Vendors' bills beside the ledger."""

import json

import pytest

from support.outside import Books
from support.telemetry import NOON, at, call

DAY = NOON - 12 * 3600
SONNET = {"model": "claude-sonnet-4-5-20250929", "provider": "anthropic"}


def spent(time, tokens, account="proj_a", **options):
    return call(time, None, tokens, {"account.id": account}, out=0, trace=(time, options), start=at(time), **options)


@pytest.fixture(scope="module")
def books(tmp_path_factory):
    return Books(
        tmp_path_factory.mktemp("books"),
        spent("2026-12-15T10:00", 10**6, model="gpt-4o-2024-08-06"),  # $2.50
        spent("2026-12-16T00:00", 4 * 10**5),  # $1.00
        spent("2026-12-16T10:00", 10**6),
        spent("2026-12-15T11:00", 10**6, "on-plan"),
        spent("2026-12-15T12:00", 10**5, cached=50_000, **SONNET),  # $0.165
        prices={"estimated": [{"reason": "subscription", "when": {"account": "on-plan"}}]},
    )


@pytest.fixture
def reconcile(books, tmp_path):
    def run(*contents, options=(), status=0):
        paths = [tmp_path / f"bill{number}" for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(
                content if isinstance(content, bytes) else (content if isinstance(content, str) else json.dumps(content)).encode()
            )
        done = books.run("reconcile", *paths, *options, "--format", "json", status=status)
        return json.loads(done.stdout) if status < 2 else done.stderr

    return run


def causes(result):
    return [line["cause"] for line in result["lines"]]


def openai_usage(*tokens):
    rows = [
        f"{DAY + day * 86400},{DAY + (day + 1) * 86400},proj_a,gpt-4o-2024-08-06,{count},0,1" for day, count in enumerate(tokens)
    ]
    return "\n".join(["start_time,end_time,project_id,model,input_tokens,output_tokens,num_model_requests", *rows])


def openai_costs(*dollars):
    results = [
        {"amount": {"value": value, "currency": "usd"}, "line_item": "gpt-4o-2024-08-06, input", "project_id": "proj_a"}
        for value in dollars
    ]
    return {"data": [{"start_time": DAY + day * 86400, "results": [result]} for day, result in enumerate(results)]}


def test_a_bill_that_agrees(reconcile):
    result = reconcile(openai_usage(10**6, 14 * 10**5), openai_costs(2.5, 3.5))
    assert causes(result) == ["agrees"] * 2 and result["lines"][0]["account"] == "proj_a"


@pytest.mark.parametrize(
    ("tokens", "dollars", "expected", "status"),
    [
        ((14 * 10**5, 10**6), (3.5, 2.5), ["period boundary"] * 2, 0),
        ((14 * 10**5,), (3.5,), ["period boundary"], 0),
        ((10**6,), (2.0,), ["stale price"], 1),
        ((3 * 10**6,), (7.5,), ["calls never seen"], 1),
        ((10**5,), (0.25,), ["not on the bill"], 1),
    ],
)
def test_each_difference_has_its_likely_cause(reconcile, tokens, dollars, expected, status):
    assert causes(reconcile(openai_usage(*tokens), openai_costs(*dollars), status=status)) == expected


def test_the_tolerance_sets_the_exit_status(reconcile):
    assert not reconcile(openai_costs(2.6), status=1)["within_tolerance"]
    assert reconcile(openai_costs(2.6), options=["--tolerance", 5])["within_tolerance"]


def test_a_row_without_its_figure_is_not_dropped_silently(reconcile):
    result = reconcile("date,model,amount\n2026-12-15,gpt-4o,2.50\n2026-12-15,o3,n/a", options=["--where", "provider=openai"])
    assert "have no figure, and were left out: 1" in result["notes"][0]


def bucket(result):
    return {"data": [{"starting_at": "2026-12-15T00:00:00Z", "ending_at": "2026-12-16T00:00:00Z", "results": [result]}]}


@pytest.mark.parametrize(
    "bill",
    [
        bucket({"amount": "16.5", "currency": "USD", "model": SONNET["model"], "cost_type": "tokens"}),
        bucket({"uncached_input_tokens": 50_000, "cache_read_input_tokens": 50_000, "output_tokens": 0, "model": None}),
        "usage_date_utc,model,workspace,token_type,cost_usd\n2026-12-15,Claude Sonnet 4.5,--,input_no_cache,0.15\n"
        "2026-12-15,Claude Sonnet 4.5,--,input_cache_read,0.02",
        "usage_date_utc,model_version,usage_input_tokens_no_cache,usage_input_tokens_cache_read,usage_output_tokens\n"
        f"2026-12-15,{SONNET['model']},50000,50000,0",
    ],
    ids=["cents", "usage-json", "cost-csv", "usage-csv"],
)
def test_anthropics_exports(reconcile, bill):
    assert causes(reconcile(bill)) == ["agrees"]


@pytest.mark.parametrize(
    "bill",
    [
        "date,model,amount\n2026-12-15,gpt-4o,2.50\n",
        "December's bill\n\nDate;Model;Amount\n15.12.2026;GPT-4o;2,50\n;;\nTotal;;2,50\n",
        'Date\tModel\tCost (USD)\r\n12/15/26\tgpt-4o\t"$2.50"\r\n'.encode("utf-16"),
        'model,amount,date\ngpt-4o,"1,002.50","Dec 15, 2026"\ngpt-4o,"(1,000.00)",46371',
    ],
    ids=["plain", "european", "excel", "accounting"],
)
def test_a_plain_csv_as_people_save_it(reconcile, bill):
    result = reconcile(bill, options=["--where", "provider=openai"])
    assert [(line["billed_cost"], line["cause"]) for line in result["lines"]] == [("2.5", "agrees")]
    assert result["set_aside"] == [{"calls": 1, "cost": "2.5", "currency": "USD"}]


@pytest.mark.parametrize(
    ("bill", "message"),
    [
        ("date,model,amount\n01/02/2026,gpt-4o,1", "line 2: '01/02/2026' could have the day or the month first"),
        ("model;amount\ngpt-4o;1,234", "line 2: '1,234' could have a decimal mark or a thousands separator"),
        ("model,amount\ngpt-4o,lots", "line 2: 'lots' is not a number"),
        ("model,amount\ngpt-4o,2,50", "line 2: more cells than columns"),
        ("name,value\na,1", "has no header that spantally knows"),
        ('{"data": 5}', "not a usage or cost report"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_named(reconcile, bill, message):
    assert message in reconcile(bill, status=2)
