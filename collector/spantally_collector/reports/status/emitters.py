"""What each emitter has sent, and which senders' own metrics show more than that."""

from collections import Counter, defaultdict
from typing import Final

from spantally.model.route import UNPRICED
from spantally_collector.query.periods import HOUR, Period, timestamp
from spantally_collector.query.source import Source
from spantally_collector.reports.status.sections import Section

COLUMNS: Final = ("records", "calls", "with_twins", "without_usage", "unpriced", "input_tokens", "output_tokens")
# Metrics and spans are exported at different moments.
METRICS_SLACK: Final = 1.2
SAMPLES: Final = (
    "It seems to sample its traces. Set OTEL_TRACES_SAMPLER=always_on, and sample behind spantally (forward.keep_share)."
)
ONLY_METRICS: Final = "It sends only metrics, which are never counted. Set OTEL_TRACES_EXPORTER=otlp and OTEL_LOGS_EXPORTER=otlp."


def emitter_rows(source: Source, records: dict[str, int]) -> list[Section]:
    """Of all time. A call counts for each emitter that described it."""
    counts = defaultdict(Counter[str], {name: Counter(records=count) for name, count in records.items()})
    for part in source.slices(["emitter"], [], Period()):
        names = part.values[0].split(" + ")
        calls = part.sums.calls
        for name in names:
            counts[name].update(
                calls=calls,
                with_twins=calls if len(names) > 1 else 0,
                without_usage=part.sums.calls_without_usage,
                unpriced=calls if part.provenance == UNPRICED else 0,
                input_tokens=part.sums.input_tokens,
                output_tokens=part.sums.output_tokens,
            )
    ranked = sorted(counts.items(), key=lambda item: (-item[1]["calls"], -item[1]["records"], item[0]))
    return [{"emitter": name, **{column: found[column] for column in COLUMNS}} for name, found in ranked]


def sender_rows(source: Source, tally: Section | None) -> list[Section]:
    if not tally or not tally["sources"]:
        return []
    reported: dict[str, int] = {}
    for service, _, tokens in tally["sources"]:  # stacked instrumentors each report the same tokens
        reported[service] = max(tokens, reported.get(service, 0))
    since = round(tally["since"] * 1e9)
    counted: Counter[str] = Counter()
    for part in source.slices(["service"], [], Period(since // HOUR * HOUR - HOUR)):
        counted[part.values[0]] += part.sums.output_tokens
    return [
        {
            "service": service,
            "since": timestamp(since),
            "in_metrics": tokens,
            "counted": counted[service],
            "advice": SAMPLES if counted[service] else ONLY_METRICS,
        }
        for service, tokens in sorted(reported.items())
        if tokens > counted[service] * METRICS_SLACK
    ]
