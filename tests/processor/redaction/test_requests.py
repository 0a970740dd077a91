import json

import pytest

from spantally.otlp import MalformedRequest
from spantally.otlp.scanner import Scanner
from spantally.redaction.requests import Redactor
from spantally.redaction.suspects import MAX_EFFORT
from spantally.redaction.texts import Masker
from support.wire import DEEP, Generator, field, pair, request

HEX = "0123456789abcdef" * 2
KEY = "sk-" + "a1" * 12
MASKER = Masker([r"^ORDER-\d+$", r'"ssn": "\d+', r"4111\d{12}"], ["user.id", "metadata#tenant"], ["x.partner#code"])


def redacted(body, signal="traces", **options):
    return Redactor(MASKER, **options).redact(signal, body)


def attributes_of(body, signal="traces"):
    scanner, found = Scanner(body, signal), []
    while scanner.next():
        found.append({key.decode(): scanner.attributes.value(place) for place, key in enumerate(scanner.attributes.keys())})
    return found


def masked(text, key="note"):
    body = request(pair(b"before", b"plain") + pair(key.encode(), text.encode()) + pair(b"after", b"plain"))
    [found] = attributes_of(redacted(body))
    assert found.pop("before") == found.pop("after") == "plain"
    return found[key]


@pytest.mark.parametrize(
    ("key", "text", "expected"),
    [
        ("note", f"ann@example.org has {KEY}.", "[redacted email] has [redacted key]."),
        ("note", "Bearer abc123 of bearer bonds", "Bearer [redacted token] of bearer bonds"),
        ("note", "postgres://app:hunter2@db/x", "postgres://app:[redacted password]@db/x"),
        ("note", f"{HEX} and {'1' * 40}", f"[redacted hex] and {'1' * 40}"),
        ("note", "ORDER-12", "[redacted]"),
        ("note", "an ORDER-12", "an ORDER-12"),
        ("request.id", f"{HEX} ann@example.org", f"{HEX} [redacted email]"),
        ("user.id", f"ann@example.org {KEY}", "ann@example.org [redacted key]"),
        ("http.request.header.authorization", "anything", "[redacted]"),
    ],
)
def test_plain_texts(key, text, expected):
    assert masked(text, key) == expected


@pytest.mark.parametrize(
    ("key", "document", "expected"),
    [
        ("metadata", {"tenant": "a@b.org", "x": ["a@b.org", True]}, {"tenant": "a@b.org", "x": ["[redacted email]", True]}),
        ("note", {"a@b.org": 1}, {"[redacted email]": 1}),
        ("note", {"password": ["x"], "api_key": {"type": "string"}}, {"password": ["[redacted]"], "api_key": {"type": "string"}}),
        ("x.partner", {"code": "x", "other": "y"}, {"code": "[redacted]", "other": "y"}),
        ("note", [json.dumps({"to": "\n\u00e9@b.org"})], [json.dumps({"to": "\n[redacted email]"})]),
        ("note", {"ssn": "123", "card": 4111111111111111, "n": 4}, {"ssn": "[redacted]", "card": "[redacted]", "n": 4}),
        ("note", [float("inf"), "a@b.org"], [float("inf"), "[redacted email]"]),
    ],
)
def test_json_stays_valid(key, document, expected):
    assert json.loads(masked(json.dumps(document), key)) == expected


def test_escapes_hide_nothing():
    assert masked('{"a": "ann\\u0040example.org"}') == '{"a": "[redacted email]"}'


def test_what_was_masked_is_named():
    event = field(11, field(2, b"event"), pair(b"inner", KEY.encode(), 3))
    record = field(5, b"to a@b.org") + b"\x41" + (7).to_bytes(8, "little") + pair(b"note", KEY.encode()) + event
    [clean, span] = (
        DEEP["traces"].FromString(redacted(request(field(5, b"clean"), record))).resource_spans[0].scope_spans[0].spans
    )
    notice = span.events[-1]
    assert (len(clean.events), notice.name, notice.time_unix_nano) == (0, b"spantally.redacted", 7)
    assert [key.string_value for key in notice.attributes[0].value.array_value.values] == [b"span.name", b"note", b"inner"]


def test_content_is_dropped_from_spans_and_logs():
    span = pair(b"input.value", b"hello") + pair(b"model", b"kept")
    assert attributes_of(redacted(request(span), drop_content=True)) == [{"model": "kept"}]
    logs = redacted(
        request(field(5, field(1, b"hello")) + field(12, b"gen_ai.choice"), field(5, field(1, b"kept"))),
        "logs",
        drop_content=True,
    )
    assert attributes_of(logs, "logs") == [{"spantally.redacted": ["body"]}, {}] and b"hello" not in logs and b"kept" in logs


@pytest.mark.parametrize("signal", ["traces", "logs", "metrics"])
def test_no_secret_survives_in_any_field_of_an_odd_request(signal):
    class Leaky(Generator):
        TEXTS = (b"", b"plain", b"x" * 200, b" ann@example.org ")

    for seed in range(40):
        body = redacted(Leaky(seed).request(signal), signal)
        assert DEEP[signal].FromString(body) is not None and b"ann@" not in body


def test_a_request_without_secrets_is_not_copied():
    body = request(pair(b"user.id", b"ann@example.org") + field(1, HEX.encode()))
    assert redacted(body) is body


def test_a_value_that_cannot_be_read_is_masked_whole():
    deep = field(1, KEY.encode())
    for _ in range(3000):
        deep = field(5, field(1, deep))
    for value in (deep, b"\x0a\x7f " + KEY.encode()):
        body = redacted(request(field(9, field(1, b"k"), field(2, value)) + pair(b"other", b"kept")))
        assert KEY.encode() not in body and attributes_of(body)[0]["other"] == "kept"
    with pytest.raises(MalformedRequest):
        redacted(request(b"\x00 " + KEY.encode()))


def test_a_record_with_endless_secrets_costs_only_itself():
    endless, many = b"a@b.org " * (MAX_EFFORT + 1), b"a@b.org " * 2000
    found = attributes_of(redacted(request(pair(b"k", endless), pair(b"k", many))))
    assert found == [{"k": "[redacted]"}, {"k": "[redacted email] " * 2000}]


def test_members_below_a_huge_key():
    members = field(6, pair(b"password", b"hunter2", 1) * 20_000)
    body = redacted(request(field(9, field(1, b"x" * (8 << 20)), field(2, members))))
    assert b"hunter2" not in body and body.count(b"[redacted]") == 20_000


def test_a_giant_value_is_masked_whole_only_if_it_has_a_secret():
    prose = "lorem ipsum " * (1 << 20)
    assert masked(prose + "password") == prose + "password"
    assert masked("Bearer " + "x" * (9 << 20)) == "[redacted]"
    assert masked(prose[: 4 << 20] + " a@b.org").endswith("lore [redacted email]")


def test_endless_json_values_cost_only_their_record():
    endless, many = (b"[" + b"1," * count + b'"a@b.org"]' for count in (8 * MAX_EFFORT, 1000))
    found = attributes_of(redacted(request(pair(b"k", endless), pair(b"k", many))))
    assert found == [{"k": "[redacted]"}, {"k": "[" + "1," * 1000 + '"[redacted email]"]'}]
