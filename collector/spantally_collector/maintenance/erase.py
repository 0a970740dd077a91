"""Removes identities from all that a store holds, and keeps the money."""

import time
from collections.abc import Collection, Iterable

from spantally.redaction.erasure import overwrite_names
from spantally_collector.compression import pack, unpack
from spantally_collector.store import erasure
from spantally_collector.store.budget_totals import BudgetTotals
from spantally_collector.store.columnar.folder import discard_day_files
from spantally_collector.store.database import Database
from spantally_collector.store.ledger import Ledger
from spantally_collector.store.tables import Tables
from spantally_collector.store.tombstones import NOTICE_SECONDS, Erasures, Identity, Tombstone, named_after


def identities_of(user: str, tables: Tables, sources: Iterable[str]) -> set[Identity]:
    """The user, and whatever is named after them in these tables."""
    label_sets = (labels for table in sources for labels in erasure.label_sets_of(tables, table, user))
    return {("user", user), *(identity for labels in label_sets for identity in named_after(user, labels))}


def bury(tables: Tables, tombstones: Iterable[Tombstone]) -> Erasures:
    erasures = Erasures(tables)
    with tables.transaction():
        erasures.add(tombstones)
    return erasures


def _erase_from_ledger(ledger: Ledger, erasures: Erasures) -> int:
    calls = erasure.erase_from_parts(ledger, erasures)
    with ledger.tables.transaction():
        erasure.erase_from_derived(ledger.tables, erasures)
        BudgetTotals(ledger).erase(erasures.is_erased)
    return calls


def erase_from_ledger(ledger: Ledger, tombstones: Iterable[Tombstone]) -> int:
    """For a ledger whose writers look for new erasures in each transaction. Returns how many calls changed."""
    return _erase_from_ledger(ledger, bury(ledger.tables, tombstones))


def erase_from_folder(
    database: Database, tombstones: Iterable[Tombstone], names: Iterable[str] = (), user_keys: Collection[str] = ()
) -> int:
    """Returns how many calls changed. Without `names`, they are learnt from the tombstones as they turn up.

    Old pages stay in the write-ahead log until `database.empty_log()` succeeds.
    """
    erasures = bury(database, tombstones)
    time.sleep(4 * NOTICE_SECONDS)  # from then on, nothing new is stored with these identities
    erasure.erase_from_journal(database, erasures)
    calls = _erase_from_ledger(Ledger(database), erasures)
    found = {*names, *erasures.found}
    erasure.rewrite_bodies(database, "held", lambda signal, body: overwrite_names(signal, body, found, user_keys))
    erasure.rewrite_bodies(database, "outbox", lambda signal, body: pack(overwrite_names(signal, unpack(body), found, user_keys)))
    discard_day_files(database.folder)
    erasure.wipe_free_pages(database)
    return calls
