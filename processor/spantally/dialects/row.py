"""One row of the dialect table: which records it reads, and how they spell a call."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class DialectRow:
    name: str
    like: str | None = None
    fields: dict[str, list[str]] = field(default_factory=dict)
