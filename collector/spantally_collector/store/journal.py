"""The records of acknowledged requests, until they are in the ledger, and those that could not be put there."""

from collections.abc import Iterator

from spantally.encoding.label_table import label_sets_in
from spantally.encoding.records import RecordDecoder, encode_records
from spantally.model.record import Record
from spantally_collector.store.database import Database
from spantally_collector.store.dictionary import Dictionary
from spantally_collector.store.tables import blob


class Journal:
    def __init__(self, database: Database, dictionary: Dictionary) -> None:
        self._database = database
        self._dictionary = dictionary

    def _encode(self, records: list[Record]) -> tuple[bytearray, str]:
        encoded = encode_records(records, b"", self._dictionary)
        return blob(encoded.data()), encoded.labels.as_json()

    def decode(self, records: bytes, labels: str) -> list[Record]:
        return RecordDecoder(self._dictionary).decode(records, b"", label_sets_in(labels))

    def append(self, records: list[Record]) -> None:
        if records:
            encoded, labels = self._encode(records)
            self._database.execute("INSERT INTO journal VALUES (NULL, ?, ?, ?)", (records[-1].arrived, encoded, labels))

    def rows(self) -> Iterator[tuple[int, float, bytes, str]]:
        return self._database.execute("SELECT id, arrived, records, labels FROM journal ORDER BY id")

    def truncate(self, oldest_needed: float | None) -> None:
        """Drops the rows before the first that arrived then."""
        needed = "SELECT id FROM journal WHERE arrived >= ? ORDER BY id LIMIT 1"
        self._database.execute(f"DELETE FROM journal WHERE id < coalesce(({needed}), 1 << 62)", (oldest_needed,))

    def set_aside(self, records: list[Record]) -> None:
        """Keeps the records of a run that could not be resolved."""
        self._database.execute("INSERT INTO unresolved VALUES (NULL, ?, ?, ?)", (records[0].run, *self._encode(records)))

    def set_row_aside(self, number: int) -> None:
        self._database.execute("INSERT INTO unresolved SELECT NULL, x'', records, labels FROM journal WHERE id = ?", (number,))

    def take_back(self, now: float) -> None:
        """Returns all that was set aside to the journal, for another try."""
        rows = "SELECT NULL, ?, records, labels FROM unresolved GROUP BY records, labels ORDER BY min(id)"
        self._database.execute(f"INSERT INTO journal {rows}", (now,))
        self._database.execute("DELETE FROM unresolved")


def oldest_arrival(database: Database) -> float | None:
    """Of the records that are stored and not yet resolved."""
    row = database.execute("SELECT arrived FROM journal ORDER BY id LIMIT 1").fetchone()
    return float(row[0]) if row else None


def latest_arrival(database: Database) -> float:
    row = database.execute("SELECT arrived FROM journal ORDER BY id DESC LIMIT 1").fetchone()
    return float(row[0]) if row else 0


def unresolved_runs(database: Database) -> list[str]:
    return [run.hex() for (run,) in database.execute("SELECT DISTINCT run FROM unresolved LIMIT 100")]
