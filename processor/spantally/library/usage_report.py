"""The canonical usage object, for authors of harnesses: one shape for what providers and agents say that they used."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any, Literal, TypeVar

from spantally.model.route import REPORTED
from spantally.model.usage import BUCKETS, SCHEMA_VERSION, Usage

Covers = Literal["call", "turn", "session"]
Value = TypeVar("Value")
Number = TypeVar("Number", int, int | float)

USAGE_KEYS = {
    "input": "gen_ai.usage.input_tokens",
    "output": "gen_ai.usage.output_tokens",
    "cache_read": "gen_ai.usage.cache_read.input_tokens",
    "cache_write": "gen_ai.usage.cache_write.input_tokens",
    "reasoning": "gen_ai.usage.reasoning.output_tokens",
}


class UsageError(ValueError):
    """A usage object cannot be read, or two cannot be combined."""


@dataclass(frozen=True)
class ReportedCost:
    amount: Decimal
    currency: str = "USD"
    provenance: str = "harness"  # or `reported`, when it is the provider's or a gateway's


def _first(preferred: Value | None, other: Value | None) -> Value | None:
    return other if preferred is None else preferred


def _present(values: Mapping[str, Value | None]) -> dict[str, Value]:
    return {key: value for key, value in values.items() if value is not None}


def _cached(usage: Usage) -> int:
    return (usage.cache_read or 0) + (usage.cache_write or 0)


@dataclass(frozen=True)
class UsageReport:
    usage: Usage | None = None  # inclusive; None when it has no counts
    cost: ReportedCost | None = None
    covers: Covers = "call"  # `session` is a running total
    final: bool = True
    exclusive: bool = False  # its source's input left the cache out; `usage.input` has whatever cache it did report added
    context_used: int | None = None  # how full the context window is, which is not usage
    context_window: int | None = None
    provider: str | None = None
    model: str | None = None
    extra: dict[str, int] = field(default_factory=dict)  # counts that are no bucket of ours: kept, and never summed
    schema_version: int = SCHEMA_VERSION
    tier: str | None = None  # the one that was served, such as flex or batch
    speed: str | None = None
    region: str | None = None  # where the vendor kept the call

    @property
    def cache_known(self) -> bool:
        """When false for an `exclusive` report, the real input may be larger than `usage.input`."""
        return self.usage is not None and (self.usage.cache_read is not None or self.usage.cache_write is not None)

    @property
    def _has_spend(self) -> bool:
        return self.usage is not None or self.cost is not None

    def merge(self, update: "UsageReport") -> "UsageReport":
        """Applies a later report of the same thing, field by field. A provisional one only fills the gaps in a final one."""
        if self._has_spend and update._has_spend and self.covers != update.covers:
            raise UsageError(
                f"cannot merge a report that covers a {update.covers} into one that covers a {self.covers}: "
                "turn a session's running total into one turn's growth with since()"
            )
        winner, other = (self, update) if self.final and not update.final else (update, self)
        spender = winner if winner._has_spend else other
        counted = winner if winner.usage is not None and winner.usage.input is not None else other
        return UsageReport(
            usage=_merged(winner, other, counted),
            cost=_first(winner.cost, other.cost),
            covers=spender.covers,
            final=spender.final,
            exclusive=counted.exclusive,
            context_used=_first(update.context_used, self.context_used),
            context_window=_first(update.context_window, self.context_window),
            provider=_first(winner.provider, other.provider),
            model=_first(winner.model, other.model),
            extra=other.extra | winner.extra,
            tier=_first(winner.tier, other.tier),
            speed=_first(winner.speed, other.speed),
            region=_first(winner.region, other.region),
        )

    def since(self, earlier: "UsageReport | None") -> "UsageReport":
        """One turn's growth, from a session's running total and the one before it. A total that fell has started afresh."""
        if any(report.covers != "session" for report in (self, earlier or self)):
            raise UsageError("since() needs running totals: read them with covers='session'")
        turn = replace(self, covers="turn")
        if earlier is None:
            return turn
        cost, usage = self.cost, self.usage
        if cost and earlier.cost:
            if cost.currency != earlier.cost.currency:
                raise UsageError(f"the session's cost changed from {earlier.cost.currency} to {cost.currency}")
            if cost.amount >= earlier.cost.amount:
                cost = replace(cost, amount=cost.amount - earlier.cost.amount)
        if usage is None or earlier.usage is None:
            return replace(turn, cost=cost)
        now, before = _counts(usage), _counts(earlier.usage)
        if any(count < before.get(name, 0) for name, count in now.items()):
            return replace(turn, cost=cost)
        details = _growth(usage.details or {}, earlier.usage.details or {})
        grown = Usage(**_growth(now, before), details=details or None)
        return replace(turn, usage=grown, cost=cost, extra=_growth(self.extra, earlier.extra))

    def attributes(self) -> dict[str, str | int | float]:
        """What to set on the span. A turn or a session is marked as an agent's total, so that it is not added to its calls."""
        attributes: dict[str, str | int | float | None] = {
            "gen_ai.provider.name": self.provider,
            "gen_ai.response.model": self.model,
            "gen_ai.response.service_tier": self.tier,
            "gen_ai.response.speed": self.speed,
            "gen_ai.response.inference_geo": self.region,
            "spantally.context.used_tokens": self.context_used,
            "spantally.context.window_tokens": self.context_window,
        }
        if self._has_spend:
            attributes["gen_ai.operation.name"] = "chat" if self.covers == "call" else "invoke_agent"
            attributes["spantally.usage.covers"] = "session" if self.covers == "session" else None
        if self.usage:
            attributes |= {USAGE_KEYS[name]: count for name, count in _counts(self.usage).items()}
            attributes |= {f"spantally.usage.{name}": count for name, count in (self.usage.details or {}).items()}
        if self.cost:
            attributes["gen_ai.usage.cost.amount"] = float(self.cost.amount)
            attributes["gen_ai.usage.cost.currency"] = self.cost.currency
            attributes["gen_ai.usage.cost.source"] = "provider" if self.cost.provenance == REPORTED else "local"
        return _present(attributes)

    def to_ai_sdk(self) -> dict[str, int]:
        """The AI SDK's inclusive input, output and total. What is not known is left out."""
        usage = self.usage or Usage()
        total = None if usage.input is None and usage.output is None else usage.total
        return _present({"inputTokens": usage.input, "outputTokens": usage.output, "totalTokens": total})

    def to_dict(self) -> dict[str, Any]:
        """As JSON values, which `read_usage` reads back."""
        cost = self.cost and {**vars(self.cost), "amount": str(self.cost.amount)}
        tokens = self.usage and _counts(self.usage)
        fields = {name: value for name, value in vars(self).items() if name != "usage"}
        details = self.usage and self.usage.details
        return _present({**fields, "tokens": tokens, "details": details, "cost": cost, "extra": dict(self.extra) or None})


def _counts(usage: Usage) -> dict[str, int]:
    return _present({name: getattr(usage, name) for name in BUCKETS})


def _growth(now: Mapping[str, Number], before: Mapping[str, Number]) -> dict[str, Number]:
    return {name: count - min(count, before[name]) if name in before else count for name, count in now.items()}


def _merged(winner: UsageReport, other: UsageReport, counted: UsageReport) -> Usage | None:
    """`counted` is whichever of the two gives the input."""
    if winner.usage is None or other.usage is None or counted.usage is None:
        return winner.usage or other.usage
    details = (other.usage.details or {}) | (winner.usage.details or {})
    usage = Usage(**(_counts(other.usage) | _counts(winner.usage)), details=details or None)
    if usage.input is not None:
        # An exclusive source updates its fresh input and its cache apart, so the inclusive input is added up again.
        fresh = (counted.usage.fresh_input or 0) if counted.exclusive else max(0, usage.input - _cached(usage))
        usage.input = fresh + _cached(usage)
    return usage
