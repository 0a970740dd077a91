"""What a bill is, once it has been read. Money is in billionths of its currency's unit."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date, tzinfo
from enum import StrEnum
from typing import Final, NamedTuple

from spantally_collector.query.periods import Period

# The bucket of usage that is no model's tokens, such as web searches, guardrails and cache storage.
EXTRA: Final = "extra"


class Kind(StrEnum):
    usage = "usage"
    fixed = "fixed"  # provisioned throughput, reservations and seats
    tax = "tax"
    credit = "credit"  # also discounts, refunds and rounding
    correction = "correction"  # of a month that was invoiced before; it is dated in the month that bills it
    other = "other"  # a service that is not about models, with its tax and credits


@dataclass(frozen=True)
class Spelling:
    """What the user says of files that could be read in two ways."""

    decimal_mark: str | None = None
    day_first: bool | None = None
    currency: str | None = None  # of amounts that name none, or only `$`


class BillFile(NamedTuple):
    name: str  # its path, and after a colon its name in a zip archive
    sha256: str  # of the file as it is on the disk
    layout: str


@dataclass(frozen=True, slots=True)
class BillLine:
    """The rows of one file that are alike in all but their figures, added up."""

    provider: str | None  # as the ledger names it
    kind: Kind
    day: date | None  # in the bill's time zone; None if the file has no dates
    last_day: date | None  # later than `day` if a row is for several days
    accounts: tuple[tuple[str, str], ...]  # each column that may name the account, with its value
    service: str
    description: str  # the meter, as the bill spells it
    model: str | None  # the bill's name for it; `model_names.model_key` makes it comparable with the ledger's
    is_name_exact: bool  # false if this service is known to bill a model under another's name
    bucket: str | None  # input, cache_read, cache_write, output or EXTRA, if the row is for one
    amount: int
    currency: str
    file: str
    line: int  # of the first row. In JSON and Parquet it counts rows, and in a large CSV rows and the header
    rows: int = 1
    tokens: int | None = None
    usd_amount: int | None = None  # if the bill is in another currency and says so
    amortized: int = 0  # what usage with no amount of its own drew from a purchase; not in `amount`
    own_key: int = 0  # what a gateway's calls cost at their provider, on the customer's key; not in `amount`

    @property
    def account(self) -> str | None:
        return self.accounts[0][1] if self.accounts else None


class Request(NamedTuple):
    """A row that stands for one call."""

    ids: tuple[str, ...]
    at: int | None
    model: str | None
    amount: int
    currency: str
    file: str
    line: int


@dataclass(frozen=True)
class Bill:
    """All that some files say of one provider, in the period that was asked for."""

    provider: str | None  # None for a plain table that names none
    is_invoice: bool  # false for a gateway's own log, whose lines name the providers that bill the same calls
    lines: tuple[BillLine, ...]
    files: tuple[BillFile, ...]
    zone: tzinfo  # of its days, and so of its month
    covered: Period | None  # from its first row to its last; None if it has none in the period
    gaps: tuple[Period, ...]  # the rest of the period. A cloud has no rows for idle days, so ask the ledger if a gap matters
    missing_pages: tuple[str, ...]  # a sentence for each
    has_amounts: bool  # false if it is only a usage report
    usage_report: tuple[BillLine, ...]  # tokens without money
    usage_report_covers: Period | None
    requests: Callable[[], Iterator[Request]] | None  # reads the files again, if they have request ids

    @property
    def covers_period(self) -> bool:
        return not self.gaps and not self.missing_pages

    def totals(self, *kinds: Kind) -> dict[str, int]:
        """By currency: of these kinds, or of all but other services."""
        totals: Counter[str] = Counter()
        for line in self.lines:
            if line.kind in kinds or (not kinds and line.kind is not Kind.other):
                totals[line.currency] += line.amount
        return dict(totals)


class BillSet(NamedTuple):
    bills: list[Bill]
    notes: list[str]  # what the user should know of how the files were read
