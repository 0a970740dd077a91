"""How much of an instance's log PostgreSQL has. Both sides note it, since either may be put back from a backup.

The data folder has a cursor, and the token of the process that last moved it. PostgreSQL has a receipt for each token. Copying
goes on from the lower of the two, and what is copied twice counts once. Copies of one data folder may be running, so no process
takes over another's receipt.

A receipt also counts its process's commits. If the last is there, so is all that the process had read by then.
"""

from typing import Final

from spantally_collector.store.tables import Tables

# An instance that was behind, and is silent for longer, is taken to be gone.
LAGGARD_SECONDS: Final = 600


def turns_of(fleet: Tables, token: str) -> int:
    row = fleet.execute("SELECT turns FROM receipts WHERE token = ?", (token,)).fetchone()
    return int(row[0]) if row else 0


def count_turn(fleet: Tables, token: str) -> int:
    query = "INSERT INTO receipts VALUES (?, 0, 1) ON CONFLICT (token) DO UPDATE SET turns = receipts.turns + 1 RETURNING turns"
    return int(fleet.execute(query, (token,)).fetchone()[0])


def position_of(fleet: Tables, token: str) -> int:
    row = fleet.execute("SELECT position FROM receipts WHERE token = ?", (token,)).fetchone()
    return int(row[0]) if row else 0


def note_position(fleet: Tables, token: str, position: int, behind_at: float | None) -> None:
    fleet.execute("UPDATE receipts SET position = ?, behind_at = ? WHERE token = ?", (position, behind_at, token))


def retire(fleet: Tables, token: str) -> None:
    """Another process has taken over its data folder."""
    fleet.execute("UPDATE receipts SET behind_at = NULL WHERE token = ?", (token,))


def has_laggards(fleet: Tables, now: float) -> bool:
    return bool(fleet.execute("SELECT 1 FROM receipts WHERE behind_at > ? LIMIT 1", (now - LAGGARD_SECONDS,)).fetchone())
