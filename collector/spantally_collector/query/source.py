"""What reports need of a ledger, whether it is this instance's or the fleet's."""

from collections.abc import Collection, Iterator, Sequence
from typing import Final, NamedTuple, Protocol

from spantally.model.call import Call
from spantally.model.sums import Sums
from spantally_collector.config.model import Config
from spantally_collector.config.section import suggest
from spantally_collector.errors import UserError
from spantally_collector.query.periods import Period

# Dimensions that the ledger derives, beside the configured ones.
DERIVED: Final = ("canonical_model", "emitter", "currency", "provenance", "source", "revision", "estimated")
# The user, session and run of calls that retention has reduced to totals.
EXPIRED: Final = "expired"


class Filter(NamedTuple):
    name: str
    values: Collection[str]  # exact; `filters.match_filters` makes them from what people type
    is_wanted: bool = True

    def holds(self, call: Call) -> bool:
        return (dimension_of(call, self.name) in self.values) == self.is_wanted


class Slice(NamedTuple):
    """The sums of calls that are alike in the dimensions asked for, and in all that a total has to tell apart."""

    values: tuple[str, ...]
    currency: str
    provenance: str
    estimated: bool
    failed: bool
    sampled: bool
    sums: Sums


class Source(Protocol):
    calls_kept_since: int  # before it, retention has left only totals

    def slices(self, by: Sequence[str], where: Sequence[Filter], period: Period) -> Iterator[Slice]: ...

    def first_call(self, since: int) -> int | None:
        """A time from `since` on, with no call between the two."""

    def calls(self, where: Sequence[Filter], period: Period) -> Iterator[Call]: ...


def dimension_of(call: Call, name: str) -> str:
    match name:
        case "canonical_model":
            return call.terms.model or call.dimension("model")
        case "emitter":
            return call.emitters
        case "currency" | "provenance" | "source" | "revision":
            return str(getattr(call.terms, name))
        case "estimated":
            return "true" if call.terms.estimated else "false"
    return call.dimension(name)


def check_dimension(name: str, valid: Sequence[str]) -> str:
    if name.strip().lower() not in valid:
        hint = suggest(name, valid)
        raise UserError(
            f"`{name}` is not a dimension. {hint}" + (f" The valid ones are: {', '.join(valid)}." if "?" in hint else ".")
        )
    return name.strip().lower()


def parse_filters(texts: Sequence[str], config: Config) -> list[Filter]:
    """Several values of one dimension are alternatives. These are as typed: pass them to `filters.match_filters`."""
    found: dict[tuple[str, bool], list[str]] = {}
    for text in texts:
        name, is_pair, value = text.partition("=")
        if not is_pair:
            raise UserError(f"A filter is NAME=VALUE or NAME!=VALUE, not {text!r}.")
        dimension = check_dimension(name.removesuffix("!"), (*config.dimensions, *DERIVED))
        found.setdefault((dimension, not name.endswith("!")), []).append(value.encode(errors="replace").decode())
    return [Filter(name, tuple(values), is_wanted) for (name, is_wanted), values in found.items()]
