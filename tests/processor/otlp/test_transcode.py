"""OTLP/JSON becomes what protobuf's own JSON parser makes of it, however it is written."""

import base64
import json
import math
import random

import pytest
from google.protobuf.json_format import MessageToDict

from spantally.otlp import MalformedRequest
from spantally.otlp.json_text import PIECE_BYTES
from spantally.otlp.scanner import Scanner
from spantally.otlp.transcode import Transcoder, to_protobuf
from support import harness
from support.wire import STOCK, Generator, signal_of

ID_NAMES = ("traceId", "spanId", "parentSpanId", "trace_id", "span_id", "parent_span_id")


def loosened(node, rng):
    """With ids in hex, as OTLP has them, and members shuffled among nulls and unknown ones."""
    if isinstance(node, list):
        return [loosened(item, rng) for item in node]
    if not isinstance(node, dict):
        return node
    members = [(name, base64.b64decode(one).hex() if name in ID_NAMES else loosened(one, rng)) for name, one in node.items()]
    if rng.random() < 0.2:
        members += [("unknown", [{"key": "}", "spans": [1.5, None]}, '\\"']), *[("schemaUrl", None)] * (not node)]
        rng.shuffle(members)
    return dict(members)


class Texts(Generator):
    TEXTS = (b"", b"a", b'{"a": "b\\"}\n', b"\\", b"{:", "\u00e9\U0001f600".encode(), b"x" * 127, b"z" * 300)
    NUMBERS = (0, 1, 2, 128, 2**31, 2**62, 2**63, 2**64 - 2**52)

    def unknown(self, number):
        return b""


@pytest.mark.parametrize("signal", STOCK)
def test_generated_requests_in_every_style(signal):
    for seed in range(40):
        rng = random.Random(seed)
        message = STOCK[signal].FromString(Texts(seed).request(signal))
        document = MessageToDict(message, preserving_proto_field_name=seed % 2, use_integers_for_enums=seed % 3)
        style = rng.choice([{"separators": (",", ":")}, {}, {"indent": "\t"}, {"ensure_ascii": False}])
        body = json.dumps(loosened(document, rng), **style).encode()
        transcoder = Transcoder(signal, body)
        while transcoder.advance(rng.choice([1, 50, 5000])):
            pass
        assert (STOCK[signal].FromString(transcoder.protobuf), transcoder.odd_records) == (message, {})


def test_it_refuses_just_what_is_not_json():
    refused = 0
    for seed in range(30):
        generator = Texts(seed)
        body = json.dumps(MessageToDict(STOCK["logs"].FromString(generator.request("logs")))).encode()
        for mutated in [generator.mutated(body) for _ in range(20)]:
            try:
                json.loads(mutated.decode(errors="replace"), strict=False)
            except ValueError:
                refused += 1
                with pytest.raises(MalformedRequest):
                    to_protobuf("logs", mutated)
            else:
                STOCK["logs"].FromString(to_protobuf("logs", mutated))
    assert 50 < refused < 550


def test_the_corpus():
    for case in harness.CASES[::3]:
        for one in harness.load_case(harness.CORPUS / case)[0]:
            parse = STOCK[signal := signal_of(one)].FromString
            assert parse(to_protobuf(signal, json.dumps(one).encode())) == parse(harness.to_protobuf(one))


def spans(*records):
    return b'{"resourceSpans":[{"scopeSpans":[{"spans":[%s]}]}]}' % b",".join(records)


