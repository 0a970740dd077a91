"""Copies entries from the log into DuckDB. They pass as the JSON that they are stored in, and DuckDB takes it apart."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, Final

from msgspec.structs import replace

from spantally.model.call import LABEL_DIMENSIONS, UNKNOWN, Call
from spantally.model.money import NANOS
from spantally.model.times import DAY
from spantally.prices import Pricer, PriceSettings
from spantally.problems import Problems
from spantally_collector.query.periods import HOUR
from spantally_collector.query.source import EXPIRED, dimension_of
from spantally_collector.store import entry_codec as places
from spantally_collector.store.columnar.columns import BASIS_COLUMNS, COLUMNS, OF_BASIS, OWN_PREFIX, SUMMED, UTC_DAY, quoted
from spantally_collector.store.columnar.duck import Duck
from spantally_collector.store.ledger import Ledger
from spantally_collector.store.retention import PER_RUN, TOTALLED

BYTES_AT_ONCE: Final = 3 << 20
PARTS_AT_ONCE: Final = 250
TOTALS_AT_ONCE: Final = 20_000
MAX_ROW_COST: Final = 9 * 10**18  # a larger total takes several rows
_NOT_OWN: Final = (*LABEL_DIMENSIONS, "run_id", "provider", "model")

_PARTS: Final = "SELECT id, run, written, reason, labels, entries FROM parts WHERE id > ? AND id <= ? AND marks <> ''"
_PART_COLUMNS: Final = {
    "position": "BIGINT", "trace_id": "VARCHAR", "seconds": "DOUBLE", "reason": "VARCHAR", "entries": "VARCHAR[][]",
}  # fmt: skip


def _cell(place: int, kind: str = "BIGINT") -> str:
    return f"entry[{place + 1}]::{kind}"


_ENTRIES: Final = f"""
    SELECT position, make_timestamp((seconds * 1e6)::BIGINT) AS written, reason, trace_id,
        {_cell(places.SIGN)} AS sign,
        left({_cell(places.VIEWS, "VARCHAR")}, 16) AS call_id,
        make_timestamp({_cell(places.AT)} // 1000) AS called_at,
        {_cell(places.BASIS)} AS basis,
        label_sets[{_cell(places.LABELS)} + 1] AS labels,
        {_cell(places.RARE, "VARCHAR")} AS rare,
        sign * coalesce((rare ->> 'calls')::BIGINT, 1) AS calls,
        sign * {_cell(places.COST)} AS cost_nanos,
        sign * {_cell(places.INPUT)} AS input_tokens,
        sign * {_cell(places.OUTPUT)} AS output_tokens,
        sign * {_cell(places.CACHE_READ)} AS cache_read_tokens,
        sign * {_cell(places.CACHE_WRITE)} AS cache_write_tokens,
        sign * {_cell(places.REASONING)} AS reasoning_tokens,
        sign * (rare ->> 'ours')::BIGINT AS our_cost_nanos,
        rare ->> 'details' AS details,
        input_tokens - coalesce(cache_read_tokens, 0) - coalesce(cache_write_tokens, 0) AS beside_cache,
        if(sign * beside_cache < 0, 0, beside_cache) AS fresh_input_tokens,
        if(coalesce(cache_read_tokens, cache_write_tokens) IS NULL, 0, coalesce(input_tokens, 0)) AS measured_input_tokens,
        coalesce(input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, reasoning_tokens) AS any_count,
        if(any_count IS NULL AND details IS NULL, calls, 0) AS calls_without_usage
    FROM (SELECT * EXCLUDE (entries), unnest(entries) AS entry FROM {{}})
    WHERE entry[{places.SIGN + 1}] <> '0'"""

_COUNTS: Final = [name for name in SUMMED if name != "cost_nanos"]
_TOTALS: Final = f"""
    SELECT 0 AS position, NULL AS written, 'retention' AS reason, '{EXPIRED}' AS trace_id, 1 AS sign, NULL AS call_id,
        make_timestamp(hour * {HOUR // 1000}) AS called_at, basis, labels, NULL AS our_cost_nanos, NULL AS details,
        {", ".join(f"if(piece = 0, {name}, 0) AS {name}" for name in _COUNTS)},
        sign(whole_cost) * least(abs(whole_cost) - piece::HUGEINT * {MAX_ROW_COST}, {MAX_ROW_COST}) AS cost_nanos
    FROM (SELECT *, cost_units::HUGEINT * {NANOS} + cost_nanos AS whole_cost,
              unnest(range((abs(whole_cost) // {MAX_ROW_COST})::BIGINT + 1)) AS piece
          FROM {{}})
    WHERE whole_cost <> 0 OR {" OR ".join(f"{name} <> 0" for name in _COUNTS)}"""


class Loader:
    """Gathers rows of the table of entries, inside its caller's transaction on the ledger."""

    def __init__(self, duck: Duck, ledger: Ledger, own: Iterable[str]) -> None:
        self._duck, self._ledger = duck, ledger
        self.own: list[str] = []  # the user's dimensions: those given, and then those that it meets
        self.currencies: set[str] = set()
        self.rows = 0
        self._columns = [name for name in COLUMNS if name == "basis" or name not in BASIS_COLUMNS]
        self._table = duck.table({name: COLUMNS[name] for name in self._columns}, [])
        self._bases, self._known_bases = duck.table(BASIS_COLUMNS, []), set[int]()
        self._add_dimensions(own)

    def loaded(self) -> str:
        """A query for all that it has gathered."""
        names = [quoted(name) for name in (*COLUMNS, *(OWN_PREFIX + name for name in self.own))]
        selected = ", ".join(names).replace(
            '"calls_without_usage"', "if(outcome = 'ok', calls_without_usage, 0) AS calls_without_usage"
        )
        return f"SELECT {selected} FROM {self._table} JOIN {self._bases} USING (basis)"

    def days(self) -> list[int]:
        return [day for (day,) in self._duck.run(f"SELECT DISTINCT {UTC_DAY} FROM {self._table} ORDER BY 1")]

    def drop(self) -> None:
        self._duck.run(f"DROP TABLE {self._table}; DROP TABLE {self._bases}")

    def _add_dimensions(self, names: Iterable[str]) -> None:
        for name in names:
            self.own.append(name)
            self._columns.append(OWN_PREFIX + name)
            self._duck.run(f"ALTER TABLE {self._table} ADD COLUMN {quoted(OWN_PREFIX + name)} VARCHAR DEFAULT '{UNKNOWN}'")

    def _label_type(self, label_texts: Iterable[str]) -> str:
        """Inside a JSON text a quote is escaped, so the pattern finds only keys."""
        new_key = rf'[{{,]"(?!(?:{"|".join([*_NOT_OWN, *self.own])})":)([a-z][a-z0-9_]*)":'
        self._add_dimensions(sorted(set(re.findall(new_key, "".join(label_texts)))))
        return f"STRUCT({', '.join(f'{quoted(name)} VARCHAR' for name in (*LABEL_DIMENSIONS, 'run_id', *self.own))})"

    def load_entries(self, after: int, up_to: int, day: int | None = None, max_rows: int | None = None) -> int:
        """Of the parts between two positions. Returns the position that it reached."""
        query, values, select = _PARTS, [up_to], _ENTRIES
        if day is not None:
            query, values = f"{query} AND last_at >= ? AND first_at <= ?", [up_to, day * DAY, min(day * DAY + DAY, 1 << 63) - 1]
            select = f"SELECT * FROM ({select}) WHERE {UTC_DAY} = {day}"
        for rows in self._batches(f"{query} ORDER BY id LIMIT {PARTS_AT_ONCE}", after, values):
            columns = _PART_COLUMNS | {"label_sets": f"{self._label_type([labels for *_, labels, _ in rows])}[]"}
            lines = [
                f'{{"position":{position},"trace_id":"{run.hex()}","seconds":{written},"reason":"{reason}",'
                f'"label_sets":{labels},"entries":{entries}}}'.encode()
                for position, run, written, reason, labels, entries in rows
            ]
            self._insert(select, lines, columns, UNKNOWN)
            if max_rows is not None and self.rows >= max_rows:
                up_to = rows[-1][0]
                break
        self._load_bases()
        return up_to

    def _batches(self, query: str, after: int, values: list[int]) -> Iterator[list[Any]]:
        batch, size = list[Any](), 0
        while rows := self._ledger.tables.execute(query, (after, *values)).fetchall():
            batch += rows
            after, size = rows[-1][0], size + sum([len(labels) + len(entries) for _, _, _, _, labels, entries in rows])
            if size >= BYTES_AT_ONCE:
                yield batch
                batch, size = [], 0
        if batch:
            yield batch

    def load_totals(self, day: int) -> None:
        """What retention has left of a day."""
        numbers = ("hour", "basis", *TOTALLED)
        query = f"SELECT labels, {', '.join(numbers)} FROM totals WHERE hour >= ? AND hour < ?"
        template = '{"labels":%s,' + ",".join(f'"{name}":%d' for name in numbers) + "}"
        cursor = self._ledger.tables.execute(query, (day * DAY // HOUR, (day + 1) * DAY // HOUR))
        while rows := cursor.fetchmany(TOTALS_AT_ONCE):
            columns = {"labels": self._label_type([labels for labels, *_ in rows]), **dict.fromkeys(numbers, "BIGINT")}
            self._insert(_TOTALS, [(template % row).encode() for row in rows], columns, EXPIRED)
        self._load_bases()

    def _insert(self, select: str, lines: list[bytes], columns: dict[str, str], missing_person: str) -> None:
        values = {name: f"coalesce(labels.{quoted(name)}, '{UNKNOWN}')" for name in LABEL_DIMENSIONS}
        values |= {OWN_PREFIX + name: f"coalesce(labels.{quoted(name)}, '{UNKNOWN}')" for name in self.own}
        values |= {name: f"coalesce(labels.{quoted(name)}, '{missing_person}')" for name in PER_RUN}
        values["run_id"] = "coalesce(nullif(labels.run_id, ''), trace_id)"
        selected = ", ".join(values.get(name) or quoted(name) for name in self._columns)
        with self._duck.json_lines(lines, columns) as source:
            ((count,),) = self._duck.run(f"INSERT INTO {self._table} SELECT {selected} FROM ({select.format(source)})")
        self.rows += count

    def _load_bases(self) -> None:
        new = {number for (number,) in self._duck.run(f"SELECT DISTINCT basis FROM {self._table}")} - self._known_bases
        self._duck.insert(self._bases, BASIS_COLUMNS, map(self._basis, new))
        self._known_bases |= new

    def _basis(self, number: int) -> list[object]:
        basis = self._ledger.dictionary.basis(number)
        terms = basis.terms
        if terms.family is None and terms.route.model:  # a call from 0.1
            terms = replace(terms, family=self._pricer.named(terms.route).family)
        self.currencies.add(terms.currency)
        call = Call(b"", [], 0, {}, basis.emitters, None, basis.failed, basis.sampled, None, 0, None, terms)
        return [*(dimension_of(call, name) for name in OF_BASIS), terms.rates, terms.estimated, basis.sampled, number]

    @cached_property
    def _pricer(self) -> Pricer:
        return Pricer(PriceSettings(), Problems())
