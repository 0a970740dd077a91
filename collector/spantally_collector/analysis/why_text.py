"""What `why` prints for people."""

from collections.abc import Iterator, Mapping
from datetime import tzinfo

from spantally.model.money import from_nanos
from spantally_collector.analysis.why import Cause, Explanation
from spantally_collector.query.periods import Period, described
from spantally_collector.reports.formats import money, printable

# For each of `Effects`, its name when it adds cost and when it saves some.
EFFECT_NAMES = (
    ("more calls", "fewer calls"),
    ("larger calls", "smaller calls"),
    ("less cache", "more cache"),
    ("price and model mix", "price and model mix"),
)


def named(where: Mapping[str, str]) -> str:
    return ", ".join(f"{name}={value}" for name, value in where.items())


def _signed(nanos: int) -> str:
    return f"{'+' if nanos > 0 else ''}{money(from_nanos(nanos))}"


def largest_effect(cause: Cause) -> str:
    nanos, names = max(zip(cause.effects, EFFECT_NAMES, strict=True), key=lambda part: abs(part[0]))
    return names[nanos < 0]


def _lines(number: int, cause: Cause) -> Iterator[str]:
    before, after = (money(from_nanos(nanos)) for nanos in cause.cost)
    name = named(cause.where) or ("all other spend" if cause.without else "all spend alike")
    yield f"{number}. {_signed(cause.cost.change)} {cause.currency}  {name}"
    if cause.where and cause.without:
        yield f"   apart from {'; '.join(map(named, cause.without))}"
    yield f"   from {before} to {after}, and from {cause.calls.before:,} calls to {cause.calls.after:,}"
    parts = sorted(zip(cause.effects, EFFECT_NAMES, strict=True), key=lambda part: -abs(part[0]))
    yield "   " + ", ".join(
        f"{names[nanos < 0]} {_signed(nanos)}" for nanos, names in parts if 100 * abs(nanos) >= abs(cause.cost.change)
    )
    if cause.switched_to:
        yield f"   calls moved to {named(cause.switched_to)}"
    if cause.run_id:
        yield f"   example run: {cause.run_id}"


def as_text(explanation: Explanation, period: Period, earlier: Period, zone: tzinfo) -> str:
    lines = [f"{described(period, zone)}, against {described(earlier, zone)}"]
    for currency, total in explanation.totals.items():
        percent = f" ({total.change / total.before:+.0%})" if total.before else ""
        before, after = (money(from_nanos(nanos)) for nanos in total)
        lines.append(f"Spend went from {before} to {after} {currency}: {_signed(total.change)}{percent}.")
    for number, cause in enumerate(explanation.causes, 1):
        lines += ["", *_lines(number, cause)]
    if not explanation.totals:
        lines.append("Neither period has any spend.")
    elif not explanation.causes:
        lines.append("Nothing stands out: each change is small, or within what chance gives with this many runs.")
    return "\n".join(map(printable, lines))
