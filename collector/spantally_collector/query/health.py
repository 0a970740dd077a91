"""What an instance has noted about itself, beside its ledger."""

from typing import Any, NamedTuple

from spantally.problems import Cause, Lookalike


class Problem(NamedTuple):
    cause: Cause
    emitter: str
    detail: str
    times: int
    last_at: float
    worth: int  # in billionths of a US dollar


class Health(NamedTuple):
    problems: list[Problem]
    lookalikes: list[Lookalike]
    pending_calls: int
    waiting_batches: int  # of records that are stored, and may not be in the ledger yet
    unresolved_runs: list[str]  # their records are kept, and are tried again at each start
    records_by_emitter: dict[str, int]
    token_metrics: dict[str, Any] | None
    forward: dict[str, Any] | None
    replica: dict[str, Any] | None
