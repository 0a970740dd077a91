"""For each label, the recent calls that the counters cannot tell apart, and the config that would."""

from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta
from typing import Final

from spantally.accounting.series_labels import OTHER, SeriesLabels
from spantally.dialects.vocabulary import BUILT_IN
from spantally.dialects.words import words_of
from spantally.model.call import UNKNOWN
from spantally.prices import Pricer
from spantally.problems import Lookalike
from spantally_collector.config.model import Config
from spantally_collector.query.periods import HOUR, Period, nanos, timestamp
from spantally_collector.reports.status.sections import MAX_SHOWN, Section, as_yaml
from spantally_collector.store.columnar.slicing import call_counts
from spantally_collector.store.queries import LedgerSource

RECENT_DAYS: Final = 30
# These have too many values to list.
TOO_FINE: Final = ("user", "session", "run_id")
PLACEHOLDER: Final = "YOUR.ATTRIBUTE"


def label_sections(source: LedgerSource, config: Config, pricer: Pricer, lookalikes: list[Lookalike]) -> list[Section]:
    series = SeriesLabels(config.metrics.allow, pricer)
    names = [name for name in series.dimensions if name not in TOO_FINE]
    since = nanos(datetime.now(UTC) - timedelta(days=RECENT_DAYS)) // (24 * HOUR) * 24 * HOUR
    if not source.first_call(since):
        since = 0

    calls_by_value: dict[str, Counter[str]] = {name: Counter() for name in (*names, "model")}
    unlabelled_services: dict[str, set[str]] = defaultdict(set)
    for (*values, service), calls in call_counts(source.snapshot, [*names, "canonical_model", "service"], Period(since)).items():
        for name, value in zip(calls_by_value, values, strict=True):
            calls_by_value[name][value] += calls
            if value == UNKNOWN:
                unlabelled_services[name].add(service)

    sections = []
    for name, found in calls_by_value.items():
        other = Counter({value: calls for value, calls in found.items() if _is_other(series, name, value)})
        if not other and not found[UNKNOWN]:
            continue
        keys = _candidates(name, lookalikes, unlabelled_services[name], config) if found[UNKNOWN] else []
        fixes: Section = {}
        if other:
            allowed = [*config.metrics.allow.get(name, ()), *(value for value, _ in other.most_common(MAX_SHOWN))]
            fixes["metrics"] = {"allow": {name: allowed}}
        if keys or (found[UNKNOWN] and name != "model" and name not in config.attribution):
            fixes["attribution"] = {name: [*config.attribution.get(name, [BUILT_IN]), keys[0] if keys else PLACEHOLDER]}
        sections.append(
            {
                "label": name,
                "since": timestamp(since) if since else None,
                "calls": found.total(),
                "other": other.total(),
                "unknown": found[UNKNOWN],
                "other_values": len(other),
                "keys": keys,
                "yaml": as_yaml(fixes) if fixes else None,
            }
        )
    return sections


def _is_other(series: SeriesLabels, name: str, value: str) -> bool:
    return (series.model(value) if name == "model" else series.shown(name, value)) == OTHER


def _candidates(dimension: str, lookalikes: list[Lookalike], services: set[str], config: Config) -> list[str]:
    """The keys on the services whose calls lack the label. Failing those, any: a run's root may be in another service."""
    alike = [found for found in lookalikes if found.dimension == dimension]
    nearby = [found for found in alike if not found.service or found.service in services]
    keys = {found.key for found in nearby or alike}.difference(config.attribution.get(dimension, ()))
    return sorted(keys, key=lambda key: (dimension not in words_of(key), "id" not in words_of(key), key))[:MAX_SHOWN]
