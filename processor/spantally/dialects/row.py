"""One row of the dialect table, as it is written in YAML: which records it reads, and how they spell a call."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Literal

from spantally.dialects.source import parse_source
from spantally.dialects.vocabulary import FIELDS, QUIRKS

Pattern = str | bool | int
Role = Literal["call", "failed_call", "agent", "step", "tool", "other", "by_words"]


def check_names(kind: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            close = get_close_matches(name, known, n=1)
            hint = f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(sorted(known))}"
            raise ValueError(f"{name!r} is not a {kind}; {hint}")


def listed(value: Pattern | list[str] | list[Pattern] | None) -> list[str]:
    """One pattern or several, as the texts that they are compared with."""
    items = [] if value is None else value if isinstance(value, list) else [value]
    return [str(item).lower() if isinstance(item, bool) else str(item) for item in items]


@dataclass(frozen=True, kw_only=True)
class When:
    """Conditions that must all hold. A list of patterns holds if any of them does, and `*` stands for any text."""

    signal: Literal["span", "event"] | None = None
    scope: str | list[str] | None = None
    name: str | list[str] | None = None  # of the span or the event
    attributes: dict[str, Pattern | list[Pattern]] = field(default_factory=dict)
    has: list[str] = field(default_factory=list)
    lacks: list[str] = field(default_factory=list)
    failed: bool | None = None  # whether the span's status is ERROR

    def __post_init__(self) -> None:
        for key in self.attributes:
            parse_source(key)
        for key in (*self.has, *self.lacks):
            if not parse_source(key).plain:
                raise ValueError(f"`has` and `lacks` take plain keys; put {key!r} under `attributes`, with the pattern '*'")


@dataclass(frozen=True, kw_only=True)
class RoleCase(When):
    """What a record is, when these conditions hold too."""

    role: Role


@dataclass(frozen=True, kw_only=True)
class DialectRow:
    name: str
    like: str | list[str] | None = None  # rows whose roles, fields, labels and quirks come after its own
    when: When | None = None  # never inherited
    template: bool = False  # it only serves as another row's `like`
    amends: bool = False  # it adds its fields, labels and quirks to whichever row reads the record
    roles: list[RoleCase] = field(default_factory=list)  # the first that holds; with none, each record is a call
    fields: dict[str, str | list[str]] = field(default_factory=dict)
    labels: dict[str, str | list[str]] = field(default_factory=dict)
    quirks: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if not self.name.strip():
            raise ValueError("a dialect needs a name")
        if self.template != (self.when is None) or self.when == When():
            raise ValueError("a dialect needs either `when`, with at least one condition, or `template: true`")
        if self.amends and (self.like or self.roles or self.template):
            raise ValueError("a row with `amends: true` has `when`, and only `fields`, `labels` and `quirks` beside it")
        check_names("field", self.fields, FIELDS)
        check_names("quirk", self.quirks, QUIRKS)
        for keys in (*self.fields.values(), *self.labels.values()):
            for key in listed(keys):
                parse_source(key)
