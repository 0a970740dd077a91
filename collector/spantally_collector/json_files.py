"""Reads JSON of any size in bounded memory: one document, several in a row, or an array of them.

A value of ordinary size is decoded in one go. A larger one is taken apart, and its arrays wait in a temporary file.
"""

import json
import marshal
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from tempfile import SpooledTemporaryFile
from typing import IO, Any, Final, NamedTuple

PIECE_LENGTH: Final = 2 << 20
MAX_STRING_LENGTH: Final = 64 << 20
MAX_LARGE_DEPTH: Final = 16
NOT_SPACE: Final = re.compile(r"[^\s\ufeff]")


class BadJson(ValueError):
    pass


class Document(NamedTuple):
    line: int
    value: Any


class LongArray:
    """Stands for a list that is too large to hold. It can be read until the next document is."""

    def __init__(self, pieces: list[Callable[[], list[Any]]]) -> None:
        self._pieces = pieces

    def __iter__(self) -> Iterator[Any]:
        for piece in self._pieces:
            yield from piece()


def items_of(value: object) -> Iterable[Any]:
    """Nothing, if it is no array."""
    return value if isinstance(value, list | LongArray) else ()


def documents(text: Iterable[str], numbers_as_text: bool = False) -> Iterator[Document]:
    """Takes the text in parts of any length. Each item of an outermost array is a document. Raises BadJson."""
    number = str if numbers_as_text else None
    with SpooledTemporaryFile(PIECE_LENGTH) as spool:
        parser = _Parser(iter(text), json.JSONDecoder(parse_float=number, parse_int=number, strict=False), spool)
        while letter := parser.peek():
            for _ in parser.entries("]") if letter == "[" else [None]:
                spool.seek(0)
                yield Document(parser.line(), parser.value(depth=0)[0])


class _Parser:
    def __init__(self, parts: Iterator[str], decoder: json.JSONDecoder, spool: IO[bytes]) -> None:
        self._parts, self._decoder, self._spool = parts, decoder, spool
        self._text, self._at, self._has_all = "", 0, False
        self._line, self._counted_to = 1, 0

    def line(self) -> int:
        self._line += self._text.count("\n", self._counted_to, self._at)
        self._counted_to = self._at
        return self._line

    def _look_ahead(self, length: int) -> None:
        if self._has_all or len(self._text) - self._at >= length:
            return
        self.line()
        parts, held = [self._text[self._at :]], 0
        for part in self._parts:
            parts.append(part)
            if (held := held + len(part)) >= length:
                break
        else:
            self._has_all = True
        self._text, self._at, self._counted_to = "".join(parts), 0, 0

    def peek(self) -> str:
        """The next letter that is not a space, or nothing at the end."""
        while not (found := NOT_SPACE.search(self._text, self._at)):
            self._at = len(self._text)
            if self._has_all:
                return ""
            self._look_ahead(PIECE_LENGTH)
        self._at = found.start()
        return found[0]

    def _fault(self) -> BadJson:
        return BadJson(f"its JSON is {'not valid' if self.peek() else 'cut short'} on line {self.line()}")

    def _take(self, letter: str) -> None:
        if self.peek() != letter:
            raise self._fault()
        self._at += 1

    def entries(self, closing: str) -> Iterator[None]:
        """Stops before each entry of an array or an object, for the caller to read it."""
        self._at += 1
        while self.peek() != closing:
            yield
            if self.peek() != closing:
                self._take(",")
        self._at += 1

    def value(self, depth: int) -> tuple[Any, int | None]:
        """The next value, and its length in the text unless it was taken apart."""
        letter = self.peek()
        for length in (PIECE_LENGTH, MAX_STRING_LENGTH) if letter == '"' else (PIECE_LENGTH,):
            self._look_ahead(length)
            start = self._at
            try:
                value, self._at = self._decoder.raw_decode(self._text, start)
            except json.JSONDecodeError as error:
                is_in_string = error.msg.startswith("Unterminated")
                if self._has_all or not (is_in_string or error.pos > len(self._text) - len("-Infinity")):
                    self._at = len(self._text) if is_in_string else error.pos
                    raise self._fault() from None
            except RecursionError:
                raise BadJson(f"its JSON is nested too deeply on line {self.line()}") from None
            except ValueError:
                raise BadJson(f"its JSON has a number of thousands of digits after line {self.line()}") from None
            else:
                return value, self._at - start
        if letter == '"':
            raise BadJson(f"its JSON has a text of more than {MAX_STRING_LENGTH >> 20} MiB on line {self.line()}")
        if depth > MAX_LARGE_DEPTH:
            raise BadJson(f"its JSON is nested too deeply on line {self.line()}")
        return (self._large_array(depth + 1) if letter == "[" else self._large_object(depth + 1)), None

    def _large_object(self, depth: int) -> dict[str, Any]:
        members = {}
        for _ in self.entries("}"):
            if self.peek() != '"':
                raise self._fault()
            key, _length = self.value(depth)
            self._take(":")
            members[key], _length = self.value(depth)
        return members

    def _large_array(self, depth: int) -> LongArray:
        pieces: list[Callable[[], list[Any]]] = []
        items: list[Any] = []
        held = 0
        for _ in self.entries("]"):
            item, length = self.value(depth)
            if length is None:
                pieces += [self._stored(items), [item].copy]
                items, held = [], 0
                continue
            items.append(item)
            if (held := held + length) >= PIECE_LENGTH:
                pieces.append(self._stored(items))
                items, held = [], 0
        return LongArray([*pieces, self._stored(items)])

    def _stored(self, items: list[Any]) -> Callable[[], list[Any]]:
        start = self._spool.tell()
        try:
            return partial(self._loaded, start, self._spool.write(marshal.dumps(items)))
        except ValueError:
            raise BadJson(f"its JSON is nested too deeply before line {self.line()}") from None

    def _loaded(self, start: int, size: int) -> list[Any]:
        self._spool.seek(start)
        items: list[Any] = marshal.loads(self._spool.read(size))
        return items
