"""Decides which cards, extra rates and marks of estimated spend hold for a route, and then for a call's labels."""

from spantally.cache import Memo
from spantally.model.call import UNKNOWN
from spantally.model.route import Route, Terms
from spantally.prices.list_prices import built_in_extra_rates
from spantally.prices.model_names import Named, Namer
from spantally.prices.patterns import literals, matches
from spantally.prices.quote import Plan
from spantally.prices.settings import ROUTE_KEYS, ExtraRate, PriceSettings, Rule


class Planner:
    def __init__(self, settings: PriceSettings) -> None:
        self.namer = Namer(settings)
        self._listed_providers = settings.catalog.provider_names
        self._rules = [*settings.rules, *built_in_extra_rates()]
        self.plans = Memo(self._plan)
        self.narrowed = Memo(self._narrow)
        self._narrowed_by_rules = Memo(self._with_rules)

    def _plan(self, route: Route) -> Plan:
        return self._planned(route, self.namer.name(route))

    def plan_as_stored(self, route: Route, kept: Terms) -> Plan:
        """The plan that a route had under an earlier list, which knew its model by the name in `kept`."""
        named = self.plans[route].named
        values = named.values | {
            "model": [*named.values["model"], kept.model or ""],
            "provider": [*named.values["provider"], kept.provider or ""],
        }
        return self._planned(route, named._replace(values=values))

    def plan_with_modifier(self, route: Route, key: str, value: str) -> Plan:
        named = self.plans[route].named
        return self._planned(route, named._replace(modifiers={key: value}, values=named.values | {key: [value]}))

    def _planned(self, route: Route, named: Named) -> Plan:
        rules = tuple(rule for rule in self._rules if self._fits(rule, named))
        dimensions = {key for rule in rules for key in rule.when} - ROUTE_KEYS
        return Plan(route, named, rules, tuple(dimensions))

    def _fits(self, rule: Rule, named: Named) -> bool:
        # An extra rate for `residency: "*"` is for any but the standard one.
        if isinstance(rule, ExtraRate) and rule.modifier and rule.modifier not in named.modifiers:
            return False
        for key, patterns in rule.when.items():
            if key not in ROUTE_KEYS or matches(patterns, named.values[key] or [UNKNOWN]):
                continue
            if key != "provider" or named.seller is None:
                return False
            # Any spelling names a seller: bedrock, aws.bedrock. The list's own names have been tried above.
            spellings = {name.lower() for name in literals(patterns)} - self._listed_providers
            if named.seller not in map(self.namer.sellers.named, spellings):
                return False
        return True

    def _narrow(self, key: tuple[Plan, tuple[str | None, ...]]) -> Plan:
        """The plan for calls with these values of its dimensions."""
        plan, values = key
        labels = dict(zip(plan.dimensions, values, strict=True))
        holding = tuple(
            index
            for index, rule in enumerate(plan.rules)
            if all(matches(rule.when[name], [labels[name] or UNKNOWN]) for name in rule.when if name in labels)
        )
        return self._narrowed_by_rules[plan, holding]

    def _with_rules(self, key: tuple[Plan, tuple[int, ...]]) -> Plan:
        plan, indexes = key
        return Plan(plan.route, plan.named, tuple(plan.rules[index] for index in indexes))
