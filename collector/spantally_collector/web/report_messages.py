"""What the service and a report's process say to each other: pickles, each after its size."""

import io
import pickle
import struct
from typing import Any, Final, NamedTuple

from spantally.prices import PriceSettings
from spantally_collector.config.binding import UNBOUND, Binding

SIZE: Final = struct.Struct(">Q")


class Question(NamedTuple):
    kind: str
    parameters: dict[str, list[str]]
    binding: Binding = UNBOUND  # the calls that the asker may see

    def get(self, name: str) -> str | None:
        return self.parameters[name][0] if name in self.parameters else None


class Answer(NamedTuple):
    status: int
    body: bytes
    headers: dict[str, str]


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, PriceSettings):  # without the price list that it has loaded
            return PriceSettings.from_json, (value.to_json(),)
        return NotImplemented


def encode(message: object) -> list[bytes]:
    out = io.BytesIO()
    _Pickler(out).dump(message)
    return [SIZE.pack(out.tell()), out.getvalue()]
