"""Errors that name the party at fault."""


class UserError(Exception):
    """Something that the user can put right. The command line prints its message, with no traceback, and exits with 2."""


class Overloaded(Exception):
    """A request that was not stored, for want of room or time. The sender should try again."""
