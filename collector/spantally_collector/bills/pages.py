"""Finds the pages that are missing from a report that an API gives in several."""

from collections.abc import Iterator, Sequence
from typing import Final, NamedTuple

from spantally_collector.bills.lines import FileLines, hull
from spantally_collector.bills.tables import Page
from spantally_collector.query.periods import Period, timestamp

# LiteLLM's older endpoint gives the newest rows up to this many, and does not say that it left any out.
LITELLM_MAX_ROWS: Final = 10_000
MAX_PAGES_NAMED: Final = 10


class _Page(NamedTuple):
    file: FileLines
    page: Page
    period: Period | None

    @property
    def report(self) -> str | None:
        """A page of idle days may belong to any."""
        name = self.file.reader.layout.name
        return None if name.endswith("-idle") else name

    def is_followed_by(self, other: "_Page") -> bool:
        """Unless a page as long as this one would fit between them."""
        if other is self or not (self.period and other.period):
            return False
        if self.report and other.report and self.report != other.report:
            return False
        is_later = other.period.until > self.period.until or (other.period.until == self.period.until and not other.page.has_more)
        return is_later and other.period.since - self.period.until < self.period.until - self.period.since


def missing_pages(files: Sequence[FileLines]) -> Iterator[str]:
    pages = [
        _Page(file, page, hull(map(file.page_times.get, range(page.first_row, page.last_row + 1))))
        for file in files
        for page in file.reader.table.pages
    ]
    for one in pages:
        is_needed = one.period is None or one.period.until < one.file.wanted.until
        if one.page.has_more and is_needed and not any(map(one.is_followed_by, pages)):
            where = f"from {timestamp(one.period.until)} on" if one.period else "that follows"
            yield f"{one.file.reader.table.name} has more pages (has_more). Fetch the page {where}, and give them together."

    numbers = {one.page.number for one in pages}
    count = max((one.page.pages or 0 for one in pages if one.page.number is not None), default=0)
    if absent := [number for number in range(1, min(count, len(pages) + MAX_PAGES_NAMED) + 1) if number not in numbers]:
        shown = ", ".join(map(str, absent)) + " and more" * (count > len(pages) + MAX_PAGES_NAMED)
        yield f"The log has {count:,} pages, and these are missing: {shown}. Give all of them together."

    for file in files:
        table = file.reader.table
        if not (file.reader.layout.is_invoice or table.pages or table.is_from_spreadsheet) and file.rows == LITELLM_MAX_ROWS:
            yield f"{table.name} has exactly {file.rows:,} rows, where /spend/logs stops. Fetch the pages of /spend/logs/v2."