def value_of(text):
    """The same whether its key comes first, as usual, or last."""
    scanner = Scanner(
        to_protobuf("traces", spans(b'{"attributes":[{"key":"k","value":%s},{"value":%s,"key":"k"}]}' % (text, text))), "traces"
    )
    assert scanner.next() and scanner.attributes.keys() == [b"k", b"k"] and scanner.attributes.raw(0) == scanner.attributes.raw(1)
    return scanner.attributes.value(0)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (b'{"int_value": "-12"}', -12),
        (b'{"intValue": 1e3}', 1000),
        (b'{"intValue": "9223372036854775807"}', 2**63 - 1),
        (b'{"intValue": "9223372036854775808"}', 2.0**63),
        (b'{"intValue": 1.5}', 1.5),
        (b'{"intValue": "many"}', "many"),
        (b'{"intValue": %s}' % (b"9" * 5000), math.inf),
        (b'{"doubleValue": 2}', 2.0),
        (b'{"doubleValue": "-Infinity"}', -math.inf),
        (b'{"doubleValue": NaN}', math.nan),
        (b'{"boolValue": false}', False),
        (b'{"bytesValue": "-_8"}', b"\xfb\xff"),
        (b'{"stringValue": 12}', 12),
        (b'{"stringValue": {"a": [1]}}', '{"a": [1]}'),
        (b'{"stringValue": "half \\ud83d, whole \\ud83d\\ude00"}', "half \ufffd, whole \U0001f600"),
        (b'{"stringValue": "a\nb\xff"}', "a\nb\ufffd"),
        (b'{"stringValue": "a\n\\\\\xff\\\\"}', "a\n\\\ufffd\\"),
        (b'{"stringValue": null, "intValue": 3, "boolValue": true}', 3),
        (b'{"arrayValue": {"values": [{"intValue": 1}, 5, {}]}}', [1, None]),
        (b'{"intValue": [1]}', None),
        (b'{"otherValue": 1}', None),
        (b"null", None),
        (b'"bare"', None),
    ],
    ids=range(23),
)
def test_loose_values(text, expected):
    assert repr(value_of(text)) == repr(expected)


@pytest.mark.parametrize("unit", [b"\\ud83d\\ude00", "\U0001f600".encode(), b"\\\\", b'\\\\ud83d\\"'])
def test_a_long_string_is_cut_only_between_characters(unit):
    for shift in range(len(unit)):
        text = b'"%s%s"' % (b"x" * (PIECE_BYTES - 30 + shift), unit * 40)
        assert value_of(b'{"stringValue":%s}' % text) == json.loads(text)


def test_a_value_is_cut_off_where_a_backend_would_refuse_it():
    deep = b'{"arrayValue":{"values":[' * 200 + b"]}}" * 200
    assert STOCK["traces"].FromString(to_protobuf("traces", spans(b'{"attributes":[{"key":"k","value":%s}]}' % deep)))


def test_an_odd_record_or_field_costs_only_itself():
    odd = [b'{"traceId":"c2hvcnQ="}', b'{"startTimeUnixNano":"noon"}', b'{"attributes":{}}', b'{"attributes":[{"key":1}]}', b"7"]
    kept = b'{"name":"kept","kind":"SOME_KIND","links":[{"spanId":"?"}],'
    kept += b'"endTimeUnixNano":-1,"startTimeUnixNano":1.5e18,"flags":null}'
    transcoder = Transcoder("traces", b"\xef\xbb\xbf " + spans(*odd, kept) + b"\n")
    [span] = STOCK["traces"].FromString(transcoder.finish()).resource_spans[0].scope_spans[0].spans
    assert MessageToDict(span) == {"name": "kept", "links": [{}], "startTimeUnixNano": str(15 * 10**17)}
    assert transcoder.odd_records == dict.fromkeys(["trace_id", "start_time_unix_nano", "attributes", "key", "spans"], 1)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        *(
            (body, "not valid JSON")
            for body in (b" ", b"{", b"{}{}", b'{"a":1,}', b'{"a":tru}', b'{"a":"\\x"}', b"<html>", b'{"a":[}}')
        ),
        *(
            (body, "not an OTLP")
            for body in (b"[]", b"1", b'{"resourceSpans":{}}', b'{"resourceSpans":[{"scopeSpans":[{"spans":1}]}]}')
        ),
        (b'{"a":' + b"[" * 100_000, "nested too deeply"),
    ],
    ids=range(13),
)
def test_a_malformed_body(body, reason):
    with pytest.raises(MalformedRequest, match=reason):
        to_protobuf("traces", body)


def test_empty_requests():
    assert {to_protobuf("traces", body) for body in (b"", b"{}", b'{"resourceSpans":null}', b'{"resourceLogs":[{}]}')} == {b""}


def test_a_body_that_would_swell_is_refused():
    with pytest.raises(MalformedRequest, match="larger as protobuf"):
        to_protobuf("traces", spans(b'{"name":"%s"}' % (b"\xff" * (18 << 20))))
