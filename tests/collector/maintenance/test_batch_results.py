"""Importing the result files of Batch APIs. The lines follow the types in OpenAI's and Anthropic's SDKs."""

import gzip
import json
import os
from datetime import UTC, datetime

import pytest

from support.outside import Books

DECEMBER = int(datetime(2026, 12, 5, tzinfo=UTC).timestamp())
SECRET = "the-answer-itself"


def openai_line(number, body=None, status=200, error=None, written=DECEMBER):
    response = None if error else {"status_code": status, "request_id": f"req_{number}", "body": body}
    return {"id": f"batch_req_{written:08x}{number:024x}", "custom_id": f"request-{number}", "response": response, "error": error}


def chat(number, model="gpt-4o-2024-08-06", created=DECEMBER):
    usage = {"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1100}
    choices = [{"message": {"role": "assistant", "content": SECRET}}]
    body = {"id": f"chatcmpl-{number}", "created": created, "model": model, "service_tier": "default", "choices": choices}
    return openai_line(number, body | {"usage": usage})


def anthropic_lines(batch):
    usage = {
        "input_tokens": 1000,
        "output_tokens": 100,
        "cache_read_input_tokens": 2000,
        "cache_creation_input_tokens": 400,
        "cache_creation": {"ephemeral_1h_input_tokens": 400, "ephemeral_5m_input_tokens": 0},
        "server_tool_use": {"web_search_requests": 1},
    }
    error = {"type": "error", "error": {"type": "invalid_request_error", "message": SECRET}, "request_id": None}
    messages = [{"id": f"msg_{batch}{number}", "model": "claude-sonnet-4-6", "usage": usage} for number in range(2)]
    results = [{"type": "succeeded", "message": message} for message in messages]
    results += [{"type": "errored", "error": error}, {"type": "expired"}, {"type": "canceled"}]
    return [{"custom_id": f"request-{number}", "result": result} for number, result in enumerate(results)]


def written(path, lines):
    path.write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    return path


def totals(books, by):
    rows = books.json("report", "--by", by)
    return {tuple(row[name] for name in by.split(",")): (row["calls"], row["failed_calls"], row["cost"]) for row in rows}


def test_openais_results_are_priced_as_batch_on_their_own_dates(tmp_path):
    june = int(datetime(2025, 6, 1, tzinfo=UTC).timestamp())
    response = {"id": "resp_1", "created_at": DECEMBER, "model": "gpt-5", "usage": {"input_tokens": 1000, "output_tokens": 100}}
    lines = [
        *(chat(number) for number in range(10, 1210)),
        chat(1, "o3", june),
        openai_line(2, response | {"output": [{"type": "web_search_call", "action": {"type": "search"}}]}),
        openai_line(3, {"model": "text-embedding-3-small", "usage": {"prompt_tokens": 1000, "total_tokens": 1000}}, status=200.0),
        openai_line(4, {"error": {"message": SECRET}}, status=400),
        openai_line(5, error={"code": "batch_expired", "message": SECRET}),
        openai_line(6, error={"code": "batch_cancelled", "message": SECRET}),
    ]
    books = Books(tmp_path, attribution={"tenant": ["metadata#tenant"], "team": ["team.id"]})
    done = books.run("import", written(tmp_path / "output.jsonl", lines), "--label", "tenant=acme", "--label", "Team=a=b")
    assert done.stderr == ""
    assert totals(books, "day,model") == {
        ("2026-12-05", "gpt-4o-2024-08-06"): (1200, 0, "2.1"),
        ("2025-06-01", "o3"): (1, 0, "0.007"),
        ("2026-12-05", "gpt-5"): (1, 0, "0.011125"),
        ("2026-12-05", "text-embedding-3-small"): (1, 0, "0.00001"),
        ("2026-12-05", "unknown"): (3, 3, "0"),
    }
    assert list(totals(books, "tenant,team,provider,estimated")) == [("acme", "a=b", "openai", False)]
    assert books.json("status")["problems"] == []


def test_anthropics_results_count_once_however_they_are_saved(tmp_path):
    books, lines = Books(tmp_path), anthropic_lines("a")
    books.run("import", written(tmp_path / "a.jsonl", lines), "--at", "2026-12-05")
    expected = {("2026-12-05", "anthropic"): (5, 3, "0.0275")}
    assert totals(books, "day,provider") == expected

    (tmp_path / "again.json.gz").write_bytes(gzip.compress(json.dumps(lines[::-1], indent=2).encode()))
    assert "Calls added: 0" in books.run("import", tmp_path / "again.json.gz", "--label", "tenant=acme").stdout
    assert totals(books, "day,provider") == expected

    # Another batch has the same custom ids.
    other = written(tmp_path / "b.jsonl", anthropic_lines("b"))
    os.utime(other, (DECEMBER + 86400, DECEMBER + 86400))
    assert "dated 2026-12-06" in books.run("import", other).stderr
    assert totals(books, "day,provider") == expected | {("2026-12-06", "anthropic"): (5, 3, "0.0275")}


def test_another_vendors_results_and_no_content_is_kept(tmp_path):
    books = Books(tmp_path)
    books.run("import", written(tmp_path / "output.jsonl", [chat(1, "o4-mini")]), "--label", "provider=azure")
    assert totals(books, "provider") == {("azure",): (1, 0, "0.00077")}
    assert SECRET not in books.run("export").stdout + str(
        [file.read_bytes() for file in (tmp_path / "data").rglob("*") if file.is_file()]
    )


def test_a_bad_line_is_named_and_the_rest_is_imported(tmp_path):
    request = {"custom_id": "a", "method": "POST", "url": "/v1/responses", "body": {}}
    lines = [chat(1), request, openai_line(2, {"usage": {"prompt_tokens": -1}}), {"custom_id": "b", "result": {}}, chat(3)]
    path = written(tmp_path / "output.jsonl", lines)
    path.write_text(path.read_text() + json.dumps(chat(4))[:90])
    done = Books(tmp_path).run("import", path, status=1)
    assert "Calls added: 2" in done.stdout
    for line, reason in enumerate(["it is a request from a batch's input", "its usage cannot be read", "its result is not"], 2):
        assert f"line {line} was left out: {reason}" in done.stderr
    assert "line 6 was left out" in done.stderr


@pytest.mark.parametrize(
    ("option", "message"),
    [("--label=acme", "NAME=VALUE"), ("--label=tenat=acme", "Did you mean `tenant`"), ("--at=5/12/26", "is not a time")],
)
def test_a_bad_option_imports_nothing(tmp_path, option, message):
    assert message in Books(tmp_path).run("import", written(tmp_path / "output.jsonl", [chat(1)]), option, status=2).stderr
    assert not (tmp_path / "data").exists()
