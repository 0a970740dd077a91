"""Reads files as a bill for each provider."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from spantally.prices import Pricer
from spantally_collector.bills.charges import ZERO, ChargeReader
from spantally_collector.bills.csv_table import NoHeader
from spantally_collector.bills.folders import choose_files
from spantally_collector.bills.inputs import Input, naming_faults
from spantally_collector.bills.layouts import Layouts
from spantally_collector.bills.lines import FileLines, Repeats, SummedLine, hull, is_within, read_lines
from spantally_collector.bills.meters import Meters
from spantally_collector.bills.model import Bill, BillFile, BillLine, BillSet, Kind, Request, Spelling
from spantally_collector.bills.model_names import ModelNames
from spantally_collector.bills.pages import missing_pages
from spantally_collector.bills.parsing import to_nanos
from spantally_collector.bills.repairs import with_shares_of_tax, with_true_units
from spantally_collector.config.bills import Bills
from spantally_collector.errors import UserError
from spantally_collector.query.periods import FOREVER, Period, described

AS_SHOWN = Spelling()


@dataclass
class _Draft:
    """One provider's part of the files."""

    files: dict[BillFile, FileLines] = field(default_factory=dict)
    lines: list[BillLine] = field(default_factory=list)
    usage_report: list[BillLine] = field(default_factory=list)


def read_bills(paths: Sequence[Path], period: Period, settings: Bills, pricer: Pricer, spelling: Spelling = AS_SHOWN) -> BillSet:
    """The bills that these files and folders hold for a period of UTC days. Raises UserError.

    A bill whose days are in another time zone is read for the same days there.
    """
    reader = _Reader(period, settings, pricer, spelling)
    for path in choose_files(paths, reader.notes):
        with naming_faults(path):
            reader.read(Input(path))
    return reader.finish(paths)


