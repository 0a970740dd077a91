"""Reads a config file, and names the key and line of each mistake in it."""

import os
import types
import typing
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ValidationError

from spantally_collector.config.model import Config, Place
from spantally_collector.config.price_list import with_fetched_list
from spantally_collector.config.section import suggest
from spantally_collector.errors import UserError
from spantally_collector.files import read_text

DEFAULT_FILE = Path("spantally.yaml")
MAX_BYTES = 16 << 20
MAX_NODES = 1_000_000
MISSING = "this key is needed"


def find_config(given: Path | None) -> Path | None:
    if given is None and (named := os.environ.get("SPANTALLY_CONFIG")):
        return Path(named)
    return given or (DEFAULT_FILE if DEFAULT_FILE.is_file() else None)


def load_config(given: Path | None) -> Config:
    path = find_config(given)
    config = parse_config(read_text(path, MAX_BYTES), path) if path else Config()
    return config if config.prices.list_file else with_fetched_list(config)


def parse_config(text: str, path: Path) -> Config:
    reader = _Reader(path)
    try:
        node = yaml.compose(text, yaml.SafeLoader)
        document = (reader.read(node, ()) if node else None) or {}
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = " Indent with spaces, not tabs." if "\\t" in str(error.problem) else ""
        raise UserError(f"{path}:{line}: this is not valid YAML: {error.problem}.{hint}") from None
    except (yaml.YAMLError, RecursionError) as error:
        raise UserError(f"{path}: this is not valid YAML: {str(error).splitlines()[0]}.") from None
    if not isinstance(document, dict):
        raise UserError(f"{path}:1: a config is a set of keys, such as `listen:` and `metrics:`.")
    try:
        config = Config.model_validate(document)
        reader.mistakes += config.mistakes()
    except ValidationError as error:
        reader.mistakes += [_describe(mistake) for mistake in error.errors()]
    if reader.mistakes:
        raise UserError("\n".join(text for _, text in sorted({reader.locate(*mistake) for mistake in reader.mistakes})))
    return config


class _Reader:
    """Scalars stay text for the config's own types to read, so that a tenant named `no` or `007` is not changed."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lines: dict[Place, int] = {(): 1}
        self._nodes = 0
        self.mistakes: list[tuple[Place, str]] = []

    def read(self, node: yaml.Node, place: Place) -> Any:
        self._nodes += 1
        if self._nodes > MAX_NODES:
            raise UserError(
                f"{self._path}: the config has more than {MAX_NODES:,} values, counting those that its aliases repeat."
            )
        self._lines.setdefault(place, node.start_mark.line + 1)
        if isinstance(node, yaml.SequenceNode):
            return [self.read(item, (*place, index)) for index, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self._read_mapping(node, place)
        if not node.value and place[:2] == ("auth", "tokens") and len(place) > 3 and place[3] not in ("env", "file"):
            return ""  # were it left out, a token whose binding a template has not filled in would read everything
        return None if node.tag.endswith(":null") else node.value

    def _read_mapping(self, node: yaml.MappingNode, place: Place) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, value in node.value:
            name = str(key.value)
            if key.tag.endswith(":merge"):
                for source in reversed(value.value if isinstance(value, yaml.SequenceNode) else [value]):
                    merged |= self._read_mapping(source, place) if isinstance(source, yaml.MappingNode) else {}
                continue
            self._lines[*place, name] = key.start_mark.line + 1
            if name in own:
                self.mistakes.append(((*place, name), "this key is given twice"))
            own[name] = self.read(value, (*place, name))
        # A key with nothing after it, as when its entries are commented out, has its default.
        return {name: value for name, value in (merged | own).items() if value is not None}

    def locate(self, place: Place, message: str) -> tuple[int, str]:
        known = next(place[:size] for size in range(len(place), -1, -1) if place[:size] in self._lines)
        shown = place if len(place) == len(known) + 1 and message == MISSING else known
        key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in shown).lstrip(".")
        line, sentence = self._lines[known], message if message.endswith(("?", ".")) else f"{message}."
        return line, f"{self._path}:{line}: {key}{': ' * bool(key)}{sentence}"


def _describe(mistake: Any) -> tuple[Place, str]:
    place, kind = mistake["loc"], mistake["type"]
    if kind in ("extra_forbidden", "unexpected_keyword_argument"):
        return place, f"unknown key. {suggest(str(place[-1]), _keys_at(Config, place[:-1]))}"
    if kind in ("model_type", "dataclass_type", "dict_type"):
        return place, "this should be a set of keys and values"
    if kind.startswith("date"):
        return place, "a date is written year first, as 2027-01-31"
    if kind in ("list_type", "tuple_type"):
        return place, "this should be a list, such as [first, second]"
    if kind == "missing":
        return place, MISSING
    return place, mistake["msg"].removeprefix("Value error, ").replace("Input should", "this should")


def _alternatives(kind: Any) -> Iterator[Any]:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (typing.Union, types.UnionType, typing.Annotated):
        for argument in arguments[:1] if origin is typing.Annotated else arguments:
            yield from _alternatives(argument)
    else:
        yield kind


def _keys_at(kind: Any, place: Place) -> list[str]:
    for option in _alternatives(kind):
        if arguments := [argument for argument in typing.get_args(option) if argument is not ...]:
            if place and (keys := _keys_at(arguments[-1], place[1:])):
                return keys
        elif (isinstance(option, type) and issubclass(option, BaseModel)) or hasattr(option, "__dataclass_fields__"):
            names = option.model_fields if issubclass(option, BaseModel) else option.__dataclass_fields__
            fields = {name: hint for name, hint in typing.get_type_hints(option).items() if name in names}
            return _keys_at(fields.get(str(place[0])), place[1:]) if place else list(fields)
    return []
