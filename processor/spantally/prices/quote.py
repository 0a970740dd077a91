"""What is worked out once for a route, and read for each of its calls."""

from typing import final

from spantally.model.route import Route, Terms
from spantally.prices.model_names import Named
from spantally.prices.tariff import Tariff


@final
class Quote:
    """How the calls of one route are priced from `since` to just before `until`, in Unix nanoseconds."""

    def __init__(
        self,
        since: int,
        until: int,
        tariff: Tariff | None,
        listed: Tariff | None,
        has_card: bool,
        terms: Terms,
        unpriced: Terms,
        refused: Terms,
        unlisted_tier: str | None,
    ) -> None:
        self.since = since
        self.until = until
        self.tariff = tariff  # ours: the card's, else the list's
        self.listed = listed
        self.has_card = has_card
        self.terms = terms  # when the tariff sets the price
        self.unpriced = unpriced
        self.refused = refused  # of a failure that used nothing
        self.unlisted_tier = unlisted_tier  # the call's tier or speed, when the list has only standard rates


@final
class Plan:
    """A route, with the indexes of the user's rules that hold for it, or that may if `dimensions` have the right values."""

    def __init__(self, route: Route, named: Named, rules: tuple[int, ...], dimensions: tuple[str, ...] = ()) -> None:
        self.route = route
        self.named = named
        self.rules = rules
        self.dimensions = dimensions
        self.latest: Quote | None = None
