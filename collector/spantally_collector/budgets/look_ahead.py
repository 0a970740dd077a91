"""Has another process look for spikes and forecast the budgets, every few minutes. In a fleet, one instance does so for all."""

import asyncio
import time
from typing import Final, NamedTuple

import msgspec

from spantally.problems import Cause, Problems
from spantally_collector.budgets.forecasts import Forecasts, has_forecast
from spantally_collector.budgets.totals import Resolver
from spantally_collector.config.live import LiveConfig, Swap
from spantally_collector.config.model import Config
from spantally_collector.fleet.alert_claims import CLAIM_SECONDS, Claim
from spantally_collector.fleet.replica import Replica
from spantally_collector.store.unsent_alerts import add_alert, digest_of
from spantally_collector.web.other_process import ProcessFailed, run_module

MODULE: Final = "spantally_collector.budgets.outlook"
TURN: Final = digest_of("look ahead")  # claimed as an alert is, and never sent
FIRST_PAUSE_SECONDS: Final = 5  # pauses double from this, so that a new config or history soon shows
IDLE_SECONDS: Final = 3600
TIMEOUT_SECONDS: Final = 1800

LOOK_AHEAD_FAILED: Final = Cause(
    "look_ahead_failed",
    "Spikes could not be looked for, nor budgets forecast. It is tried again. Thresholds are not affected.",
    "See the detail, and whether `spantally report --forecast` works.",
)


class NewAlert(NamedTuple):
    digest: bytes
    name: str
    message: str | None  # None for an event that goes on


class Outlook(NamedTuple):
    forecasts: Forecasts
    alerts: list[NewAlert]


class LookAhead:
    def __init__(self, config: LiveConfig, resolver: Resolver, replica: Replica | None, problems: Problems) -> None:
        self._config, self._resolver, self._replica, self._problems = config, resolver, replica, problems
        self._forecasts, self._fleets_figures = Forecasts(), object()
        self._has_turn, self._next_claim = replica is None, 0.0
        self._start_afresh()
        config.subscribe(self._prepare_config)

    def _prepare_config(self, _: Config) -> Swap:
        return self._start_afresh

    def _start_afresh(self) -> None:
        self._pause, self._last_look = 0.0, time.monotonic()
        self._position: int | None = None

    def forecasts(self) -> Forecasts:
        if self._replica and (figures := self._replica.totals.forecasts) and figures is not self._fleets_figures:
            self._forecasts, self._fleets_figures = msgspec.convert(figures, Forecasts), figures
        return self._forecasts

    def _is_wanted(self) -> bool:
        settings = self._config.current.budgets
        return settings.sends("spike") or any(map(has_forecast, settings.limits))

    async def keep_turn(self) -> None:
        """The same instance goes on for as long as it lives, since it needs a copy of the whole fleet's entries."""
        if self._replica and self._is_wanted() and time.monotonic() >= self._next_claim:
            self._next_claim = time.monotonic() + CLAIM_SECONDS / 3
            self._has_turn = await self._replica.claim_alert(TURN) is Claim.GRANTED

    async def look_if_due(self) -> None:
        config, database, position = self._config.current, self._resolver.database, self._resolver.ledger.last_part()
        is_idle = self._replica is None and self._position == position
        if not (self._has_turn and self._is_wanted()) or (self._replica is None and not position):
            return
        if time.monotonic() < self._last_look + (IDLE_SECONDS if is_idle else self._pause):
            return
        erasures = database.get("erasures")
        self._pause = min(max(FIRST_PAUSE_SECONDS, 2 * self._pause), config.budgets.look_ahead_every)
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                outlook = msgspec.json.decode(await run_module(MODULE, config), type=Outlook)
        except (ProcessFailed, TimeoutError) as error:
            self._problems.note(LOOK_AHEAD_FAILED, detail=str(error) or "it took too long")
            return
        finally:
            self._last_look = time.monotonic()
        await self._resolver.disk.writable.wait()
        with database.transaction():
            if database.get("erasures") != erasures or config is not self._config.current:
                return  # it may name someone who has been erased meanwhile
            for alert in outlook.alerts:
                add_alert(database, alert.digest, alert.name, time.time(), alert.message)
        self._forecasts, self._position = outlook.forecasts, None if outlook.alerts else position
