"""What was counted, what was not and why, and what would fix it."""

from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta
from typing import Any, Final

import yaml

from spantally.accounting.series_labels import OTHER, SeriesLabels
from spantally.dialects.table import built_in_table
from spantally.extract.audit import UNKNOWN_DIALECT
from spantally.model.call import UNKNOWN
from spantally.model.money import from_nanos
from spantally.prices import Pricer
from spantally.prices.advice import draft_fix, is_fixed
from spantally.problems import Problems
from spantally_collector.config.model import Config
from spantally_collector.query.periods import Period, nanos, timestamp
from spantally_collector.store.database import Database
from spantally_collector.store.ledger import Ledger
from spantally_collector.store.problem_log import Problem, read_problems
from spantally_collector.store.queries import LedgerSource
from spantally_collector.store.retention import HOUR, PER_RUN

MOST_SHOWN: Final = 10
LABEL_DAYS: Final = 30
# Metrics and spans are exported at different moments.
METRICS_SLACK: Final = 1.2
GUESSES: Final = {
    "cache_write": ("creat", "writ"), "cache_read": ("cache",), "reasoning": ("reason", "think"), "total": ("total",),
    "input": ("input", "prompt", "_in", ".in"), "output": ("output", "completion", "_out", ".out"),
}  # fmt: skip

Section = dict[str, Any]


def as_yaml(document: object) -> str:
    return yaml.safe_dump(document, default_flow_style=None, sort_keys=False, allow_unicode=True, width=120).rstrip()


def read_status(config: Config, database: Database) -> Section:
    source = LedgerSource(Ledger(database))
    return {
        "pending_calls": sum(sums.calls for sums in source.ledger.gauge("pending").values()),
        "emitters": _emitters(source, database.get("status:seen") or {}),
        "labels": _labels(source, config),
        "problems": _problems(read_problems(database), Pricer(config.prices, Problems())),
        "senders": _senders(source, database.get("status:token_metrics")),
        "forward": database.get("status:forward") or None,
        "replica": database.get("status:replica") or None,
    }


def _emitters(source: LedgerSource, seen: dict[str, int]) -> list[Section]:
    counts = defaultdict(Counter[str], {name: Counter(records=records) for name, records in seen.items()})
    for part in source.slices(["emitter"], [], Period()):
        names = part.values[0].split(" + ")
        for name in names:
            calls = part.sums.calls
            counts[name].update(
                calls=calls, with_twins=calls * (len(names) > 1), without_usage=part.sums.calls_without_usage,
                unpriced=calls * (part.provenance == "unpriced"), input_tokens=part.sums.input_tokens, output_tokens=part.sums.output_tokens,
            )  # fmt: skip
    columns = ("records", "calls", "with_twins", "without_usage", "unpriced", "input_tokens", "output_tokens")
    ranked = sorted(counts.items(), key=lambda item: (-item[1]["calls"], -item[1]["records"], item[0]))
    return [{"emitter": name, **{column: found[column] for column in columns}} for name, found in ranked]


def _labels(source: LedgerSource, config: Config) -> list[Section]:
    """For each label, the recent calls that the counters cannot tell apart."""
    rule = SeriesLabels(config.metrics.allow, Pricer(config.prices, Problems()))
    names = [name for name in rule.dimensions if name not in PER_RUN]
    since = nanos(datetime.now(UTC) - timedelta(days=LABEL_DAYS)) // (24 * HOUR) * 24 * HOUR
    counts: dict[str, Counter[str]] = {name: Counter() for name in (*names, "model")}
    for part in source.slices([*names, "canonical_model"], [], Period(since if source.first_call(since) else 0)):
        for found, value in zip(counts.values(), part.values, strict=True):
            found[value] += part.sums.calls
    sections = []
    for name, found in counts.items():
        shown = rule.model if name == "model" else lambda value, name=name: rule.shown(name, value)
        other = Counter({value: calls for value, calls in found.items() if shown(value) == OTHER})
        fixes: Section = {}
        if other:
            allowed = [*config.metrics.allow.get(name, ()), *(value for value, _ in other.most_common(MOST_SHOWN))]
            fixes["metrics"] = {"allow": {name: allowed}}
        if found[UNKNOWN] and name != "model":
            keys = config.attribution.get(name) or _usual_keys(name)
            fixes["attribution"] = {name: ["YOUR.ATTRIBUTE", *keys]}
        if other or found[UNKNOWN]:
            sections.append({
                "label": name, "calls": found.total(), "other": other.total(), "unknown": found[UNKNOWN],
                "other_values": len(other), "yaml": as_yaml(fixes) if fixes else None,
            })  # fmt: skip
    return sections


