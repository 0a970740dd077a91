"""What reports need of a ledger, whether it is this instance's or the fleet's."""

from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, date, tzinfo
from typing import Final, NamedTuple, Protocol

from spantally.model.call import UNKNOWN, Call
from spantally.model.money import ExchangeRate
from spantally.model.sums import Sums
from spantally.prices import Pricer
from spantally.prices.modifiers import special
from spantally.prices.patterns import matches
from spantally_collector.config.binding import Binding
from spantally_collector.config.model import Config
from spantally_collector.config.section import suggest
from spantally_collector.errors import UserError
from spantally_collector.query.periods import Period

# Dimensions that the ledger derives, beside the configured ones. A configured one of the same name comes first.
DERIVED: Final = (
    "canonical_model", "model_family", "requested_model", "tier", "server", "emitter", "currency", "provenance", "source",
    "revision", "estimated", "trace_id",
)  # fmt: skip
SHORT_NAMES: Final = {"run": "run_id", "trace": "trace_id"}
# The user, session and run of calls that retention has reduced to totals.
EXPIRED: Final = "expired"
STANDARD_TIER: Final = "standard"


class Filter(NamedTuple):
    name: str
    values: Collection[str]  # exact; `filters.match_filters` makes them from what people type
    is_wanted: bool = True
    patterns: Collection[str] = ()  # further alternatives, in which `*` is any text and case is ignored
    is_configured: bool = False  # its name is a configured dimension's, even if a derived one has it too

    def holds(self, call: Call) -> bool:
        value = call.dimension(self.name) if self.is_configured else dimension_of(call, self.name)
        return (value in self.values or (bool(self.patterns) and matches(list(self.patterns), [value]))) == self.is_wanted


class Slice(NamedTuple):
    """The sums of calls that are alike in the dimensions asked for, and in all that a total has to tell apart."""

    values: tuple[str, ...]
    currency: str
    provenance: str
    estimated: bool
    failed: bool
    sampled: bool
    sums: Sums


class OtherModel(NamedTuple):
    name: str
    pricer: Pricer
    dimensions: Sequence[str]  # those that its price may depend on


class Side(NamedTuple):
    """Calls that a group holds apart from the others, such as those of an earlier period."""

    period: Period
    weight: int = 1  # groups are ranked by the size of their sides' costs, each times its weight
    model: OtherModel | None = None  # on which to price them


class Conversion(NamedTuple):
    currency: str
    rates: Sequence[ExchangeRate]


class Ranking(NamedTuple):
    by: Sequence[str]  # dimensions, and units of time
    where: Sequence[Filter]
    sides: Sequence[Side]
    zone: tzinfo = UTC
    detail: Sequence[str] = ()  # dimensions that tell a group's slices apart
    top: int | None = None
    conversion: Conversion | None = None  # puts all currencies in one group; its slices keep their own
    changes: Collection[date] = ()  # UTC days on which a new piece starts, as one does with each new exchange rate
    per: str | None = None  # a dimension whose values are the units of the first side


class Piece(NamedTuple):
    side: int
    rate_start: int  # the start of its first day, if there is a conversion or there are changes
    slice: Slice  # with the values of `detail`


class Units(NamedTuple):
    """Calls whose value is unknown or expired are in no unit. Costs are in billionths."""

    number: int
    cost: int
    median: int
    p95: int


class Group(NamedTuple):
    values: tuple[str, ...]
    currency: str
    pieces: list[Piece]
    units: Units | None


class Source(Protocol):
    calls_kept_since: int  # before it, retention has left only totals

    def slices(self, by: Sequence[str], where: Sequence[Filter], period: Period) -> Iterator[Slice]: ...

    def changes(
        self, by: Sequence[str], where: Sequence[Filter], period: Period, after: int, up_to: int | None = None
    ) -> Iterator[tuple[str, Slice]]:
        """What the log's entries between two positions added, with the reason for their parts. It has none that were reduced."""

    def groups(self, ranking: Ranking) -> Iterator[Group]:
        """In order of time, if they have one, and then the costliest first."""

    def leaders(self, ranking: Ranking, count: int) -> list[tuple[str, ...]]:
        """The values of the costliest groups, each followed by its currency."""

    def values(self, dimension: str, where: Sequence[Filter], period: Period, limit: int) -> list[str]:
        """The first of those that some call has, sorted."""

    def first_call(self, since: int) -> int | None:
        """A time from `since` on, with no call between the two."""

    def calls(self, where: Sequence[Filter], period: Period) -> Iterator[Call]:
        """Whole, from the log and in its order. That is slow, so use it only where sums will not do."""


def dimension_of(call: Call, name: str) -> str:
    match name:
        case "canonical_model":
            return call.terms.model or call.dimension("model")
        case "model_family":
            return call.terms.family or dimension_of(call, "canonical_model")
        case "requested_model":
            return call.terms.route.requested or UNKNOWN
        case "tier":
            return special(call.terms.route.tier) or STANDARD_TIER
        case "server":
            return call.terms.route.server or UNKNOWN
        case "trace_id":
            return call.run.hex()
        case "emitter":
            return call.emitters
        case "currency" | "provenance" | "source" | "revision":
            return str(getattr(call.terms, name))
        case "estimated":
            return "true" if call.terms.estimated else "false"
    return call.dimension(name)


def dimensions_of(config: Config) -> list[str]:
    return list(dict.fromkeys([*config.dimensions, *DERIVED]))


def check_dimension(name: str, valid: Sequence[str]) -> str:
    plain = name.strip().lower()
    plain = plain if plain in valid else SHORT_NAMES.get(plain, plain)
    if plain not in valid:
        hint = suggest(name, valid)
        raise UserError(
            f"`{name}` is not a dimension. {hint}" + (f" The valid ones are: {', '.join(valid)}." if "?" in hint else ".")
        )
    return plain


def filters_of(binding: Binding) -> list[Filter]:
    return [Filter(name, (value,), is_configured=True) for name, value in binding.pairs]


def parse_filters(texts: Sequence[str], config: Config) -> list[Filter]:
    """Several values of one dimension are alternatives. These are as typed: pass them to `filters.match_filters`."""
    found: dict[tuple[str, bool], list[str]] = {}
    for text in texts:
        name, is_pair, value = text.partition("=")
        if not is_pair:
            raise UserError(f"A filter is NAME=VALUE or NAME!=VALUE, not {text!r}.")
        dimension = check_dimension(name.removesuffix("!"), dimensions_of(config))
        found.setdefault((dimension, not name.endswith("!")), []).append(value.encode(errors="replace").decode())
    return [
        Filter(name, tuple(values), is_wanted, is_configured=name in config.dimensions)
        for (name, is_wanted), values in found.items()
    ]
