"""Attribute values as texts, numbers and documents. Whatever is sent, these give a sane value or None."""

import ast
import json
import warnings
from hashlib import blake2b
from typing import Any, Final, final

import msgspec
from librt.strings import BytesWriter
from librt.vecs import vec
from mypy_extensions import i64

from spantally.cache import Memo, in_bytes
from spantally.compact_json import json_bytes
from spantally.dialects.source import NAME, Source
from spantally.extract.clean_ranges import is_clean_label, is_vendor_id
from spantally.otlp.any_value import decode_value
from spantally.otlp.attribute_cache import ValueCache
from spantally.otlp.attributes import Attributes
from spantally.otlp.json_text import valid_unicode
from spantally.otlp.ranges import write_range
from spantally.redaction.identities import without_credential

MAX_TEXT_LENGTH: Final = 256
MAX_DOCUMENT_LENGTH: Final = 2**20
MAX_LITERAL_LENGTH: Final = 2**14  # Python's own parser is slow and needs much memory
MEMO_BYTES: Final = 4 * 2**20
ABSENT: Final = frozenset({"", "unknown"})
SCRUBBED: Final = "[Scrubbed due to"  # Logfire's stand-in for a value
QUOTE: Final = ord('"')

Text = str | bytes
Number = int | float


def as_text(value: Text) -> str:
    """A name as valid Unicode of bounded length."""
    text = value.decode("utf-8", "replace") if isinstance(value, bytes) else valid_unicode(value)
    if len(text) > MAX_TEXT_LENGTH:
        return f"{text[: MAX_TEXT_LENGTH - 17]}~{blake2b(text.encode(), digest_size=8).hexdigest()}"
    return text


def as_name(value: Text) -> str:
    """A scope's, an event's or a metric's name, as it may be stored."""
    return without_credential(as_text(value))


def clean_text(value: object) -> str | None:
    """A value as a label, a model or an id. None if it says nothing."""
    if not isinstance(value, str):
        return _scalar_text(value)
    text = value.strip()
    if text in ABSENT:
        return None
    if text[0] in '"[':
        if text.startswith(SCRUBBED):
            return None
        if text[0] == '"' and isinstance(inner := parse_document(text), str):  # MLflow and Langfuse write values as JSON
            return clean_text(inner)
    return text if len(text) <= MAX_TEXT_LENGTH and text.isascii() else as_text(text)


def clean_label(value: object) -> str | None:
    text = clean_text(value)
    return text and without_credential(text)


def clean_id(value: object) -> str | None:
    """One of a vendor's usual form can hold no credential."""
    return value if isinstance(value, str) and value.isascii() and is_vendor_id(value.encode()) else clean_label(value)


def _quoted(text: str | None) -> bytes:
    return json_bytes(text) if text else b""


def quoted_label(value: object) -> bytes:
    """As a JSON string, or empty."""
    return _quoted(clean_label(value))


def _scalar_text(value: object) -> str | None:
    match value:
        case bool():
            return "true" if value else "false"
        case int():
            return as_text(str(int(value)))
        case float():
            return as_text(str(int(value))) if value.is_integer() else str(value)
        case [only]:  # captured HTTP headers are lists
            return clean_text(only)
    return None


def as_number(value: object) -> Number | None:
    """None if there is no value, and NaN if there is one that is not a number."""
    if isinstance(value, int | float) and not isinstance(value, bool):
        return value
    if value is None or (isinstance(value, str) and (clean_text(value) or "null").lower() in ("null", "none")):
        return None
    try:
        return float(clean_text(value) or "nan")
    except ValueError:
        return float("nan")


