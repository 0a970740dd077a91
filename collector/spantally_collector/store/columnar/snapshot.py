"""One unchanging view of the ledger's entries in DuckDB: the day files that still hold, and the rest straight from the log.

To add a query, build its SQL on `entries` or `calls`, name dimensions through `column`, and pass it to `duck.run` or
`duck.stream`. columns.py lists the columns. Since a reversal's numbers are negative, a plain sum over `entries` is the ledger,
and with `position <= P` it is the ledger as it was at that position. A group whose signs add up to 0 has no call left.
"""

import glob
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Final

from spantally.model.call import LABEL_DIMENSIONS, UNKNOWN
from spantally.model.times import DAY
from spantally_collector.query.periods import ALL_TIME, Period
from spantally_collector.query.source import Filter
from spantally_collector.store.columnar.columns import OF_BASIS, OWN_PREFIX, literal, literals, moment, quoted
from spantally_collector.store.columnar.duck import Duck
from spantally_collector.store.columnar.loading import Loader
from spantally_collector.store.columnar.manifest import Checked, File, path_of
from spantally_collector.store.ledger import Ledger

MAX_LITERALS: Final = 1000


def rows_of_files(folder: Path, files: Iterable[tuple[int, File]], own: Sequence[str]) -> str:
    """A query for some days' files. Those from before a dimension was met get its column too."""
    paths: dict[int, list[str]] = defaultdict(list)
    for day, file in files:
        paths[file.own].append(glob.escape(str(path_of(folder, day, file.first))))
    return " UNION ALL ".join(
        f"SELECT *{''.join(f', {literal(UNKNOWN)} AS {quoted(OWN_PREFIX + name)}' for name in own[count:])} "
        f"FROM read_parquet([{literals(some)}], hive_partitioning = false)"
        for count, some in paths.items()
    )


def _like(pattern: str) -> str:
    return literal(pattern.lower().replace("\\", "\\\\").replace("%", "\\%").replace("_", "\\_").replace("*", "%"))


class Snapshot:
    def __init__(self, duck: Duck, ledger: Ledger, folder: Path, checked: Checked, configured: Collection[str]) -> None:
        """`configured` are the config's dimensions, which come before derived ones of the same name."""
        self.duck, self.folder, self._configured = duck, folder, configured
        self.position = ledger.last_part()
        manifest = checked.manifest
        loader = Loader(duck, ledger, manifest.own)
        for day in checked.stale_days:
            loader.load_entries(*checked.positions_of(day), day)
            loader.load_totals(day)
        loader.load_entries(manifest.position, self.position)
        self._from_log, self._days_from_log = loader.loaded(), set(loader.days())
        self._files = {number: day.files for number, day in manifest.days.items() if number not in checked.stale_days}
        self.own = loader.own
        self.summed: dict[str, str] = {}  # tables that later queries may use again, by what they sum
        self.currencies = {*manifest.currencies, *loader.currencies}  # and perhaps some that are no longer in use

    def days(self, period: Period = ALL_TIME) -> list[int]:
        """The UTC days, counted from 1970, that may have entries in a period."""
        days = {day for day, files in self._files.items() if files} | self._days_from_log
        return sorted(day for day in days if period.since // DAY <= day <= (period.until - 1) // DAY)

    def rows_in_files(self, day: int) -> int:
        return sum(file.rows for file in self._files.get(day, ()))

    def column(self, dimension: str) -> str:
        """The SQL for a dimension's value, as text."""
        if dimension in (*LABEL_DIMENSIONS, "run_id", "trace_id", "provider", "model", "outcome"):
            return quoted(dimension)
        if dimension not in self._configured and dimension in OF_BASIS:
            return OF_BASIS[dimension]
        if dimension == "estimated":
            return "estimated::VARCHAR"
        return quoted(OWN_PREFIX + dimension) if dimension in self.own else f"{literal(UNKNOWN)}::VARCHAR"

    def condition(self, test: Filter) -> str:
        column = self.column(test.name)
        alternatives = [f"lower({column}) LIKE {_like(pattern)} ESCAPE '\\'" for pattern in test.patterns]
        if len(test.values) > MAX_LITERALS:
            alternatives.append(f"{column} IN (FROM {self.duck.table({'value': 'VARCHAR'}, zip(test.values))})")
        elif test.values:
            alternatives.append(f"{column} IN ({literals(sorted(test.values))})")
        return f"{'' if test.is_wanted else 'NOT '}({' OR '.join(alternatives) or 'false'})"

    def entries(self, where: Sequence[Filter] = (), period: Period = ALL_TIME) -> str:
        """A table, for use after FROM: the signed entries, and retention's totals as rows with the position 0."""
        days = self.days(period)
        sources = [rows_of_files(self.folder, [(day, file) for day in days for file in self._files.get(day, ())], self.own)]
        if not sources[0] or not self._days_from_log.isdisjoint(days):
            sources.append(self._from_log)
        conditions = ["true", *map(self.condition, where)]
        # The files are by day, so whole days need no look at the time.
        if len(sources) > 1 or period.since > days[0] * DAY or period.until < (days[-1] + 1) * DAY:
            conditions.append(f"called_at >= {moment(period.since)} AND called_at < {moment(period.until)}")
        return f"(FROM ({' UNION ALL '.join(filter(None, sources))}) WHERE {' AND '.join(conditions)})"

    def calls(self, where: Sequence[Filter] = (), period: Period = ALL_TIME, as_of: int | None = None) -> str:
        """A table with one row for each call, now or as of a position. For sums, `entries` is quicker and has the totals."""
        entries = self.entries(where, period)
        up_to = f"position <= {self.position if as_of is None else as_of}"
        # A reversal is a copy of its entry, so the same filters find it.
        return f"""(
            FROM (FROM {entries} WHERE sign = 1 AND position > 0 AND {up_to}) AS entry
            ANTI JOIN (SELECT trace_id, call_id, called_at, position FROM {entries} WHERE sign = -1 AND {up_to}) AS reversal
            ON reversal.trace_id = entry.trace_id AND reversal.call_id = entry.call_id AND reversal.called_at = entry.called_at
                AND reversal.position > entry.position)"""
