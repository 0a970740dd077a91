"""Errors that name the party at fault."""

from typing import Final

from spantally.problems import Cause

STORE_FAILED: Final = Cause(
    "store_failed",
    "The data folder could not be written. Requests were refused for their senders to retry, and nothing stored was lost.",
    "Free some disk or lower runs.remember_bytes. If the detail says that the store is malformed, restore a backup.",
)


class UserError(Exception):
    """Something that the user can put right. The command line prints its message, with no traceback, and exits with 2."""


class Overloaded(Exception):
    """A request that was not stored, for want of room or time. The sender should try again."""


class StoreFailed(Exception):
    """What was committed may not be on the disk."""
