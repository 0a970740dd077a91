"""The columns of the table of entries, and how names and values are written in DuckDB's SQL.

docs/open-data.md describes these columns to users. After a change, raise `manifest.LAYOUT`, and the files are rebuilt.
"""

from collections.abc import Iterable, Mapping
from typing import Final

from spantally.model.call import LABEL_DIMENSIONS
from spantally.model.sums import SUMS
from spantally.model.times import DAY

OWN_PREFIX: Final = "label_"  # before a dimension of the user's own, whose name might be any other column's
# Dimensions that a call has from its basis, with their columns.
OF_BASIS: Final = {
    name: "price_revision" if name == "revision" else name
    for name in (
        "provider", "model", "outcome", "canonical_model", "model_family", "requested_model", "tier", "server", "emitter",
        "currency", "provenance", "source", "revision",
    )
}  # fmt: skip
BASIS_COLUMNS: Final = {
    **dict.fromkeys([*OF_BASIS.values(), "rates"], "VARCHAR"),
    "estimated": "BOOLEAN",
    "sampled_upstream": "BOOLEAN",
    "basis": "INTEGER",
}
# In the order of `Sums`. A reversal has them with the opposite sign.
SUMMED: Final = tuple("cost_nanos" if name == "cost" else name for name in SUMS)
COLUMNS: Final = {
    "position": "BIGINT",
    "written": "TIMESTAMP",
    "reason": "VARCHAR",
    "sign": "TINYINT",
    "called_at": "TIMESTAMP",
    **dict.fromkeys(["trace_id", "call_id", "run_id", *LABEL_DIMENSIONS], "VARCHAR"),
    **BASIS_COLUMNS,
    **dict.fromkeys([*SUMMED, "our_cost_nanos"], "BIGINT"),
    "details": "VARCHAR",
}
UTC_DAY: Final = f"(epoch_us(called_at) // {DAY // 1000})"  # counted from 1970


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    """SQL's text cannot hold a NUL, though a value can."""
    if "\0" in text:
        return f"decode(from_hex('{text.encode().hex()}'))"
    return "'" + text.replace("'", "''") + "'"


def literals(texts: Iterable[str]) -> str:
    return ", ".join(map(literal, texts))


def moment(at: int) -> str:
    """Takes Unix nanoseconds. The columns have microseconds, as the edges of periods do."""
    return f"make_timestamp({-(-at // 1000)})"


def definitions(columns: Mapping[str, str]) -> str:
    return ", ".join(f"{quoted(name)} {kind}" for name, kind in columns.items())
