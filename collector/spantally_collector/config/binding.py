"""The calls that a token may read."""

from dataclasses import dataclass
from typing import Final

from spantally.model.call import Call


@dataclass(frozen=True)
class Binding:
    """A call must have each of these values. With none, the binding is false, and holds for every call."""

    pairs: tuple[tuple[str, str], ...] = ()  # dimensions and their values, sorted
    sees_cost: bool = False  # even of calls that have a selling price

    def __bool__(self) -> bool:
        return bool(self.pairs)

    @property
    def dimensions(self) -> tuple[str, ...]:
        return tuple([name for name, _ in self.pairs])

    def value_of(self, dimension: str) -> str | None:
        return dict(self.pairs).get(dimension)

    def holds(self, call: Call) -> bool:
        return all(call.dimension(name) == value for name, value in self.pairs)


UNBOUND: Final = Binding()
