"""Turns the result files of OpenAI's and Anthropic's Batch APIs into OTLP requests, with one span for each line.

A span's ids come from the vendor's own, so the same result is always the same call. No content is copied.
"""

import hashlib
import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, Final, NamedTuple

from spantally.library.raw_usage import read_usage
from spantally.library.usage_report import UsageError, UsageReport
from spantally.otlp import MalformedRequest
from spantally_collector.query.periods import SECOND

Node = dict[str, Any]

SCOPE: Final = "spantally.batch"
SPANS_PER_REQUEST: Final = 500
# OpenAI's id for a line starts with the time at which it was written, in hex.
TIMED_ID: Final = re.compile(r"batch_req_([0-9a-f]{8})[0-9a-f]{24}")
# A time outside these is not one that a vendor wrote.
EARLIEST, LATEST = (datetime(year, 1, 1, tzinfo=UTC).timestamp() for year in (2023, 2100))


class Result(NamedTuple):
    provider: str
    custom_id: str
    vendor_ids: list[str]  # empty for a request that the vendor gave no id, such as one that expired
    answer: Node
    error: str | None
    at: int | None


def is_batch_line(document: object) -> bool:
    return isinstance(document, dict) and "custom_id" in document


class BatchFile:
    """Takes the lines of one file. Those without a time of their own get `default_at`, and are counted in `undated`.

    A copy of the file may come with another `default_at`. So such a line is skipped if `is_stored` says so of its trace id.
    """

    def __init__(self, default_at: int, is_stored: Callable[[bytes], bool], provider: str | None = None) -> None:
        self._default_at = default_at
        self._is_stored = is_stored
        self._provider = provider  # for another vendor that writes one of these formats
        self._spans: list[Node] = []
        self._without_ids: list[Result] = []
        self._lowest_id = ""
        self.undated = self.skipped = 0

    def add(self, line: Node) -> Iterator[bytes]:
        """Yields a request when one is full. Raises MalformedRequest."""
        result = _result(line)
        if not result.vendor_ids and result.error:
            self._without_ids.append(result._replace(answer={}))
            return
        ids = result.vendor_ids or [_digest(json.dumps(result.answer, default=list, sort_keys=True))]
        self._add_span(result, ids)
        self._lowest_id = min(self._lowest_id or ids[0], ids[0])
        if len(self._spans) >= SPANS_PER_REQUEST:
            yield self._request()

    def finish(self) -> Iterator[bytes]:
        # Other batches use the same custom ids, so these lines are told apart by the rest of their file, in whatever order.
        batch = self._lowest_id or _digest(*sorted(result.custom_id for result in self._without_ids))
        for result in self._without_ids:
            self._add_span(result, [batch])
            if len(self._spans) >= SPANS_PER_REQUEST:
                yield self._request()
        if self._spans:
            yield self._request()

    def _add_span(self, result: Result, ids: list[str]) -> None:
        digest = _digest(result.provider, result.custom_id, *ids)
        if result.at is None and self._is_stored(bytes.fromhex(digest[:32])):
            self.skipped += 1
        else:
            self._spans.append(self._span(result, digest))
            self.undated += result.at is None

    def _span(self, result: Result, digest: str) -> Node:
        model = _text(result.answer.get("model"))
        try:
            report = read_usage(result.answer) if result.answer.get("usage") else UsageReport()
        except UsageError as error:
            raise MalformedRequest(f"its usage cannot be read: {error}") from None
        attributes = replace(report, provider=self._provider or result.provider, model=model, tier="batch").attributes()
        attributes["gen_ai.operation.name"] = "chat"
        if response_id := _text(result.answer.get("id")):
            attributes["gen_ai.response.id"] = response_id
        if result.error:
            attributes["error.type"] = result.error
        at = str(result.at or self._default_at)
        return {
            "traceId": digest[:32],
            "spanId": digest[32:48],
            "name": "batch request",
            "startTimeUnixNano": at,
            "endTimeUnixNano": at,
            "attributes": [{"key": key, "value": _any_value(value)} for key, value in attributes.items()],
            "status": {"code": 2 if result.error else 0},
        }

    def _request(self) -> bytes:
        spans, self._spans = self._spans, []
        return json.dumps({"resourceSpans": [{"scopeSpans": [{"scope": {"name": SCOPE}, "spans": spans}]}]}).encode()


def _result(line: Node) -> Result:
    custom_id = str(line["custom_id"])
    if isinstance(line.get("result"), dict):
        return _of_anthropic(custom_id, line["result"])
    if isinstance(line.get("response"), dict) or line.get("error"):
        return _of_openai(custom_id, line)
    if "body" in line or "params" in line:
        raise MalformedRequest("it is a request from a batch's input file, which has no usage. Import the batch's result file")
    raise MalformedRequest(
        "it has a custom_id, but no `result` as Anthropic writes it, nor a `response` or `error` as OpenAI does"
    )


def _of_anthropic(custom_id: str, result: Node) -> Result:
    outcome, message = str(result.get("type")).strip().lower(), _object(result.get("message"))
    if outcome not in ("succeeded", "errored", "canceled", "expired") or (outcome == "succeeded" and not message):
        raise MalformedRequest("its result is not a message that succeeded, errored, expired or was canceled")
    ids = _texts(message.get("id"), _object(result.get("error")).get("request_id"))
    return Result("anthropic", custom_id, ids, message, None if outcome == "succeeded" else outcome, None)


def _of_openai(custom_id: str, line: Node) -> Result:
    response = _object(line.get("response"))
    body = _object(response.get("body"))
    failed = line.get("error") or body.get("error") or response.get("status_code") not in (None, 200, "200")
    if not failed and not body:
        raise MalformedRequest("its response has no body")
    written = TIMED_ID.fullmatch(str(line.get("id")))
    times = (body.get("created"), body.get("created_at"), int(written[1], 16) if written else None)
    seconds = next((time for time in times if isinstance(time, int | float) and EARLIEST <= time < LATEST), None)
    ids = _texts(line.get("id"), response.get("request_id"), body.get("id"))
    return Result("openai", custom_id, ids, body, "errored" if failed else None, int(seconds) * SECOND if seconds else None)


def _object(value: object) -> Node:
    return value if isinstance(value, dict) else {}


def _text(value: object) -> str | None:
    return value if isinstance(value, str) and value else None


def _texts(*values: object) -> list[str]:
    return [text for value in values if (text := _text(value))]


def _digest(*parts: str) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def _any_value(value: str | int | float) -> Mapping[str, object]:
    return {"stringValue" if isinstance(value, str) else "intValue" if isinstance(value, int) else "doubleValue": value}
