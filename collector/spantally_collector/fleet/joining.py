"""A ledger that joins a fleet brings along the totals that its retention has left of older calls."""

from hashlib import blake2b

from spantally.model.call import Call
from spantally.model.sums import Sums
from spantally_collector.fleet.resolver import FleetResolver
from spantally_collector.store.ledger import Ledger
from spantally_collector.store.retention import add_totals, totals_of_day


def _digest(totals: list[tuple[Call, Sums]]) -> bytes:
    return blake2b(ascii([(call.row(), sums.values()) for call, sums in totals]).encode(), digest_size=16).digest()


def bring_totals(local: Ledger, fleet: FleetResolver) -> None:
    """A day is known by its content, so that a copy of the same ledger adds nothing."""
    for day in sorted(local.reduced_days()):
        totals = totals_of_day(local, day)
        if fleet.ledger.tables.execute(
            "INSERT INTO joined_totals VALUES (?) ON CONFLICT DO NOTHING", (_digest(totals),)
        ).rowcount:
            fleet.scrub([call for call, _ in totals])
            add_totals(fleet.ledger, totals)