def parse_document(text: str) -> object:
    """JSON, or a Python repr as LiteLLM writes them. None if it is neither."""
    if len(text) > MAX_DOCUMENT_LENGTH:
        return None
    try:
        if not text.startswith("{'"):
            return _parse_json(text)
        if '"' in text or "\\" in text or "\0" in text:
            return _parse_literal(text)
        # With no quote or escape inside its strings, a repr differs from JSON in its quotes and three words.
        parts = text.split("'")
        between = "\0".join(parts[::2]).replace("None", "null").replace("True", "true").replace("False", "false")
        parts[::2] = between.split("\0")
        try:
            return msgspec.json.decode('"'.join(parts))
        except ValueError:
            return _parse_literal(text)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None


def _parse_json(text: str) -> object:
    try:
        return msgspec.json.decode(text)
    except ValueError:
        return json.loads(text)  # it takes NaN and half an emoji


def _parse_literal(text: str) -> object:
    if len(text) > MAX_LITERAL_LENGTH:
        return None
    with warnings.catch_warnings(action="ignore"):  # a stray backslash would be printed, with the text around it
        return ast.literal_eval(text)


def _document(raw: bytes) -> object:
    value = decode_value(raw)
    return parse_document(value) if isinstance(value, str) else value


@final
class _Label:
    def __init__(self, value: object) -> None:
        self.text: Final = clean_label(value) or ""
        self.quoted: Final = _quoted(self.text)


@final
class Values:
    """Decodes attributes' values, and holds the caches of what was worked out from the small ones."""

    def __init__(self) -> None:
        # Labels often change, and must not push out the choices, which are dear and few.
        self.labels: Final = ValueCache[Any](MEMO_BYTES)
        self.choices: Final = ValueCache[Any](MEMO_BYTES)
        self._texts: Final = ValueCache[_Label](MEMO_BYTES // 2)
        self._place: Final = vec[i64]([0])
        self.names: Final[dict[Text, str]] = Memo(as_name, MEMO_BYTES // 4, in_bytes())
        # Several fields look into the same few values of a record. They may be content, so each request clears them.
        self.documents: Final[dict[bytes, object]] = Memo(_document, 8)

    def label(self, attributes: Attributes, place: i64) -> str:
        """Empty if the value says nothing."""
        return self._label(attributes, place).text

    def write_label(self, out: BytesWriter, attributes: Attributes, place: i64) -> bool:
        """As a JSON string. False if the value says nothing."""
        start, end = attributes.string_range(place)
        if is_clean_label(attributes.data, start, end):
            out.append(QUOTE)
            write_range(out, attributes.data, start, end)
            out.append(QUOTE)
            return True
        quoted = self._label(attributes, place).quoted
        out.write(quoted)
        return len(quoted) > 0

    def _label(self, attributes: Attributes, place: i64) -> _Label:
        self._place[0] = place
        label = self._texts.get(attributes, self._place, 0)
        if label is None:
            label = _Label(attributes.value(place))
            start, end = attributes.value_range(place)
            if end - start <= 2 * MAX_TEXT_LENGTH:
                self._texts.put(attributes, self._place, 0, label, b"", 150 + 2 * len(label.quoted))
        return label

    def extract(self, source: Source, raw: Any) -> object:
        value: object
        if source.path:
            value = follow(self.documents[raw], source.path)
        elif source.key == NAME:
            value = as_text(raw)
        else:
            value = decode_value(raw) if source.key else source.constant
        if value is None:
            return None
        if source.table is not None:  # a credential may be longer than a label
            return source.table.get(value.strip() if isinstance(value, str) else clean_text(value) or "")
        if source.around:
            text = clean_text(value) or ""
            before, after = source.around
            value = text[len(before) :].removesuffix(after) if text.startswith(before) and text.endswith(after) else None
        return None if source.skipped and str(value).lower() in source.skipped else value


def follow(value: Any, path: tuple[tuple[str, str], ...]) -> object:
    for name, rest in path:
        if type(value) is dict:
            if rest in value:
                return value[rest]
            value = value.get(name)
        elif type(value) is list and name.isdecimal() and int(name) < len(value):
            value = value[int(name)]
        else:
            return None
    return value
