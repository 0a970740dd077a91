import json

import pytest

from spantally.otlp.encode import attribute
from spantally.otlp.scanner import Scanner
from spantally.redaction.erasure import overwrite_names
from support.wire import DEEP, Generator, field, pair, request

NAMES = ["customer-1", "customer-1-eu", "ann@example.org", "jos\u00e9", "jos", "42", "12345678"]


def erased(value, key="note", names=NAMES):
    scanner = Scanner(overwrite_names("traces", request(attribute(key, value)), names, ["user.id"]), "traces")
    assert scanner.next() and scanner.attributes.keys() == [key.encode()]
    return scanner.attributes.value(0)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("customer-1", "**********"),
        ("customer-1:2 /u/customer-1.json chat_customer-1", "**********:2 /u/**********.json chat_**********"),
        ("customer-123 mycustomer-1 customer-1\u00e9", None),
        ("customer-1-eu customer-1-europe", "************* **********-europe"),
        ("\u201ccustomer-1\u201d \u7528customer-1\u7684", "\u201c**********\u201d \u7528**********\u7684"),
        (json.dumps("hi\ncustomer-1\u201d jos\u00e9 jos\u00e8"), '"hi\\n**********\\u201d ********* jos\\u00e8"'),
        ("?to=ann%40example.org%20customer-1", "?to=*****************%20**********"),
        ("joann@example.org", None),
        ("42", "**"),
        ('{"user": "42", "tokens": 42, "text": "42 apples"}', '{"user": "**", "tokens": 42, "text": "42 apples"}'),
        ('{"user": 12345678, "p": 0.12345678, "s": "id 12345678"}', '{"user": "******", "p": 0.12345678, "s": "id ********"}'),
        ("order 12345678, not 123456789", "order ********, not 123456789"),
    ],
)
def test_only_whole_values_and_tokens_go(text, expected):
    assert erased(text) == (expected or text)


def test_another_users_name_stays_whatever_it_contains():
    assert [erased(name, "user.id") for name in ("jo.ann@example.org", "customer-1-b", "jos")] == [
        "jo.ann@example.org",
        "customer-1-b",
        "***",
    ]
    assert (erased(12345678, "user.id"), erased(12345678, "tokens"), erased(12345679, "user.id")) == ("***", 12345678, 12345679)


def test_ids_and_keys_stay():
    body = request(field(2, b"12345678") + pair(b"customer-1", b"x") + field(13, field(2, b"12345678")))
    assert overwrite_names("traces", body, NAMES) is body


def test_a_length_before_a_name_is_not_part_of_it():
    for size in range(10, 130):
        assert "customer-1" not in erased("customer-1".ljust(size))


def test_thousands_of_names():
    names = [f"user-{number}@example.org" for number in range(2500)]
    assert set(erased(" ".join(names[::50]), names=names)) == {"*", " "}


@pytest.mark.parametrize("signal", ["traces", "logs", "metrics"])
def test_in_an_odd_request_the_name_stays_only_in_keys(signal):
    class Named(Generator):
        TEXTS = (b"", b"plain", b"by customer-1.")

    for seed in range(30):
        lines = str(DEEP[signal].FromString(overwrite_names(signal, Named(seed).request(signal), NAMES))).splitlines()
        assert {line.split()[0] for line in lines if "customer-1" in line} <= {"key:"}
