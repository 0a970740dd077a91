"""Drops the records that no call needs. Views, aggregates and all that lies above them stay for as long as the ledger does."""

from spantally.accounting.run import Run
from spantally.accounting.store import Changes
from spantally.accounting.workspace import Workspace
from spantally.model.record import RESTATED, Record


def forget_idle_records(workspace: Workspace, ids: list[int]) -> Changes:
    parts = workspace.read(ids)
    workspace.open([part.run for part in parts])
    barren: set[Record] = set()
    for part in parts:
        run = workspace.runs[part.run]
        has_views = not run.is_whole or any(record.view is not None for record in run.records.values())
        kept = [
            record
            for record in part.records
            if record.flags & RESTATED or (has_views and _is_needed(workspace, run, record, barren))
        ]
        if len(kept) < len(part.records):
            part.records = kept
            workspace.changes.changed_parts.append(part)
    workspace.close()
    return workspace.changes


def _is_needed(workspace: Workspace, run: Run, top: Record, barren: set[Record]) -> bool:
    """`barren` are known to have no view at or below them."""
    if top.is_root():
        return True
    seen: set[Record] = set()
    level = [top]
    while level := [record for record in level if record not in seen and record not in barren]:
        if any(record.view is not None for record in level):
            return True
        seen.update(level)
        level = workspace.children(run, level)
    barren.update(seen)
    return False
