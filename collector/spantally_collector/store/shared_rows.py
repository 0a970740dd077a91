"""The tables behind the dictionary. Values are JSON, since PostgreSQL's text cannot hold every character."""

from hashlib import blake2b

import msgspec

from spantally.model.call import Call
from spantally.model.route import Route, Terms
from spantally_collector.store.tables import Tables, storable

BasisRow = tuple[Terms, str, bool, bool, str, str]


class SharedRows:
    def __init__(self, tables: Tables) -> None:
        self._tables = tables

    def _id(self, table: str, value: object, *columns: object) -> int:
        encoded = msgspec.json.encode(value)
        digest, execute = blake2b(encoded, digest_size=16).digest(), self._tables.execute
        while not (found := execute(f"SELECT id FROM {table} WHERE digest = ?", (digest,)).fetchone()):
            values = (digest, encoded.decode(), *columns)
            next_id = f"(SELECT coalesce(max(id), 0) + 1 FROM {table})"
            execute(f"INSERT INTO {table} VALUES ({next_id}{', ?' * len(values)}) ON CONFLICT DO NOTHING", values)
        return int(found[0])

    def _value(self, table: str, number: int) -> str:
        return str(self._tables.execute(f"SELECT value FROM {table} WHERE id = ?", (number,)).fetchone()[0])

    def text_id(self, text: str) -> int:
        return self._id("shared", text)

    def route_id(self, route: Route) -> int:
        return self._id("shared", route)

    def basis_id(self, call: Call) -> int:
        terms, model = call.terms, call.dimension("model")
        basis = (terms, call.emitters, call.failed, call.sampled, call.price_revision, call.lookup_revision)
        texts = (
            call.emitters, call.dimension("provider"), model, terms.model or model, terms.currency, terms.provenance,
            terms.source, terms.revision,
        )  # fmt: skip
        return self._id("bases", basis, *map(storable, texts), int(terms.estimated), int(call.failed), int(call.sampled))

    def text(self, number: int) -> str:
        return msgspec.json.decode(self._value("shared", number), type=str)

    def route(self, number: int) -> Route:
        return msgspec.json.decode(self._value("shared", number), type=Route)

    def basis(self, number: int) -> BasisRow:
        return msgspec.json.decode(self._value("bases", number), type=BasisRow)
