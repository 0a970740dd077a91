"""What a resource says about the records under it."""

from hashlib import blake2b
from typing import final

from spantally.cache import Memo, in_bytes
from spantally.dialects.source import NAME, parse_source
from spantally.dialects.table import Sources
from spantally.extract.fields import FieldSet
from spantally.extract.lookalikes import Lookalikes
from spantally.extract.picked import Picked, Slots, places_of
from spantally.extract.settings import LabelSources
from spantally.extract.values import Values, as_text
from spantally.model.record import Labels, Origin
from spantally.otlp.scanner import Scanner

SERVICE: Sources = {"service": (parse_source("service.name"),)}
HOST: Sources = {"host": tuple(map(parse_source, ("service.instance.id", "k8s.pod.name", "host.name")))}


@final
class Resource:
    def __init__(self, origin: Origin, service: str | None = None, session: str | None = None) -> None:
        self.origin = origin
        # What the built-in keys say, whatever the config does. Events without a trace are grouped by these.
        self.service = service
        self.session = session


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


@final
class Resources:
    def __init__(self, common_labels: Sources, label_sources: LabelSources, values: Values, lookalikes: Lookalikes) -> None:
        self._built_in = common_labels | SERVICE
        self._label_sources, self._values, self._lookalikes = label_sources, values, lookalikes
        self.labels = label_sources.labels(self._built_in)
        self._known: dict[bytes, Resource] = Memo(self._read, 4 * 2**20, in_bytes(largest=2**14, overhead=1000, copies=3))
        self._latest: tuple[bytes, Resource] | None = None

    def of(self, scanner: Scanner) -> Resource:
        """That of the scanner's current record."""
        encoded = scanner.outline.resource
        if self._latest is None or self._latest[0] != encoded:
            self._latest = encoded, self._known[encoded]
        return self._latest[1]

    def _read(self, encoded: bytes) -> Resource:
        scanner = Scanner(b"", "traces")
        scanner.scan_resource(encoded)
        picked = Picked(scanner, scanner.resource_attributes)
        keys = [as_text(key) for key in picked.attributes.keys()]  # noqa: SIM118
        slots, picked.places = Slots(keys), places_of(list(range(len(keys))))
        pairs = {key: picked.attributes.value(place) for key, place in slots.keys.items()}
        process = int.from_bytes(digest(8, _canonical(pairs))) >> 1
        sources = self._label_sources.labels(self._label_sources.with_words(self._built_in, keys, of_call=False))
        labels = self._labels(sources, slots, picked)
        built_in = self._labels(self._built_in, slots, picked)
        self._lookalikes.note(self._lookalikes.among(keys), labels.get("service", ""))
        origin = Origin(process, labels, self._labels(HOST, slots, picked).get("host"), self._label_sources.revision)
        return Resource(origin, built_in.get("service"), built_in.get("session"))

    def _labels(self, sources: Sources, slots: Slots, picked: Picked) -> Labels:
        of_attributes = {name: tuple(source for source in some if source.key != NAME) for name, some in sources.items()}
        fields = FieldSet(of_attributes, of_attributes, slots, self._values)
        return fields.labels(picked)
