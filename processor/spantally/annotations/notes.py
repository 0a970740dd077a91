"""What correcting a span needs to know of its run: what the ledger says, and what has been forwarded already."""

from typing import final

from spantally.model.call import Call
from spantally.model.run_summary import Group, RunSummary
from spantally.model.sums import Sums


@final
class Sent:
    """What has been forwarded of one run."""

    def __init__(self, run: bytes) -> None:
        self.run = run
        self.spans: set[bytes] = set()
        self.owners: dict[bytes, bool] = {}  # whether each had usage to carry
        self.has_root = False
        self.summarised: int | None = None  # how many calls the final summary had, or have since been reported late
        self.is_long = False  # `spans` and `owners` have only those that were asked for, or are new
        self.has_calls = False
        self.has_changed = False


@final
class Notes:
    """What the ledger says of one run."""

    def __init__(self, calls: dict[bytes, Call], summary: RunSummary, sent: Sent) -> None:
        self.calls = calls  # the current row of each view and aggregate, which may belong to another run
        self.summary = summary
        self.sent = sent
        # These two are worked out only when a summary is to be written.
        self.totals: dict[Group, Sums] = {}  # of the calls that belong to the run
        self.undecided: Call | None = None  # an aggregate that may yet add to them