class _Reader:
    def __init__(self, asked: Period, settings: Bills, pricer: Pricer, spelling: Spelling) -> None:
        self._asked, self._pricer, self._spelling = asked, pricer, spelling
        self._layouts, self._meters = Layouts(settings.layouts), Meters(settings, pricer)
        self._models = ModelNames(pricer, settings.models)
        self._drafts: dict[tuple[str | None, bool], _Draft] = defaultdict(_Draft)  # by provider, and whether it is an invoice
        self._by_digest: dict[str, str] = {}
        self._lines_seen: set[tuple[str, int, BillLine]] = set()
        self._repeats = Repeats()
        self._without_figures = 0
        self.notes: list[str] = []

    def read(self, file: Input) -> None:
        try:
            tables = list(file.tables(lambda names: self._layouts.find(names) is not None))
        except NoHeader as error:
            raise self._layouts.unknown(file.name, error.names) from None
        if tables and (first := self._by_digest.setdefault(file.sha256, file.name)) != file.name:
            self.notes.append(f"{file.name} is the same as {first}, and was left out.")
            return
        for table in tables:
            if layout := self._layouts.find(table.names):
                lines = read_lines(ChargeReader(table, layout, self._meters, self._spelling), self._asked, self._repeats)
                self._add(BillFile(table.name, file.sha256, layout.name), lines)
            elif table.names:
                raise self._layouts.unknown(table.name, sorted(table.names))

    def _add(self, name: BillFile, file: FileLines) -> None:
        layout = file.reader.layout
        self._without_figures += file.rows_without_figures
        summed = self._without_overlap(file) if layout.may_overlap and not file.reader.has_requests else file.lines
        lines = list(with_shares_of_tax(with_true_units(summed, self._models, self._pricer.settings, self.notes)))
        default = self._meters.provider(layout.provider) if layout.provider else None
        # Other services go on the bill that has their issuer's models.
        with_models = {
            summed.meaning.issuer: summed.line.provider for summed in reversed(lines) if summed.meaning.is_about_models
        }
        providers = set()
        for line, meaning, *_ in lines:
            if line.kind is Kind.other:
                line = replace(line, provider=with_models.get(meaning.issuer, meaning.issuer))
            providers.add(provider := line.provider if layout.is_invoice else default)
            draft = self._drafts[provider, layout.is_invoice]
            (draft.lines if file.reader.has_amounts else draft.usage_report).append(line)
        for provider in providers or (layout.is_invoice and file.providers) or [default]:
            self._drafts[provider, layout.is_invoice].files[name] = file

    def _without_overlap(self, file: FileLines) -> list[SummedLine]:
        """Two downloads of a report may both have some days. Lines that are the same in every figure count once."""
        marks = [(file.reader.layout.name, summed.since, replace(summed.line, file="", line=0)) for summed in file.lines]
        fresh = [summed for summed, mark in zip(file.lines, marks, strict=True) if mark not in self._lines_seen]
        self._repeats.count += sum(summed.line.rows for summed in file.lines) - sum(summed.line.rows for summed in fresh)
        self._lines_seen.update(marks)
        return fresh

    def finish(self, paths: Sequence[Path]) -> BillSet:
        bills = [self._bill(provider, is_invoice, draft) for (provider, is_invoice), draft in self._drafts.items()]
        files = [file for draft in self._drafts.values() for file in draft.files.values()]
        if not any(file.rows for file in files):
            raise UserError(f"There is no usage or cost in {', '.join(map(str, paths))}.")
        if not any(bill.covered or bill.lines for bill in bills):
            has = hull(file.covers for file in files)
            raise UserError(
                "The bill has no rows in this period." + (f" It covers {described(has, bills[0].zone)}." if has else "")
            )
        if self._without_figures:
            self.notes.append(
                f"Rows of the bill that name a model and have no figure, and were left out: {self._without_figures:,}."
            )
        if self._repeats.count:
            self.notes.append(f"Rows that were given twice, and counted once: {self._repeats.count:,}.")
        return BillSet(sorted(bills, key=lambda bill: str(bill.provider)), self.notes)

    def _bill(self, provider: str | None, is_invoice: bool, draft: _Draft) -> Bill:
        files = list(draft.files.values())
        with_amounts = [file for file in files if file.reader.has_amounts]
        reports = [file for file in files if not file.reader.has_amounts]
        idle = [file for file in reports if not file.lines]
        main = (with_amounts or files)[0]
        covered = hull(map(_covered, with_amounts + idle if with_amounts else files))
        self._check_layouts(with_amounts)
        with_requests = [file for file in files if file.reader.has_requests]
        return Bill(
            provider=provider,
            is_invoice=is_invoice,
            lines=tuple(draft.lines),
            files=tuple(draft.files),
            zone=main.reader.zone,
            covered=covered,
            gaps=tuple(_gaps(self._asked if main.reader.layout.timezone == "UTC" else main.wanted, covered)),
            missing_pages=tuple(missing_pages(files)),
            has_amounts=bool(with_amounts),
            usage_report=tuple(draft.usage_report),
            usage_report_covers=hull(map(_covered, reports)) if draft.usage_report else None,
            requests=partial(_requests, with_requests, provider if is_invoice else None) if with_requests else None,
        )

    def _check_layouts(self, files: Sequence[FileLines]) -> None:
        by_layout = {file.reader.layout.name: file for file in files if file.used}
        periods = [file.used for file in by_layout.values() if file.used]
        if len(periods) > 1 and max(period.since for period in periods) < min(period.until for period in periods):
            names = " and ".join(file.reader.table.name for file in by_layout.values())
            self.notes.append(
                f"{names} are different exports for the same days, and were added up. If they are of one account, give one."
            )


def _covered(file: FileLines) -> Period | None:
    """A file without dates is taken to be for the period that was asked for."""
    if file.covers is None:
        return file.wanted if file.lines else None
    since, until = max(file.covers.since, file.wanted.since), min(file.covers.until, file.wanted.until)
    return hull([Period(since, until), file.used]) if since < until else None


def _gaps(asked: Period, covered: Period | None) -> Iterator[Period]:
    """An end of the period that was left open has none."""
    if covered is None:
        yield asked
        return
    if 0 < asked.since < covered.since:
        yield Period(asked.since, covered.since)
    if covered.until < asked.until < FOREVER:
        yield Period(covered.until, asked.until)


def _requests(files: Sequence[FileLines], provider: str | None) -> Iterator[Request]:
    repeats = Repeats()
    for file in files:
        name = file.reader.table.name
        with naming_faults(name):
            for charge in repeats.without(file.reader.charges()):
                is_used = charge.amount or charge.tokens or charge.own_key
                if (
                    charge.request_ids
                    and is_used
                    and is_within(charge, file.wanted)
                    and provider in (None, charge.meaning.provider)
                ):
                    at, amount = charge.period and charge.period.since, to_nanos(charge.amount or ZERO)
                    yield Request(charge.request_ids, at, charge.meaning.model, amount, charge.currency, name, charge.line)
