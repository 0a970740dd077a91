"""What a data folder notes of its place in the fleet."""

from typing import Final

import msgspec
from msgspec import Struct

from spantally_collector.store.ledger import Ledger

FOLLOWER: Final = "fleet"


class Progress(Struct):
    token: str = ""  # of the receipt that goes with its cursor; empty until it has reached a fleet
    set_aside: list[int] = []  # parts that the fleet's ledger could not take
    amended_up_to: int | None = None  # how far it has followed the fleet's log for calls that were repriced or relabelled


def read_progress(local: Ledger) -> Progress:
    return msgspec.convert(local.tables.get(FOLLOWER) or {}, Progress)


def write_progress(local: Ledger, progress: Progress) -> None:
    local.tables.put(FOLLOWER, progress)


def set_membership(local: Ledger, is_member: bool) -> None:
    """A member's log is kept until it has been copied. One that leaves and comes back copies all of it again."""
    if is_member != (local.cursor(FOLLOWER) is not None):
        with local.tables.transaction():
            local.move_cursor(FOLLOWER, 0 if is_member else None)


def backlog_of(local: Ledger) -> int:
    return local.last_part() - (local.cursor(FOLLOWER) or 0)
