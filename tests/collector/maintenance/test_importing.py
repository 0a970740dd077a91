"""Backfilling from files."""

import gzip
import json

import pytest
import zstandard

from support.harness import to_protobuf
from support.outside import Books, Service
from support.telemetry import at, call, event, joined, json_lines, span, usage

REQUESTS = [call("a", "root"), event(usage(20), time=50), span("root", None, {"tenant.id": "acme"})]


def framed(bodies):
    return b"".join(len(body).to_bytes(4) + body for body in bodies)


FILES = {
    "json lines": json_lines(REQUESTS).encode(),
    "json lines from Windows": ("\ufeff\n" + json_lines(REQUESTS)).replace("\n", "\r\n").encode(),
    "indented json": "\n".join(json.dumps(request, indent=2) for request in REQUESTS).encode(),
    "gzip": gzip.compress(json_lines(REQUESTS).encode()),
    "zstd": zstandard.compress(json_lines(REQUESTS).encode()),
    "protobuf": framed(map(to_protobuf, REQUESTS)),
    "protobuf in zstd": framed(zstandard.compress(to_protobuf(request)) for request in REQUESTS),
    "json in zstd": framed(zstandard.compress(json.dumps(request).encode()) for request in REQUESTS),
    "one protobuf request": to_protobuf(joined(REQUESTS[0], call("b", None, 20, trace="u"), REQUESTS[2])),
}


@pytest.mark.parametrize("name", FILES)
def test_each_format_and_importing_twice(tmp_path, name):
    books = Books(tmp_path)
    (tmp_path / "file").write_bytes(FILES[name])
    assert "Calls added: 2" in books.run("import", tmp_path / "file").stdout
    assert "Calls added: 0" in books.run("import", tmp_path / "file").stdout
    assert {row["tenant"]: row["input_tokens"] for row in books.json("report", "--by", "tenant")} == {"acme": 100, "unknown": 20}


def test_a_damaged_line_is_named_and_the_rest_is_kept(tmp_path):
    books = Books(tmp_path)
    (tmp_path / "file").write_text(json_lines(REQUESTS[:1]) + '{"resourceSpans": [{"sco\n' + json_lines(REQUESTS[1:]))
    assert "line 2 was left out" in books.run("import", tmp_path / "file", status=1).stderr
    assert books.json("report")[0]["calls"] == 2


def test_calls_have_the_prices_of_their_dates(tmp_path):
    days = ("2025-06-01", "2025-07-01")  # OpenAI cut this model's price on 10 June 2025
    books = Books(tmp_path, *(call(day, None, 10**5, model="o3", out=0, trace=day, start=at(day)) for day in days))
    assert [row["cost"] for row in books.json("report", "--by", "day")] == ["1", "0.2"]


def test_an_imported_call_reaches_the_counters_only_if_it_also_comes_live(tmp_path):
    (tmp_path / "old.jsonl").write_text(json_lines([call("orphan", "gone", trace="old"), *REQUESTS]))
    with Service(tmp_path) as service:
        service.run("import", tmp_path / "old.jsonl")
        service.send(*REQUESTS, call("live", None, 7, trace="live"))
        assert service.settled("input_tokens_total") == 127
        assert service.json("report")[0]["input_tokens"] == 227
