"""Finds a vendor's usage object in a JSON value, and reads it by its words. Nothing of the content around it is kept."""

import json
import re
from collections.abc import Iterator
from typing import Any, Final

from spantally.cache import Memo, in_bytes
from spantally.dialects.count_words import Count, choose_counts, count_in
from spantally.dialects.field_words import field_in
from spantally.dialects.source import parse_source
from spantally.dialects.vocabulary import COSTS, SUMMED
from spantally.dialects.words import words_of
from spantally.extract.parts import Numbers, Spelling, spelling_of
from spantally.extract.values import follow

Members = dict[Any, Any]

MAX_DEPTH: Final = 7
MAX_VISITS: Final = 200  # of objects and lists in one value
MAX_LEAVES: Final = 200  # of one usage object
USAGE_NAMES: Final = frozenset({
    "usage", "usage_metadata", "usageMetadata", "token_usage", "tokenUsage", "billed_units", "billedUnits", "usage_info",
    "usageInfo", "tokens",
})  # fmt: skip
# What a model or a user wrote, and the earlier calls that a request repeats.
CONTENT_NAMES: Final = frozenset({
    "content", "parts", "arguments", "args", "input", "inputs", "request", "tools", "tool_calls", "parsed", "embedding",
    "logprobs", "history",
})  # fmt: skip
TEXT_NAMES: Final = {
    "id": "id", "response_id": "id", "responseId": "id",
    "model": "model", "model_name": "model", "modelVersion": "model", "model_version": "model", "modelId": "model",
    "service_tier": "tier", "serviceTier": "tier", "trafficType": "tier", "traffic_type": "tier",
    "speed": "speed", "inference_geo": "region",
}  # fmt: skip
BEDROCK_TEXTS: Final = (
    (parse_source("answer#serviceTier.type").path, "tier"),
    (parse_source("answer#performanceConfig.latency").path, "speed"),
)
# Items of a Responses API answer that are billed for each use.
BILLED_ITEMS: Final = {
    "web_search_call": "web_searches", "file_search_call": "storage_searches", "code_interpreter_call": "code_executions",
    "image_generation_call": "output_images",
}  # fmt: skip
GROUNDINGS: Final = tuple(
    parse_source(f"answer#candidates.0.{path}").path
    for path in ("grounding_metadata.web_search_queries", "groundingMetadata.webSearchQueries")
)
# What a request can ask for that moves its price, with the values that do.
MODIFIERS: Final = {
    ("service", "tier"): ("tier", ("flex", "priority", "batch", "fast")),
    ("speed",): ("speed", ("fast",)),
    ("inference", "geo"): ("region", ("us",)),
}
# As `str` gives an SDK's answer: `ChatCompletion(id=..., usage=CompletionUsage(prompt_tokens=9, ...))`.
PYTHON_OBJECT: Final = re.compile(r"[A-Z]\w{0,80}\(\w{1,80}=")
PYTHON_PARTS: Final = re.compile(r"(\w{1,80})=(?:(\d{1,15})\b|\w{1,80}\()|\)")
USD_TICKS: Final = "usage.cost_in_usd_ticks"  # xAI's, of which a dollar has ten billion


class Shape:
    """What the paths of a usage object mean. Few shapes occur, so each is worked out once."""

    def __init__(self, paths: tuple[str, ...]) -> None:
        self.counts: dict[str, Count] = {path: count for path in paths if (count := count_in(path))}
        self.fields, unread = choose_counts(self.counts)
        self.unread = [path for path in unread if self.counts[path].says_tokens]
        self.spelling: Spelling = spelling_of({name: keys[0] for name, keys in self.fields.items()}, in_object=True)
        self.tier = next((count.tier for count in self.counts.values() if count.tier), None)
        for path in paths:
            name = field_in(path)
            if name in COSTS and (name == "upstream_cost" or _is_whole_cost(path)):
                self.fields.setdefault(name, []).append(path)


def _is_whole_cost(path: str) -> bool:
    return {"usage", "cost", "total", "usd", "micros"}.issuperset(words_of(path))


_shapes: Final = Memo[tuple[str, ...], Shape](Shape, 2**21, in_bytes(largest=2**13, overhead=2000))


