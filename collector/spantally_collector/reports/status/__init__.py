"""What was counted, what was not and why, and what would fix it."""

from typing import Any

from spantally.prices import Pricer
from spantally.problems import Problems
from spantally.redaction.identities import mask_credentials
from spantally_collector.config.model import Config
from spantally_collector.query.health import Health
from spantally_collector.reports import open_source
from spantally_collector.reports.status.emitters import emitter_rows, sender_rows
from spantally_collector.reports.status.labels import label_sections
from spantally_collector.reports.status.problems import Adviser, problem_sections
from spantally_collector.reports.status.sums_so_far import summed_calls
from spantally_collector.store.database import Database
from spantally_collector.store.health import read_health
from spantally_collector.store.queries import LedgerSource


def read_status(config: Config, source: LedgerSource, health: Health) -> dict[str, Any]:
    pricer = Pricer(config.prices, Problems())
    emitters = emitter_rows(source, health.records_by_emitter)
    adviser = Adviser(config, pricer, source, [row["emitter"] for row in emitters if row["calls"]])
    status = {
        "pending_calls": health.pending_calls,
        "waiting_batches": health.waiting_batches,
        "unresolved_runs": health.unresolved_runs,
        "emitters": emitters,
        "labels": label_sections(source, config, pricer, health.lookalikes),
        "problems": problem_sections(health.problems + summed_calls(source.snapshot), adviser),
        "senders": sender_rows(source, health.token_metrics),
        "forward": health.forward,
        "replica": health.replica,
    }
    return {name: _masked(part) for name, part in status.items()}


def local_status(config: Config, max_backlog: int = 0) -> dict[str, Any]:
    with open_source(config, local=True, warns=False, max_backlog=max_backlog) as source:
        assert isinstance(source.ledger.tables, Database)
        return read_status(config, source, read_health(source.ledger.tables))


def _masked(value: Any) -> Any:
    """A backend's answer may quote a key, and so may what was stored before names were checked."""
    if isinstance(value, dict):
        return {name: _masked(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_masked(item) for item in value]
    return mask_credentials(value) if isinstance(value, str) else value
