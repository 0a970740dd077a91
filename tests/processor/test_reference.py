"""The product counts what the plain reference does."""

import pytest

from spantally.accounting.engine import Work
from spantally.accounting.memory_store import MemoryStore
from spantally.library.spend import read_records
from support.made_up import SETTINGS, made_up
from support.reference import in_order, ledger_of, row_of


@pytest.mark.parametrize("first", range(0, 1000, 250))
def test_made_up_telemetry(first):
    for seed in range(first, first + 250):
        requests = made_up(seed)
        engine = SETTINGS.runtime.new_engine(MemoryStore())
        engine.add(read_records(requests, SETTINGS.runtime, 0))
        parts = engine.step(Work(list(engine.inbox.runs), is_final=True), 0).changes.new_parts
        found = in_order(row_of(call) for part in parts for call in part.entries if call.is_spend())
        assert found == ledger_of(requests, SETTINGS.runtime), seed
