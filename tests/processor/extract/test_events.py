"""Stored ledgers recognise a replayed log event by its id and its run."""

import hashlib
import json

import pytest

from support.harness import CORPUS, load_case
from support.reading import Reading
from support.telemetry import event, usage

# For each case, a digest of the runs and ids that version 0.1.0 gave its events.
RELEASED = json.loads((CORPUS.parent / "data" / "event-ids.json").read_text())
CONFIG = {
    "attribution": {"session": ["user.id"], "service": ["host.arch"], "model": ["event.name"], "provider": ["event.name"]},
    "lookups": [{"dimension": "account", "from_attribute": "service.name", "values": {"shop": "web"}}],
}


def identities(*requests, **config):
    return sorted(record.run.hex() + record.id.hex() for record in Reading(*requests, **config).records)


@pytest.mark.parametrize("config", [{}, CONFIG], ids=["default", "configured"])
@pytest.mark.parametrize("case", RELEASED)
def test_they_are_those_of_the_released_version_whatever_the_config(case, config):
    logs = [request for request in load_case(CORPUS / case)[0] if "resourceLogs" in request]
    assert hashlib.sha256(" ".join(identities(*logs, **config)).encode()).hexdigest()[:16] == RELEASED[case]


def test_what_words_add_beside_a_row_does_not_change_them():
    plain = usage(100) | {"session_id": "s"}
    assert identities(event(plain)) == identities(event(plain | {"x.cached_tokens": 5, "x.response_id": "resp_1"}))


def test_events_that_only_words_read_are_told_apart_and_grouped():
    events = [event({"model": "gpt-5", "tokens_in": size, "tokens_out": 1, "sessionId": "s"}, name="done") for size in (5, 6)]
    one, other = identities(*events)
    assert one[:32] == other[:32] and one != other
    assert identities(*events, **CONFIG) == [one, other]
