"""Emitters, dialects and routes are shared by many records, which hold only their numbers."""

from typing import Any, final

from mypy_extensions import trait

from spantally.model.route import Route


@trait
class Names:
    def text_id(self, text: str) -> int:
        raise NotImplementedError

    def route_id(self, route: Route) -> int:
        raise NotImplementedError

    def text(self, number: int) -> str:
        raise NotImplementedError

    def route(self, number: int) -> Route:
        raise NotImplementedError


@final
class MemoryNames(Names):
    """For records that are never stored."""

    def __init__(self) -> None:
        self._numbers: dict[object, int] = {}
        self._values: list[Any] = []

    def _number(self, value: object) -> int:
        number = self._numbers.setdefault(value, len(self._values))
        if number == len(self._values):
            self._values.append(value)
        return number

    def text_id(self, text: str) -> int:
        return self._number(text)

    def route_id(self, route: Route) -> int:
        return self._number(route)

    def text(self, number: int) -> str:
        text: str = self._values[number]
        return text

    def route(self, number: int) -> Route:
        route: Route = self._values[number]
        return route
