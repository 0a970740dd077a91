"""What `savings` prints for people: the findings under their kinds, so that each assumption stands once."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from textwrap import wrap
from typing import Final

from spantally.model.money import from_nanos
from spantally_collector.analysis.findings import KINDS, Finding, Kind
from spantally_collector.analysis.savings import Savings
from spantally_collector.analysis.why_text import named
from spantally_collector.reports.formats import money, printable

MAX_SHOWN: Final = 5  # of each kind
WIDTH: Final = 80


def _amounts(findings: Iterable[Finding]) -> str:
    sums = Counter[str]()
    for finding in findings:
        sums[finding.currency] += finding.amount
    return " and ".join(f"{money(from_nanos(nanos))} {currency}" for currency, nanos in sums.items())


def _lines(kind: Kind, findings: Sequence[Finding]) -> Iterator[str]:
    yield f"{kind.title}: {_amounts(findings)}"
    for finding in findings[:MAX_SHOWN]:
        yield f"  {_amounts([finding])}  {named(finding.where)}"
        if finding.run_id:
            yield f"    {finding.calls:,} {'call' if finding.calls == 1 else 'calls'}; example run: {finding.run_id}"
    if rest := findings[MAX_SHOWN:]:
        yield f"  {_amounts(rest)} in {len(rest):,} more, which --format json lists"
    for text in (f"Assumes: {kind.assumption}", f"To do: {kind.advice}"):
        yield from wrap(text, WIDTH, initial_indent="  ", subsequent_indent="    ")


def as_text(savings: Savings) -> str:
    spend = " and ".join(f"{money(from_nanos(nanos))} {currency}" for currency, nanos in savings.spend.items())
    if not savings.findings:
        return f"No waste found in calls that cost {spend}." if spend else "No calls match."
    by_kind: dict[str, list[Finding]] = defaultdict(list)
    for finding in savings.findings:
        by_kind[finding.kind].append(finding)
    lines = [f"Up to {_amounts(savings.findings)} could be saved. The period's calls cost {spend or 'nothing'}."]
    for kind, findings in sorted(by_kind.items(), key=lambda pair: -sum(finding.amount for finding in pair[1])):
        lines += ["", *_lines(KINDS[kind], findings)]
    return "\n".join(map(printable, lines))
