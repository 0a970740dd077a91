"""The tables `calls` and `entries` as users see them in `spantally sql` and in Parquet exports. See docs/open-data.md."""

from collections.abc import Sequence
from typing import Final

from spantally.model.call import LABEL_DIMENSIONS, UNKNOWN
from spantally_collector.store.columnar.columns import COLUMNS, OWN_PREFIX, literal, quoted
from spantally_collector.store.columnar.snapshot import Snapshot

ISO_TIME: Final = "strftime({}, '%Y-%m-%dT%H:%M:%S.%gZ')"
_NOT_LABELS: Final = ("run_id", "provider", "model", "outcome")
# They come first, as in SQLite's view.
_FIRST: Final = (
    "trace_id", "call_id", "time", "tenant", "user", "session", "agent", "provider", "model", "outcome", "labels", "calls",
    "input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens", "reasoning_tokens", "cost_nanos", "currency",
    "provenance", "source", "price_revision", "estimated",
)  # fmt: skip


def shown(snapshot: Snapshot, rows: str, dimensions: Sequence[str]) -> str:
    """A query for all of a table of entries. A dimension of the user's own also gets its plain name, if no column has it."""
    own = list(dict.fromkeys([*snapshot.own, *(name for name in dimensions if name not in (*LABEL_DIMENSIONS, *_NOT_LABELS))]))
    own_columns = {name: quoted(OWN_PREFIX + name) if name in snapshot.own else literal(UNKNOWN) for name in own}
    labels = {name: quoted(name) for name in LABEL_DIMENSIONS} | own_columns
    pairs = [f"{literal(name)}, nullif({column}, '{UNKNOWN}')" for name, column in labels.items()]
    columns = {name: quoted(name) for name in (*_FIRST, *COLUMNS) if name != "basis"} | {
        "time": ISO_TIME.format("called_at"),
        # A patch leaves out the keys that are null.
        "labels": f"json_merge_patch('{{}}', json_object({', '.join(pairs)}, 'run_id', nullif(run_id, trace_id)))::VARCHAR",
        "cost": "cost_nanos::DECIMAL(28, 0) * 0.000000001",
    }
    columns |= {OWN_PREFIX + name: column for name, column in own_columns.items()}
    columns |= {name: column for name, column in own_columns.items() if name not in columns}
    return f"SELECT {', '.join(f'{value} AS {quoted(name)}' for name, value in columns.items())} FROM {rows}"
