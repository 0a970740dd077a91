"""A process's connection to the fleet's ledger, and its turns at writing there."""

import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from spantally.accounting.arrivals import Limits
from spantally.problems import Problems
from spantally_collector.config.model import Config
from spantally_collector.errors import UserError
from spantally_collector.fleet import receipts
from spantally_collector.fleet.resolver import FleetResolver
from spantally_collector.store.opening import connect_fleet
from spantally_collector.store.postgres import PostgresTables, is_outage
from spantally_collector.tasks import Clock


class LostCommits(Exception):
    """PostgreSQL was put back to an earlier state, by a failover or from a backup."""


def is_fault_of_data(error: Exception) -> bool:
    """Then the same work would fail again, and must not hold up the rest."""
    return not is_outage(error) and not isinstance(error, UserError | LostCommits | sqlite3.Error)


class Connection:
    """It connects when it is used. Any fault closes it, and drops all that it remembers of the ledger."""

    tables: PostgresTables
    resolver: FleetResolver

    def __init__(self, config: Config, limits: Limits | None = None, clock: Clock | None = None) -> None:
        """`clock` stands in for the server's."""
        self.config = config
        self.token = secrets.token_hex(8)
        self.problems = Problems()  # those that the accounting meets on the fleet's ledger
        self.times_opened = 0
        self._limits, self._clock = limits or Limits(), clock
        self.rules = config.rules(self.problems)
        self._is_open = False
        self._turns = 0

    def reconfigure(self, config: Config) -> None:
        if config is not self.config:
            self.config, self.rules = config, config.rules(self.problems)
            self.close()

    def close(self) -> None:
        if self._is_open:
            self._is_open = False
            self.tables.close()

    @property
    def now(self) -> float:
        return self._clock() if self._clock else self.tables.now

    @contextmanager
    def _opened(self) -> Iterator[None]:
        try:
            if not self._is_open:
                self.tables, self._is_open = connect_fleet(self.config, may_create=True), True
                self.times_opened += 1
                with self.tables.transaction("DEFERRED"):
                    self._turns = receipts.turns_of(self.tables, self.token)
                    self.resolver = FleetResolver(self.tables, self.rules, self.problems, self._limits)
            yield
        except BaseException:
            self.close()
            raise

    @contextmanager
    def reading(self) -> Iterator[None]:
        with self._opened(), self.tables.transaction("DEFERRED"):
            if receipts.turns_of(self.tables, self.token) != self._turns:
                raise LostCommits
            yield

    @contextmanager
    def turn(self) -> Iterator[None]:
        """No one else in the fleet writes meanwhile."""
        with self._opened(), self.tables.transaction():
            if receipts.count_turn(self.tables, self.token) != self._turns + 1:
                raise LostCommits
            yield
        self._turns += 1
