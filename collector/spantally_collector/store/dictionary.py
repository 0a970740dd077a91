"""What many records and entries share is stored once, and they hold its number."""

from typing import Final, final

from spantally.encoding.names import Names
from spantally.model.call import Call
from spantally.model.route import Route, Terms
from spantally_collector.store.shared_rows import SharedRows

MAX_CACHED: Final = 50_000


@final
class Basis:
    """What calls that were made and priced alike have in common."""

    def __init__(self, terms: Terms, emitters: str, failed: bool, sampled: bool, price_revision: str, lookup_revision: str):
        self.terms = terms
        self.emitters = emitters
        self.failed = failed
        self.sampled = sampled
        self.price_revision = price_revision
        self.lookup_revision = lookup_revision
        self.id = 0

    def is_of(self, call: Call) -> bool:
        return (
            self.emitters == call.emitters
            and self.failed == call.failed
            and self.sampled == call.sampled
            and self.price_revision == call.price_revision
            and self.lookup_revision == call.lookup_revision
        )


@final
class Dictionary(Names):
    def __init__(self, rows: SharedRows) -> None:
        self._rows = rows
        self._ids: dict[object, int] = {}
        self._texts: dict[int, str] = {}
        self._routes: dict[int, Route] = {}
        self._bases: dict[int, Basis] = {}
        self._bases_by_terms: dict[Terms, list[Basis]] = {}
        self._misses = 0

    def clear(self) -> None:
        """After a rollback, since numbers may then be given again."""
        self._ids, self._texts, self._routes, self._bases, self._bases_by_terms = {}, {}, {}, {}, {}
        self._misses = 0

    def _make_room(self) -> None:
        self._misses += 1
        if self._misses > MAX_CACHED:
            self.clear()

    def text_id(self, text: str) -> int:
        number = self._ids.get(text)
        if number is None:
            self._make_room()
            number = self._rows.text_id(text)
            self._ids[text] = number
        return number

    def route_id(self, route: Route) -> int:
        number = self._ids.get(route)
        if number is None:
            self._make_room()
            number = self._rows.route_id(route)
            self._ids[route] = number
        return number

    def basis_id(self, call: Call) -> int:
        known = self._bases_by_terms.get(call.terms)
        for basis in known if known is not None else []:
            if basis.is_of(call):
                return basis.id
        self._make_room()
        basis = Basis(call.terms, call.emitters, call.failed, call.sampled, call.price_revision, call.lookup_revision)
        basis.id = self._rows.basis_id(call)
        self._bases_by_terms[call.terms] = [basis] if known is None else [*known[-15:], basis]
        return basis.id

    def text(self, number: int) -> str:
        text = self._texts.get(number)
        if text is None:
            self._make_room()
            text = self._rows.text(number)
            self._texts[number] = text
        return text

    def route(self, number: int) -> Route:
        route = self._routes.get(number)
        if route is None:
            self._make_room()
            route = self._rows.route(number)
            self._routes[number] = route
        return route

    def basis(self, number: int) -> Basis:
        basis = self._bases.get(number)
        if basis is None:
            self._make_room()
            terms, emitters, failed, sampled, price_revision, lookup_revision = self._rows.basis(number)
            basis = Basis(terms, emitters, failed, sampled, price_revision, lookup_revision)
            self._bases[number] = basis
        return basis
