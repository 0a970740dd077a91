"""JSON without spaces, as the stores hold it."""

from typing import Any, Final

import msgspec

_encode: Final = msgspec.json.Encoder().encode
_decode: Final = msgspec.json.Decoder().decode


def json_bytes(value: object) -> bytes:
    encoded: bytes = _encode(value)
    return encoded


def to_json(value: object) -> str:
    return json_bytes(value).decode()


def from_json(text: str | bytes) -> Any:
    return _decode(text)
