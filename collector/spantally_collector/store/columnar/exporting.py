"""Writes calls or entries as CSV, JSON lines or Parquet. DuckDB makes the text, a sorted piece at a time."""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO, Final, NamedTuple, TextIO

from spantally.model.times import DAY
from spantally_collector.errors import UserError
from spantally_collector.query.periods import Period
from spantally_collector.query.source import Filter
from spantally_collector.store.columnar.columns import literal, quoted
from spantally_collector.store.columnar.snapshot import Snapshot
from spantally_collector.store.columnar.views import ISO_TIME, shown

ROWS_IN_A_PIECE: Final = 200_000
POSITIONS_IN_A_PIECE: Final = 50_000
_COUNTS: Final = (
    "calls", "input_tokens", "fresh_input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens", "reasoning_tokens",
)  # fmt: skip


class Selection(NamedTuple):
    where: Sequence[Filter]
    period: Period
    dimensions: Sequence[str]
    after: int | None = None  # the signed entries after this position, in place of the calls


def _decimal(nanos: str) -> str:
    return f"rtrim(rtrim(({nanos}::DECIMAL(28, 0) * 0.000000001)::VARCHAR, '0'), '.')"


def _entries(snapshot: Snapshot, selection: Selection, after: int, up_to: int) -> str:
    return f"(FROM {snapshot.entries(selection.where, selection.period)} WHERE position > {after} AND position <= {up_to})"


def _pieces(snapshot: Snapshot, selection: Selection) -> Iterator[str]:
    """There is at least one."""
    if (after := selection.after) is not None:
        for first in range(after, max(snapshot.position, after + 1), POSITIONS_IN_A_PIECE):
            yield f"{_entries(snapshot, selection, first, first + POSITIONS_IN_A_PIECE)} ORDER BY position, sign, called_at"
        return
    (since, until), rows = selection.period, 0
    edges = [since]
    for day in snapshot.days(selection.period):
        if rows >= ROWS_IN_A_PIECE:
            edges.append(day * DAY)
            rows = 0
        rows += snapshot.rows_in_files(day)
    for piece in zip(edges, [*edges[1:], until], strict=True):
        yield f"{snapshot.calls(selection.where, Period(*piece))} ORDER BY called_at, trace_id, call_id"


def _fields(snapshot: Snapshot, selection: Selection, formula_starts: Sequence[str] | None) -> dict[str, str]:
    """With `formula_starts` they are for CSV."""

    def text(column: str) -> str:
        if formula_starts is None:
            return column
        pattern = literal(f"^ *[{''.join(f'{chr(92)}x{{{ord(start):x}}}' for start in formula_starts)}]")
        return f"if(regexp_matches({column}, {pattern}), '''' || {column}, nullif({column}, ''))"

    in_the_log = {"position": "position", "written": ISO_TIME.format("written"), "reason": "reason", "sign": "sign"}
    return {
        **({} if selection.after is None else in_the_log),
        "time": ISO_TIME.format("called_at"),
        "trace_id": "trace_id",
        "call_id": "call_id",
        **{name: text(snapshot.column(name)) for name in selection.dimensions},
        **{name: name for name in _COUNTS},
        "details": "details::JSON" if formula_starts is None else "details",
        "cost": _decimal("cost_nanos"),
        **{name: text(name) for name in ("currency", "provenance", "source", "price_revision")},
        "our_cost": _decimal("our_cost_nanos"),
        "estimated": "estimated",
        "sampled_upstream": "sampled_upstream",
        "emitter": text("emitter"),
    }


def _copy(snapshot: Snapshot, query: str, options: str) -> Path:
    if snapshot.duck.scratch is None:
        raise UserError("An export needs a folder for temporary files. Name one in $TMPDIR.")
    path = snapshot.duck.scratch / "export"
    snapshot.duck.run(f"COPY ({query}) TO {literal(str(path))} ({options}, USE_TMP_FILE false)")
    return path


def write_text(snapshot: Snapshot, selection: Selection, out: TextIO, formula_starts: Sequence[str] | None) -> None:
    """JSON lines, or CSV if it is told what a spreadsheet would take for the start of a formula."""
    selected = ", ".join(f"{value} AS {quoted(name)}" for name, value in _fields(snapshot, selection, formula_starts).items())
    snapshot.duck.run("SET threads = 1")  # several would each hold their share of the sorted text in memory
    for number, piece in enumerate(_pieces(snapshot, selection)):
        options = "FORMAT json" if formula_starts is None else f"FORMAT csv, HEADER {not number}, NEW_LINE '\\r\\n'"
        with _copy(snapshot, f"SELECT {selected} FROM (FROM {piece})", options).open(encoding="utf-8", newline="") as text:
            while chunk := text.read(1 << 20):
                out.write(chunk)


def write_parquet(snapshot: Snapshot, selection: Selection, out: BinaryIO) -> None:
    if selection.after is None:
        rows = snapshot.calls(selection.where, selection.period)
    else:
        rows = _entries(snapshot, selection, selection.after, snapshot.position)
    snapshot.duck.run("SET preserve_insertion_order = false")  # or else finished row groups wait in memory for their turn
    options = "FORMAT parquet, COMPRESSION zstd, ROW_GROUP_SIZE 30720"
    with _copy(snapshot, shown(snapshot, rows, selection.dimensions), options).open("rb") as file:
        shutil.copyfileobj(file, out)