class UsageObject:
    """One usage object, with the object that holds it."""

    def __init__(self, members: Members, holder: Members, prefix: str = "usage") -> None:
        self.members, self.holder = members, holder
        self.leaves: dict[str, int | float] = {}
        _flatten(members, prefix, self.leaves, 0)
        self.shape = _shapes[tuple(self.leaves)]

    def numbers(self) -> Iterator[tuple[str, str, int | float]]:
        """Each field, with its path and its value."""
        for name, paths in self.shape.fields.items():
            for path in paths if name in SUMMED else paths[:1]:
                yield name, path, self.leaves[path]
        if USD_TICKS in self.leaves:
            yield "cost", USD_TICKS, self.leaves[USD_TICKS] / 1e10

    def texts(self) -> dict[str, object]:
        found: dict[str, object] = {}
        for members in (self.members, self.holder, self.holder.get("response_metadata")):
            if isinstance(members, dict):
                for member, name in TEXT_NAMES.items():
                    if isinstance(members.get(member), str):
                        found.setdefault(name, members[member])
        for path, name in BEDROCK_TEXTS:
            if isinstance(text := follow(self.holder, path), str):
                found.setdefault(name, text)
        if self.shape.tier:
            found.setdefault("tier", self.shape.tier)
        return found

    def compactions(self) -> list["UsageObject"]:
        """Anthropic bills these passes, and leaves them out of its totals. LiteLLM, with OpenAI's words, has added them."""
        iterations = self.members.get("iterations")
        if not isinstance(iterations, list) or "prompt_tokens" in self.members:
            return []
        passes = [item for item in iterations[:MAX_LEAVES] if isinstance(item, dict) and item.get("type") == "compaction"]
        return [UsageObject(item, {}) for item in passes]

    def other_models(self) -> list["UsageObject"]:
        """An advisor's passes are billed beside the totals, at its own model's rates."""
        iterations = self.members.get("iterations")
        items = iterations[:MAX_LEAVES] if isinstance(iterations, list) else []
        passes = [item for item in items if isinstance(item, dict) and item.get("type") == "advisor_message"]
        return [UsageObject(item, {}, "usage.usage.iterations") for item in passes]

    def billed_items(self, model: str | None) -> Numbers:
        items = self.holder.get("output")
        counts: Numbers = {}
        for item in items if isinstance(items, list) else ():
            if isinstance(item, dict) and (name := BILLED_ITEMS.get(str(item.get("type")))) and _is_billed(item):
                counts[name] = counts.get(name, 0) + 1
        for path in GROUNDINGS:
            if isinstance(queries := follow(self.holder, path), list) and queries:
                # Before Gemini 3, a grounded prompt is billed once, however many searches it made.
                counts["web_searches"] = 1 if "gemini-2" in (model or "") else len({str(query) for query in queries if query})
        return counts

    @property
    def is_from_local_cache(self) -> bool:
        """LangChain marks an answer from its own cache, and only that, with a `total_cost` of 0 among the counts."""
        if self.holder.get("cache_hit") is True:
            return True
        costs = [path for path in self.leaves if "cost" in path]
        return costs == ["usage.total_cost"] and not self.leaves["usage.total_cost"] and "prompt_tokens" not in self.members


def _is_billed(item: Members) -> bool:
    """Opening a page that a search found is free."""
    action = item.get("action")
    return item.get("status") != "failed" and (not isinstance(action, dict) or action.get("type", "search") == "search")


def _flatten(members: Members, prefix: str, leaves: dict[str, int | float], depth: int) -> None:
    for name, value in members.items():
        if len(leaves) >= MAX_LEAVES:
            return
        if type(value) is int or type(value) is float:
            leaves[f"{prefix}.{name}"] = value
        elif type(value) is str and value.isdecimal() and len(value) < 16:  # protobuf's JSON quotes its integers
            leaves[f"{prefix}.{name}"] = int(value)
        elif type(value) is dict and depth < 3:
            _flatten(value, f"{prefix}.{name}", leaves, depth + 1)
        elif type(value) is list and depth < 3:
            # Gemini lists its counts by modality, and Bedrock its cache writes by lifetime.
            for item in value[:8]:
                if type(item) is dict and isinstance(share := item.get("modality") or item.get("ttl"), str):
                    _flatten(item, f"{prefix}.{name}.{share[:16].lower()}", leaves, 3)


def usage_objects(document: object, is_usage: bool, is_named: bool) -> list[UsageObject]:
    """The outermost first. With `is_usage` the value may be one. Unless it `is_named` so, its members must say `tokens`."""
    found: list[UsageObject] = []
    level: list[Any] = [document]
    visits = 0
    for _ in range(MAX_DEPTH):
        below: list[Any] = []
        for node in level[: max(0, MAX_VISITS - visits)]:
            if type(node) is list:
                below += node[-2:][::-1]  # a stream ends with its usage, and a conversation with its answer
            elif type(node) is dict:
                for name, value in node.items():
                    if name == "tokens" and "billed_units" in node:  # Cohere bills fewer than it uses
                        continue
                    if type(value) is dict and name in USAGE_NAMES:
                        found.append(UsageObject(value, node))
                    elif type(value) in (dict, list) and name not in CONTENT_NAMES:
                        below.append(value)
        visits += len(level)
        level = below
    found = [one for one in found if one.shape.fields]
    if not found and type(document) is dict:
        own = document if is_usage else {name: value for name, value in document.items() if type(value) is int}
        found = [one for one in [UsageObject(own, document, "usage" if is_named else "")] if one.shape.fields]
    return found


def modifiers_in(request: object, depth: int = 0) -> dict[str, str]:
    """Frameworks keep a vendor's options a level or two down. Messages are lists, and are not searched."""
    found: dict[str, str] = {}
    if isinstance(request, dict):
        for name, value in list(request.items())[:MAX_LEAVES]:
            if isinstance(value, dict) and depth < 2 and name not in CONTENT_NAMES:
                found = modifiers_in(value, depth + 1) | found
            elif isinstance(value, str) and (modifier := MODIFIERS.get(words_of(str(name)[:32]))) and value in modifier[1]:
                found[modifier[0]] = value
    return found


def last_usage_in(text: str) -> object:
    """For a text that is no one JSON value, or too long a one: a stream's events, or an answer with an image in it."""
    if PYTHON_OBJECT.match(text):
        return _last_usage_in_repr(text)
    name = text.rfind('"usage"')
    start = text.find("{", name, name + 12) if name >= 0 else -1
    if start < 0:
        return None
    try:
        return {"usage": json.JSONDecoder().raw_decode(text[start : start + 2**14])[0]}
    except (ValueError, RecursionError):
        return None


def _last_usage_in_repr(text: str) -> object:
    """Takes the whole answer, or its usage object alone."""
    start = 0 if text.partition("(")[0].endswith("Usage") else text.rfind(" usage=")
    if start < 0:
        return None
    opened: list[Members] = [{}]
    for part in PYTHON_PARTS.finditer(text, text.find("(", start), start + 2**12):
        name, number = part[1], part[2]
        if number:
            opened[-1][name] = int(number)
        elif name:
            inner: Members = {}
            opened[-1][name] = inner
            opened.append(inner)
        elif len(opened) == 1:
            break
        else:
            opened.pop()
    return {"usage": opened[0]}
