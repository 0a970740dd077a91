"""What a resource says about the records under it."""

from collections.abc import Sequence
from hashlib import blake2b
from typing import Any

from spantally.dialects.source import NAME, parse_source
from spantally.dialects.table import Sources
from spantally.extract.fields import Group, Places
from spantally.extract.memos import Allowance, RawMemo
from spantally.extract.settings import Attribution
from spantally.extract.values import Values, as_text
from spantally.model.record import Origin
from spantally.otlp.protocols import Raw

SERVICE: Sources = {"service": (parse_source("service.name"),)}
HOST: Sources = {"host": tuple(map(parse_source, ("service.instance.id", "k8s.pod.name", "host.name")))}


def digest(size: int, *parts: object) -> bytes:
    """Of decoded values, so that it is the same whatever their encoding."""
    return blake2b(ascii(parts).encode(), digest_size=size).digest()


def _canonical(value: object) -> object:
    match value:
        case float() if value.is_integer():  # JSON does not keep 1.0 apart from 1
            return int(value)
        case list() | tuple():
            return [_canonical(item) for item in value]
        case dict():
            return sorted(ascii((key, _canonical(item))) for key, item in value.items())
    return value


class Origins:
    def __init__(self, common_labels: Sources, attribution: Attribution, values: Values) -> None:
        labels = attribution.labels(common_labels | SERVICE)
        self.labels: Sources = {name: tuple(source for source in keys if source.key != NAME) for name, keys in labels.items()}
        self._values = values
        self._reading = attribution.revision
        self._credentials = {source.key for source in attribution.credentials}
        self._known = RawMemo(self._read, Allowance(4 * 2**20), largest=2**14, overhead=1000, weight=3)

    def of(self, keys: Sequence[bytes], raws: Sequence[Raw]) -> Origin:
        return self._known[(*keys[:], *raws[:])]

    def _read(self, columns: tuple[Any, ...]) -> Origin:
        middle = len(columns) // 2
        keys, raws = [as_text(key) for key in columns[:middle]], (*columns[middle:], None)
        places, values = Places(keys), self._values
        labels, host = Group(self.labels, self.labels, places, values), Group(HOST, HOST, places, values)
        pairs = {key: values.decode(raws[place]) for key, place in places.keys.items() if key not in self._credentials}
        process = int.from_bytes(digest(8, _canonical(pairs))) >> 1
        return Origin(process, labels.labels(labels.pick(raws)), host.texts(host.pick(raws)).get("host"), self._reading)
