"""What is worked out once for a route, and read for each of its calls."""

from typing import NamedTuple, final

from spantally.model.route import Route, Terms
from spantally.prices.model_names import Named
from spantally.prices.settings import Rule
from spantally.prices.tariff import Tariff
from spantally.problems import Cause


class MissingRate(NamedTuple):
    """A modifier that has no rate, as it is noted for each call."""

    cause: Cause
    detail: str
    percent: int  # of the call's cost, that it may be worth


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
        subject: str,
        missing: tuple[MissingRate, ...],
    ) -> None:
        self.since = since
        self.until = until
        self.tariff = tariff  # ours: the card's, else the list's
        self.listed = listed
        self.has_card = has_card
        self.terms = terms  # when the tariff sets the price
        self.unpriced = unpriced
        self.refused = refused  # of a failure that used nothing
        self.subject = subject  # the model and its provider, as problems name them
        self.missing = missing


@final
class Plan:
    """A route, with the rules that hold for it, or that may if `dimensions` have the right values."""

    def __init__(self, route: Route, named: Named, rules: tuple[Rule, ...], dimensions: tuple[str, ...] = ()) -> None:
        self.route = route
        self.named = named
        self.rules = rules
        self.dimensions = dimensions
        self.latest: Quote | None = None
