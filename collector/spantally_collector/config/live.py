"""The config that is in use, and what is built from it. A reload applies whole or not at all."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from spantally_collector.config.model import Config

T = TypeVar("T")

# Puts in place what was built for a new config. It only assigns, so that it cannot fail.
Swap = Callable[[], None]


@dataclass
class Derived(Generic[T]):
    current: T


class LiveConfig:
    def __init__(self, config: Config) -> None:
        self.current = config
        self._subscribers: list[Callable[[Config], Swap]] = []

    def subscribe(self, prepare: Callable[[Config], Swap]) -> None:
        """`prepare` builds what a new config needs. It may raise, and must change nothing."""
        self._subscribers.append(prepare)

    def derive(self, build: Callable[[Config], T]) -> Derived[T]:
        """A value that is built now, and again for each new config."""
        derived = Derived(build(self.current))

        def prepare(config: Config) -> Swap:
            value = build(config)

            def swap() -> None:
                derived.current = value

            return swap

        self.subscribe(prepare)
        return derived

    def reconfigure(self, config: Config) -> None:
        swaps = [prepare(config) for prepare in self._subscribers]
        self.current = config
        for swap in swaps:
            swap()
