"""Forecasts the budgets, and finds the overruns and spikes that nobody has been told of. It runs in a process of its own."""

import os
import pickle
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Final, NamedTuple

import msgspec

from spantally.compact_json import to_json
from spantally.model.budget_context import COMPANY, EVERYONE
from spantally.model.times import DAY
from spantally_collector.analysis.forecast import Forecast, forecast
from spantally_collector.analysis.series import TOKENS, TooFewDays
from spantally_collector.analysis.spikes import Spike, find_spikes
from spantally_collector.analysis.why import Cause, explain_change
from spantally_collector.analysis.why_text import largest_effect
from spantally_collector.budgets import messages
from spantally_collector.budgets.forecasts import Forecasts, has_forecast, key_of
from spantally_collector.budgets.look_ahead import NewAlert, Outlook
from spantally_collector.config.budgets import Budget
from spantally_collector.config.model import Config
from spantally_collector.config.section import zone_named
from spantally_collector.errors import UserError
from spantally_collector.fleet import alert_claims
from spantally_collector.fleet.budget_snapshot import FORECASTS
from spantally_collector.query.periods import HOUR, SECOND, Period, around, now
from spantally_collector.query.source import Filter
from spantally_collector.reports import open_source
from spantally_collector.reports.totals import Query
from spantally_collector.store.columnar.changes import Combination
from spantally_collector.store.columnar.writing import MAX_BACKLOG
from spantally_collector.store.opening import open_fleet, open_folder
from spantally_collector.store.queries import LedgerSource
from spantally_collector.store.unsent_alerts import digest_of, has_alert

MAX_FORECASTS: Final = 100  # for each budget: its costliest values
MAX_NEW_ALERTS: Final = 10  # in one round, since each needs a `why`
WEEK: Final = 7 * DAY
# A spike is noted under the quarter of a day that holds its peak. One that was noted a day or less before is the same event.
QUARTER: Final = 6 * HOUR


class _Event(NamedTuple):
    digest: bytes
    name: str
    message: messages.Message
    where: dict[str, str]
    periods: Sequence[Period]  # in which to look for its cause, against the same times a week before
    goes_on: Callable[[Combination], bool] = lambda _: False  # whether these calls' spike has been noted lately


def _forecasts_of(source: LedgerSource, config: Config, budget: Budget, at: int) -> dict[str, Forecast]:
    query = Query([] if budget.per == COMPANY else [budget.per], zone=zone_named(config.budgets.timezone))
    where = [Filter(budget.per, budget.values)] if budget.values else []
    where += [] if budget.tokens else [Filter("currency", [budget.currency])]
    top = None if budget.values else MAX_FORECASTS
    try:
        found = forecast(source, replace(query, where=where), config.prices, at, budget.period or "", top, bool(budget.tokens))
    except TooFewDays:
        return {}
    return {key[0] if query.by else EVERYONE: one for key, one in found.items()}


