"""One record for each model call in some telemetry, and totals over such records."""

import json
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from operator import attrgetter
from typing import Any, Final

from spantally.accounting.engine import Work
from spantally.accounting.memory_store import MemoryStore
from spantally.library.sdk_spans import request_of
from spantally.library.settings import DEFAULT, Runtime, Settings
from spantally.model.call import UNKNOWN, Call
from spantally.model.record import Record
from spantally.model.totals import MixedCurrencies, Totals
from spantally.model.usage import Usage
from spantally.otlp.signals import kind_of
from spantally.prices import from_nanos

EPOCH: Final = datetime(1970, 1, 1, tzinfo=UTC)
OF_COST: Final = ("currency", "provenance")


class Cost:
    __slots__ = ("amount", "currency", "estimated", "provenance", "revision", "source")

    def __init__(self, call: Call) -> None:
        terms = call.terms
        self.amount: Decimal = from_nanos(call.cost)
        self.currency, self.provenance, self.estimated = terms.currency, terms.provenance, terms.estimated
        self.source, self.revision = terms.source, terms.revision

    def __repr__(self) -> str:
        return f"Cost({self.amount:f} {self.currency}, {self.provenance})"


class Attribution(Mapping[str, str]):
    """Every dimension, as `attribution.tenant` or `attribution["tenant"]`."""

    def __init__(self, call: Call, dimensions: tuple[str, ...]) -> None:
        self._call, self._dimensions = call, dimensions

    def __getitem__(self, name: str) -> str:
        if name not in self._dimensions:
            raise KeyError(name)
        return self._call.dimension(name)

    def __getattr__(self, name: str) -> str:
        if name.startswith("_") or name not in self._dimensions:
            raise AttributeError(f"{name!r} is not a dimension")
        return self._call.dimension(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._dimensions)

    def __len__(self) -> int:
        return len(self._dimensions)

    def __repr__(self) -> str:
        return f"Attribution({dict(self)})"

    @property
    def unknowns(self) -> tuple[str, ...]:
        """The dimensions that the run could not say."""
        return tuple(name for name, value in self.items() if value == UNKNOWN)


class SpendRecord:
    """One model call, merged from all its spans and events."""

    __slots__ = ("_call", "_dimensions")

    def __init__(self, call: Call, dimensions: tuple[str, ...]) -> None:
        self._call, self._dimensions = call, dimensions

    @property
    def usage(self) -> Usage:
        """Inclusive. A count that nothing reported is None."""
        return self._call.usage or Usage()

    @property
    def cost(self) -> Cost:
        return Cost(self._call)

    @property
    def attribution(self) -> Attribution:
        return Attribution(self._call, self._dimensions)

    @property
    def time(self) -> datetime:
        return EPOCH + timedelta(microseconds=self._call.at // 1000)

    @property
    def trace_id(self) -> str:
        return self._call.run.hex()

    @property
    def span_ids(self) -> tuple[str, ...]:
        return tuple(view.hex() for view in self._call.views)

    def __repr__(self) -> str:
        return f"SpendRecord({self._call.dimension('model')!r}, {self.usage}, {self.cost})"


def _is_request(item: object) -> bool:
    return isinstance(item, bytes | bytearray | str | Mapping) or hasattr(item, "SerializeToString")


def read_records(telemetry: Any, runtime: Runtime, now: float) -> list[Record]:
    records: list[Record] = []
    spans = []
    for item in [telemetry] if _is_request(telemetry) else telemetry:
        if hasattr(item, "instrumentation_scope"):
            spans.append(item)
        elif _is_request(item):
            item = json.dumps(item) if isinstance(item, Mapping) else item
            body = (
                item.strip().encode(errors="replace")
                if isinstance(item, str)
                else item
                if isinstance(item, bytes | bytearray)
                else item.SerializeToString()
            )
            signal, is_json = kind_of(bytes(body))
            records += runtime.requests.read(signal, bytes(body), is_json, now).records
        else:
            raise TypeError(f"expected finished OpenTelemetry SDK spans or OTLP requests, not {type(item).__name__}")
    return records + runtime.requests.read("traces", request_of(spans), False, now).records if spans else records


def spend_of(spans: Any, settings: Settings = DEFAULT) -> list[SpendRecord]:
    """The calls in finished SDK spans, in an OTLP request (protobuf, JSON, a dict or a message), or in several requests.

    They are in the order in which their answers came. Raises MalformedRequest.
    """
    runtime = settings.runtime
    now = datetime.now(UTC).timestamp()  # dates a span that has no time of its own
    with runtime.lock:
        engine = runtime.new_engine(MemoryStore())
        engine.add(read_records(spans, runtime, now))
        runs = engine.resolve(Work(list(engine.inbox.runs), is_final=True), now).workspace.runs.values()
    calls = sorted((call for run in runs for call in run.new_entries if call.is_spend()), key=attrgetter("at", "views"))
    dimensions = settings.dimensions
    return [SpendRecord(call, dimensions) for call in calls]


def totals_by(records: Iterable[SpendRecord], *dimensions: str) -> dict[tuple[str, ...], Totals]:
    """Raises ValueError for an unknown dimension, and MixedCurrencies for a group with two currencies."""
    records = list(records)
    valid = (*(records[0]._dimensions if records else DEFAULT.dimensions), *OF_COST)
    for name in dimensions:
        if name not in valid:
            raise ValueError(f"{name!r} is not a dimension; the dimensions are {', '.join(valid)}")
    groups: dict[tuple[str, ...], Totals] = {}
    for record in records:
        call = record._call
        key = tuple([getattr(call.terms, name) if name in OF_COST else call.dimension(name) for name in dimensions])
        if key not in groups:
            groups[key] = Totals(call.terms.currency)
        try:
            groups[key].add_call(call)
        except MixedCurrencies as error:
            raise MixedCurrencies(f'{key}: {error}; add "currency" to the dimensions') from None
    return groups