def _usual_keys(dimension: str) -> list[str]:
    """A list in the config replaces the built-in keys, so a suggestion repeats the plainest of them."""
    keys = (source.spelled for source in built_in_table().common.labels.get(dimension, ()))
    return [key for key in keys if not key.startswith(("spantally.", "traceloop."))][:2]


def _fix(problem: Problem) -> Section | None:
    if problem.cause.name == UNKNOWN_DIALECT.name:
        fields: dict[str, list[str]] = {}
        for key in problem.detail.split(", "):
            if bucket := next((name for name, hints in GUESSES.items() if any(hint in key.lower() for hint in hints)), None):
                fields.setdefault(bucket, [key])
        scope = problem.emitter.partition(":")[0]
        when = {"scope": scope, "has": next(iter(fields.values()), [])[:]}
        return (
            {
                "dialects": [
                    {"name": scope or "own", "like": "gen-ai-keys", "when": when, "roles": [{"role": "call"}], "fields": fields}
                ]
            }
            if fields
            else None
        )
    return None


def _price_fix(problems: list[Problem], pricer: Pricer) -> Section | None:
    """For the first that the config has not fixed yet."""
    for problem in problems[: 2 * MOST_SHOWN]:
        case = problem.cause.name, problem.detail, round(problem.last_at * 1e9), pricer
        if not is_fixed(*case) and (fix := draft_fix(*case)):
            return fix
    return None


def _problems(problems: list[Problem], pricer: Pricer) -> list[Section]:
    by_cause: dict[str, list[Problem]] = defaultdict(list)
    for problem in sorted(problems, key=lambda problem: -problem.worth):
        by_cause[problem.cause.name].append(problem)
    return [
        {
            "cause": name,
            "meaning": some[0].cause.meaning,
            "advice": some[0].cause.advice,
            "count": sum(problem.times for problem in some),
            "worth_usd": f"{from_nanos(sum(problem.worth for problem in some)):f}",
            "last_seen": timestamp(round(max(problem.last_at for problem in some) * 1e9)),
            "cases": [
                {
                    "emitter": problem.emitter,
                    "detail": problem.detail,
                    "count": problem.times,
                    "worth_usd": f"{from_nanos(problem.worth):f}",
                }
                for problem in some[: 2 * MOST_SHOWN]
            ],
            "yaml": as_yaml(fix) if (fix := _fix(some[0]) or _price_fix(some, pricer)) else None,
        }
        for name, some in sorted(by_cause.items(), key=lambda item: -sum(problem.worth for problem in item[1]))
    ]


def _senders(source: LedgerSource, tally: Section | None) -> list[Section]:
    """Those whose own metrics show more tokens than their spans do."""
    if not tally or not tally["sources"]:
        return []
    reported: dict[str, int] = {}
    for service, _, tokens in tally["sources"]:  # stacked instrumentors each report the same tokens
        reported[service] = max(tokens, reported.get(service, 0))
    counted: Counter[str] = Counter()
    for part in source.slices(["service"], [], Period(round(tally["since"] * 1e9) // HOUR * HOUR - HOUR)):
        counted[part.values[0]] += part.sums.output_tokens
    sampling = (
        "It seems to sample its traces. Set OTEL_TRACES_SAMPLER=always_on, and sample behind spantally (forward.keep_share)."
    )
    only_metrics = "It sends only metrics, which are never counted. Set OTEL_TRACES_EXPORTER=otlp and OTEL_LOGS_EXPORTER=otlp."
    return [
        {
            "service": service,
            "in_metrics": tokens,
            "counted": counted[service],
            "advice": sampling if counted[service] else only_metrics,
        }
        for service, tokens in sorted(reported.items())
        if tokens > counted[service] * METRICS_SLACK
    ]
