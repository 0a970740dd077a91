"""Compares and merges the routes that several views give for one call."""

from functools import lru_cache

from spantally.model.route import Route
from spantally.prices.pricer import Pricer


@lru_cache(1024)
def same_model(one: Route, other: Route, pricer: Pricer) -> bool:
    """A missing name does not contradict, nor does a prefix or a date that only one of them has."""
    first, second = ({name.lower() for name in (route.answered, route.requested) if name} for route in (one, other))
    if not first or not second or first & second:
        return True
    known, other_known = pricer.canonical(one)[1], pricer.canonical(other)[1]
    if known and known == other_known:
        return True
    if known and other_known and pricer.canonical(one)[0] == pricer.canonical(other)[0]:
        return False
    return any(name in rival or rival in name for name in first for rival in second)


@lru_cache(1024)
def merge_routes(views: tuple[tuple[Route, bool], ...], pricer: Pricer) -> Route:
    """Takes each view's route, and whether it has usage."""
    routes = [route for route, _ in views]
    if routes.count(routes[0]) == len(routes):
        return routes[0]

    def best_model(names: list[tuple[str | None, str | None]]) -> str | None:
        """A name that has a price is better than a deployment's or a gateway's alias."""
        given = [(provider, model) for provider, model in names if model]
        # An outer view may repeat the request's alias as its answer, so a longer spelling of the same name is better.
        known = [model for provider, model in given if pricer.knows(provider, model)] or [model for _, model in given]
        return max((model for model in known if model.startswith(known[0])), key=len) if known else None

    providers = [route.provider for route in routes if route.provider]
    known_providers = [provider for provider in providers if pricer.canonical(Route(provider))[0]]
    counted = [route for route, has_usage in views if has_usage]
    return Route(
        provider=next(iter(known_providers or providers), None),
        answered=best_model([(route.provider, route.answered) for route in routes]),
        requested=best_model([(route.provider, route.requested) for route in routes]),
        server=next((route.server for route in routes if route.server), None),
        tier=next((route.tier for route in routes if route.tier), None),
        speed=next((route.speed for route in routes if route.speed), None),
        unlisted=any(route.unlisted for route in routes),
        guessed=bool(counted) and all(route.guessed for route in counted),
        region=next((route.region for route in routes if route.region), None),
    )
