"""Compares and merges the routes that several views give for one call."""

from collections.abc import Sequence
from functools import lru_cache

from msgspec.structs import replace

from spantally.model.route import Route
from spantally.prices import modifiers
from spantally.prices.billed_by import Evidence
from spantally.prices.families import BEDROCK_ID, DATE, closed_maker, has_open_weights, last_part
from spantally.prices.pricer import Pricer


def _names(route: Route) -> set[str]:
    return {name.lower() for name in (route.answered, route.requested) if name}


def _family(name: str, pricer: Pricer) -> str | None:
    return pricer.named(Route(answered=name)).family


@lru_cache(1024)
def same_model(one: Route, other: Route, pricer: Pricer) -> bool:
    """A missing name does not contradict, nor does a gateway's alias, or a prefix or a date that only one of them has."""
    first, second = _names(one), _names(other)
    if not first or not second or first & second:
        return True
    named, other_named = pricer.named(one), pricer.named(other)
    if named.family == other_named.family:
        return True
    if named.model and other_named.model:
        is_closed = closed_maker(named.family or "", pricer.settings.catalog)
        if is_closed or named.provider == other_named.provider:
            return False
    if _is_alias(one, pricer) != _is_alias(other, pricer):
        return True
    return any(name in rival or rival in name for name in first for rival in second)


def _is_alias(route: Route, pricer: Pricer) -> bool:
    """Whether it has only names that someone made up, such as `smart` or `prod-chat`. Such a name may stand for any model."""
    catalog = pricer.settings.catalog
    return pricer.named(route).model is None and not any(
        DATE.search(name) or has_open_weights(name) or catalog.is_sold(last_part(name)) for name in _names(route)
    )


@lru_cache(1024)
def merge_routes(views: tuple[tuple[Route, bool], ...], pricer: Pricer) -> Route:
    """Takes each view's route, and whether it has usage. The view that is nearest to the model comes first."""
    routes = [route for route, _ in views]
    if routes.count(routes[0]) == len(routes):
        return routes[0]
    own_key = any(route.own_key for route in routes)

    def evidence(route: Route) -> tuple[Evidence, bool]:
        return pricer.named(replace(route, own_key=own_key)).evidence, route.provider is not None

    believed = sorted(routes, key=evidence, reverse=True)
    seller = pricer.named(replace(believed[0], own_key=own_key)).seller
    # Another seller's host would overrule the provider that was believed.
    servers = [
        route.server for route in believed if route.server and pricer.named(Route(server=route.server)).seller in (None, seller)
    ]
    tiers = [route.tier for route in routes if modifiers.is_said(route.tier)]
    # The answers in a batch each say that their own tier is the default one.
    batches = [tier for tier in tiers if modifiers.special(tier) == modifiers.BATCH]
    counted = [route for route, has_usage in views if has_usage]
    return Route(
        provider=_first([route.provider for route in believed]),
        answered=_best_model([(route.provider, route.answered) for route in routes], pricer),
        requested=_best_model([(route.provider, route.requested) for route in routes], pricer),
        server=believed[0].server or _first(servers),
        tier=_first(batches or tiers),
        speed=_first([route.speed for route in routes]),
        unlisted=any(route.unlisted for route in routes),
        guessed=bool(counted) and all(route.guessed for route in counted),
        region=_first([route.region for route in routes if modifiers.is_said(route.region)]),
        own_key=own_key,
    )


def _first(values: Sequence[str | None]) -> str | None:
    return next(filter(None, values), None)


def _best_model(names: list[tuple[str | None, str | None]], pricer: Pricer) -> str | None:
    """A name that has a price is better than a deployment's or a gateway's alias, and a fuller spelling of it is better still."""
    given = [(provider, model) for provider, model in names if model]
    known = [model for provider, model in given if pricer.knows(provider, model)]
    real = known or [model for provider, model in given if not _is_alias(Route(provider, model), pricer)]
    candidates = real or [model for _, model in given]
    if not candidates:
        return None
    nearest = candidates[0]

    def is_fuller(model: str) -> bool:
        """It adds a date, a variant, or the region and vendor of a Bedrock id."""
        adds = model.startswith(nearest) or (nearest in model and BEDROCK_ID.search(model.lower()) is not None)
        return adds and (not known or _family(model, pricer) == _family(nearest, pricer))

    return max(filter(is_fuller, candidates), key=len)
