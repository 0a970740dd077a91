"""The settings under which each call was first stored. A late record is priced and labelled by those, not by today's."""

from hashlib import blake2b
from typing import Final

from spantally.accounting.store import Store
from spantally.model.lookups import Lookups
from spantally.prices import Pricer, PriceSettings
from spantally.problems import Problems
from spantally.settings import Rules

MAX_REVISIONS: Final = 16  # in memory


def _digest(text: str) -> str:
    return blake2b(text.encode(), digest_size=8).hexdigest()


class Revisions:
    def __init__(self, rules: Rules, store: Store) -> None:
        self._store = store
        self._pricer = rules.pricer
        self._lookups = Lookups.of(rules.lookups)
        prices, lookups = rules.pricer.settings.to_json(), self._lookups.to_json()
        self.current_prices, self.current_lookups = _digest(prices), _digest(lookups)
        self.texts = {self.current_prices: prices, self.current_lookups: lookups}
        self._pricers: dict[str, Pricer] = {}
        self._stored_lookups: dict[str, Lookups | None] = {}

    def pricer(self, revision: str) -> Pricer:
        """Today's, for a call whose settings were not kept."""
        return self._pricer if revision == self.current_prices else self.quiet_pricer(revision)

    def quiet_pricer(self, revision: str) -> Pricer:
        """One that reports no problems, since the advice for them is about today's settings."""
        if revision not in self._pricers:
            if len(self._pricers) >= MAX_REVISIONS:
                self._pricers.clear()
            text = None if revision == self.current_prices else self._store.revision(revision)
            self._pricers[revision] = Pricer(PriceSettings.from_json(text) if text else self._pricer.settings, Problems())
        return self._pricers[revision]

    def lookups(self, revision: str) -> Lookups | None:
        if revision == self.current_lookups:
            return self._lookups
        if revision not in self._stored_lookups:
            if len(self._stored_lookups) >= MAX_REVISIONS:
                self._stored_lookups.clear()
            text = self._store.revision(revision)
            self._stored_lookups[revision] = Lookups.from_json(text) if text else None
        return self._stored_lookups[revision]