def _spike_event(spike: Spike, at: int, is_known: Callable[[bytes], bool]) -> _Event:
    def digest(where: dict[str, str], quarter: int) -> bytes:
        return digest_of("spike", where, spike.currency, quarter)

    def goes_on(where: Combination) -> bool:
        lately = range((spike.peak - DAY) // QUARTER, at // QUARTER + 1)
        return any(
            is_known(digest(whose, quarter)) for whose in ({}, *({name: where[name]} for name in where)) for quarter in lately
        )

    message = messages.spike_message(spike.where, spike.currency, spike.period, spike.cost, spike.usual)
    periods = dict.fromkeys([Period(spike.period.until - DAY, spike.period.until), spike.period])
    return _Event(digest(spike.where, spike.peak // QUARTER), "spike", message, spike.where, list(periods), goes_on)


def _overruns(budget: Budget, period: str, found: dict[str, Forecast], at: int) -> Iterator[_Event]:
    """Even the low end of the range must be over the limit. Once the limit is reached, its threshold says so."""
    for value, one in found.items():
        if one.so_far < budget.limit < one.end.low:
            message = messages.overrun_message(budget, period, value, one.so_far, one.end)
            digest, where = digest_of("forecast", budget.name, budget.limit, period, value), {budget.per: value}
            yield _Event(digest, budget.name, message, {} if budget.per == COMPANY else where, [Period(at - WEEK, at)])


def _filters(labels: Combination) -> list[Filter]:
    return [Filter(name, [value]) for name, value in labels.items()]


def _rises(source: LedgerSource, config: Config, labels: Combination, period: Period) -> list[Cause]:
    earlier = Period(period.since - WEEK, period.until - WEEK)
    if earlier.since < source.calls_kept_since:
        return []
    return [cause for cause in explain_change(source, config, _filters(labels), period, earlier).causes if cause.cost.change > 0]


def _first_cause(source: LedgerSource, config: Config, event: _Event) -> Cause | None:
    """It looks among all calls first, since the others show what is usual, and then among the event's own."""
    own, period = event.where, event.periods[0]
    in_currency = {} if event.message["unit"] == TOKENS else {"currency": event.message["unit"]}
    for cause in _rises(source, config, in_currency, period) if own else ():
        is_own_run = "run_id" in cause.where and source.values("run_id", _filters({**cause.where, **own}), period, 1)
        if is_own_run or own.items() <= cause.where.items():
            return cause._replace(where={**own, **cause.where})
    causes = (cause for period in event.periods for cause in _rises(source, config, in_currency | own, period))
    return next((cause._replace(where={**own, **cause.where}) for cause in causes), None)


def _alert(source: LedgerSource, config: Config, event: _Event) -> NewAlert:
    cause = None if event.goes_on(event.where) else _first_cause(source, config, event)
    if event.goes_on(cause.where if cause else event.where):
        return NewAlert(event.digest, event.name, None)
    row = cause and msgspec.to_builtins(cause.row(), enc_hook=str)
    return NewAlert(
        event.digest, event.name, to_json(messages.with_cause(event.message, row, largest_effect(cause) if cause else ""))
    )


def outlook_of(source: LedgerSource, config: Config, at: int, is_known: Callable[[bytes], bool]) -> Outlook:
    """`is_known` says whether an alert has been noted before."""
    settings, forecasts, events = config.budgets, Forecasts(at / SECOND), list[_Event]()
    if settings.sends("spike"):
        events += [_spike_event(spike, at, is_known) for spike in find_spikes(source, config, settings.spikes, at)]
    for budget in filter(has_forecast, settings.limits):
        period, _ = around(at, budget.period or "", zone_named(settings.timezone))
        found = _forecasts_of(source, config, budget, at)
        forecasts.to_come |= {key_of(budget, period, value): one.to_come for value, one in found.items()}
        events += _overruns(budget, period, found, at) if settings.sends("forecast") else ()
    unknown = [event for event in events if not is_known(event.digest)]
    return Outlook(forecasts, [_alert(source, config, event) for event in unknown[:MAX_NEW_ALERTS]])


def _look(config: Config) -> Outlook:
    is_fleet = config.ledger.postgres is not None
    with open_folder(config) as database, open_source(config, warns=False, max_backlog=MAX_BACKLOG) as source:

        def is_known(digest: bytes) -> bool:
            return has_alert(database, digest) or (is_fleet and alert_claims.is_sent(source.ledger.tables, digest))

        outlook = outlook_of(source, config, now(), is_known)
    if is_fleet:
        with open_fleet(config) as fleet, fleet.transaction():
            fleet.put(FORECASTS, msgspec.to_builtins(outlook.forecasts))
            alert_claims.note_sent(fleet, [alert.digest for alert in outlook.alerts if not alert.message], now() / SECOND)
    return outlook


if __name__ == "__main__":
    os.nice(10)
    try:
        sys.stdout.buffer.write(msgspec.json.encode(_look(pickle.load(sys.stdin.buffer))))
    except (OSError, UserError) as error:
        print(error)
        sys.exit(1)
