"""Reads the usage objects of Pi, ACP, OpenAI, Anthropic, Gemini and Bedrock. Each shape is a row of one table.

Keys are compared without case or underscores, since each vendor's SDKs spell them both ways.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from decimal import Decimal, InvalidOperation
from typing import Any, get_args

from spantally.library.usage_report import Covers, ReportedCost, UsageError, UsageReport
from spantally.model.money import MOST_COST, NANOS
from spantally.model.route import HARNESS, REPORTED
from spantally.model.usage import BUCKETS, MOST_TOKENS, SCHEMA_VERSION, Usage
from spantally.prices import from_nanos, to_nanos

DEEPEST = 4


@dataclass(frozen=True)
class Shape:
    marks: str  # keys that no shape further down has
    fields: dict[str, str]  # a bucket, a detail or `total`, and the keys that may hold it
    input_excludes_cache: bool = False
    output_excludes_reasoning: bool = False
    total_decides: bool = True  # a total that only adds up another way overrules the two above
    covers: Covers = "call"


SHAPES = {
    "gemini": Shape(
        marks="promptTokenCount candidatesTokenCount totalTokenCount thoughtsTokenCount",
        fields={
            "input": "promptTokenCount",
            "tool_input": "toolUsePromptTokenCount",
            "output": "candidatesTokenCount responseTokenCount",
            "cache_read": "cachedContentTokenCount",
            "reasoning": "thoughtsTokenCount",
            "total": "totalTokenCount",
            "input_audio_tokens": "promptTokensDetails.AUDIO.tokenCount",
            "input_image_tokens": "promptTokensDetails.IMAGE.tokenCount",
            "input_video_tokens": "promptTokensDetails.VIDEO.tokenCount",
            "cache_audio_read_tokens": "cacheTokensDetails.AUDIO.tokenCount",
            "output_audio_tokens": "candidatesTokensDetails.AUDIO.tokenCount responseTokensDetails.AUDIO.tokenCount",
            "output_image_tokens": "candidatesTokensDetails.IMAGE.tokenCount",
        },
        output_excludes_reasoning=True,
    ),
    "anthropic": Shape(
        marks="cache_creation_input_tokens cache_creation server_tool_use",
        fields={
            "input": "input_tokens",
            "output": "output_tokens",
            "cache_read": "cache_read_input_tokens",
            "cache_write": "cache_creation_input_tokens",
            "reasoning": "output_tokens_details.thinking_tokens",
            "cache_write_1h_tokens": "cache_creation.ephemeral_1h_input_tokens",
            "web_searches": "server_tool_use.web_search_requests",
        },
        input_excludes_cache=True,
    ),
    "bedrock": Shape(
        marks="cacheReadInputTokens cacheWriteInputTokens cacheReadInputTokenCount cacheWriteInputTokenCount inputTokenCount",
        fields={
            "input": "inputTokens inputTokenCount",
            "output": "outputTokens outputTokenCount",
            "cache_read": "cacheReadInputTokens cacheReadInputTokenCount",
            "cache_write": "cacheWriteInputTokens cacheWriteInputTokenCount",
            "cache_write_1h_tokens": "cacheDetails.1h.inputTokens",
            "total": "totalTokens",
        },
        input_excludes_cache=True,
        total_decides=False,
    ),
    "openai": Shape(
        marks="prompt_tokens completion_tokens input_tokens_details",
        fields={
            "input": "prompt_tokens input_tokens",
            "output": "completion_tokens output_tokens",
            "cache_read": "prompt_tokens_details.cached_tokens input_tokens_details.cached_tokens prompt_cache_hit_tokens",
            "cache_write": "prompt_tokens_details.cache_write_tokens input_tokens_details.cache_write_tokens "
            "cache_creation_input_tokens",
            "reasoning": "completion_tokens_details.reasoning_tokens output_tokens_details.reasoning_tokens",
            "total": "total_tokens",
            "input_audio_tokens": "prompt_tokens_details.audio_tokens input_tokens_details.audio_tokens",
            "input_image_tokens": "prompt_tokens_details.image_tokens input_tokens_details.image_tokens",
            "output_audio_tokens": "completion_tokens_details.audio_tokens output_tokens_details.audio_tokens",
        },
    ),
    "acp": Shape(
        marks="cachedReadTokens cachedWriteTokens cachedInputTokens thoughtTokens",
        fields={
            "input": "inputTokens",
            "output": "outputTokens",
            "cache_read": "cachedReadTokens cachedInputTokens",
            "cache_write": "cachedWriteTokens",
            "reasoning": "thoughtTokens reasoningOutputTokens",
            "total": "totalTokens",
        },
        input_excludes_cache=True,
        covers="turn",
    ),
    "acp-update": Shape(marks="used size sessionUpdate", fields={"used": "used", "size": "size"}, covers="session"),
    "pi": Shape(
        marks="cacheRead cacheWrite",
        fields={
            "input": "input",
            "output": "output",
            "cache_read": "cacheRead",
            "cache_write": "cacheWrite",
            "cache_write_1h_tokens": "cacheWrite1h",
            "reasoning": "reasoning",
            "total": "totalTokens",
        },
        input_excludes_cache=True,
    ),
    "legacy": Shape(
        marks="input output total",
        fields={"input": "input", "output": "output", "total": "total"},
        input_excludes_cache=True,
        covers="turn",
    ),
}
# Gateways add Anthropic's cache keys to OpenAI's shape, so that is looked for first.
ORDER = ("openai", *(name for name in SHAPES if name != "openai"))
# With nothing but these keys the counts read alike, and only the spelling says whose they are.
BARE = {
    "inputTokens": "acp",
    "outputTokens": "acp",
    "total_tokens": "openai",
    "input_tokens": "anthropic",
    "output_tokens": "anthropic",
}


def read_usage(
    raw: object,
    *,
    shape: str | None = None,
    covers: Covers | None = None,
    final: bool | None = None,
    provider: str | None = None,
    model: str | None = None,
) -> UsageReport:
    """Normalises a usage object, or a response or message that holds one, given as a mapping or a pydantic model.

    The shape is told from the keys unless it is named. Pass `final=False` for a figure from the middle of a stream, and
    `covers="session"` for counts that run over a session. Raises UsageError.
    """
    if shape is not None and shape not in SHAPES:
        raise UsageError(f"unknown shape {shape!r}: the shapes are {', '.join(SHAPES)}")
    if covers is not None and covers not in get_args(Covers):
        raise UsageError(f"covers is call, turn or session, not {covers!r}")
    outer = _as_mapping(raw)
    inner = next((outer[key] for key in ("usage", "usageMetadata", "usage_metadata") if outer.get(key) is not None), None)
    fields = outer if inner is None else _as_mapping(inner)
    version = _first_of(fields, "schema_version", "schemaVersion")
    report = _read_shape(fields, shape or _shape_of(fields), covers) if version is None else _read_canonical(fields, version)
    named = _first_of(outer, "responseModel", "model", "modelVersion", "model_version")
    stated = outer.get("provider")
    return replace(
        report,
        covers=covers or report.covers,
        final=report.final if final is None else final,
        provider=provider or (stated if isinstance(stated, str) else report.provider),
        model=model or (named if isinstance(named, str) else report.model),
    )


def _as_mapping(raw: object) -> Mapping[str, Any]:
    if dump := getattr(raw, "model_dump", None):
        raw = dump(mode="json")
    if not isinstance(raw, Mapping):
        raise UsageError(f"a usage object is a mapping or a pydantic model, not {type(raw).__name__}")
    return raw


def _first_of(fields: Mapping[str, Any], *keys: str) -> Any:
    return next((fields[key] for key in keys if fields.get(key) is not None), None)


def _plain(key: object) -> str:
    return str(key).replace("_", "").lower()


def _shape_of(fields: Mapping[str, Any]) -> str:
    if "cache_read_input_tokens" in fields and "prompt_tokens" not in fields and "total_tokens" not in fields:
        return "anthropic"  # Bedrock has the same key in camel case
    keys = set(map(_plain, fields))
    marked = (name for name in ORDER if not keys.isdisjoint(_plain(SHAPES[name].marks).split()))
    if name := next(marked, None) or next((name for key, name in BARE.items() if key in fields), None):
        return name
    raise UsageError(f"no known usage shape has the keys {sorted(map(str, fields))[:12]}: the shapes are {', '.join(SHAPES)}")


def _leaves(fields: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Values by their dotted paths. An item of a list is named by its modality or its cache lifetime."""
    for key, value in fields.items():
        if isinstance(value, list):
            value = {_first_of(item, "modality", "ttl"): item for item in value if isinstance(item, Mapping)}
            value.pop(None, None)
        if isinstance(value, Mapping):
            if prefix.count(".") < DEEPEST:
                yield from _leaves(value, f"{prefix}{key}.")
        elif value is not None:
            yield f"{prefix}{key}", value


def _count(path: str, value: Any, covers: str | None) -> int:
    most = MOST_TOKENS * (1000 if covers == "session" else 1)
    if isinstance(value, str) and value.isascii() and value.isdigit():
        value = float(value)  # protobuf's JSON writes large integers as text
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= most or value != int(value):
        raise UsageError(f"{path} is {value!r:.40}, which is not a count between 0 and {most:,}")
    return int(value)


def _amount(value: object) -> Decimal:
    try:
        amount = Decimal(str(value))
        if 0 <= amount <= MOST_COST // NANOS:
            return from_nanos(to_nanos(round(amount, 12)))
    except InvalidOperation:
        pass
    raise UsageError(f"the cost is {value!r:.40}, which is not an amount between 0 and {MOST_COST // NANOS:,}")


def _read_shape(fields: Mapping[str, Any], name: str, covers: Covers | None) -> UsageReport:
    shape = SHAPES[name]
    leaves = {_plain(path): (path, value) for path, value in _leaves(fields) if not path.startswith(("cost", "_meta."))}
    counts: dict[str, int] = {}
    for bucket, keys in shape.fields.items():
        if found := [leaves.pop(key) for key in _plain(keys).split() if key in leaves]:
            counts[bucket] = _count(*found[0], covers)
    extra = {path: value for path, value in leaves.values() if type(value) is int}
    used, size, total = counts.pop("used", None), counts.pop("size", None), counts.pop("total", None)
    usage, exclusive = _inclusive(counts, total, shape) if counts else (None, False)
    if total is not None and total != (usage.total if usage else None):
        extra["total"] = total
    cost = _cost(fields.get("cost"), name)
    if usage is None and cost is None and used is None and size is None and not extra and not shape.covers == "session":
        raise UsageError(f"nothing in the keys {sorted(map(str, fields))[:12]} is a count of the {name} shape")
    return UsageReport(usage, cost, shape.covers, True, exclusive, used, size, extra=extra)


def _inclusive(counts: dict[str, int], total: int | None, shape: Shape) -> tuple[Usage, bool]:
    """The usage, and whether the input as it was sent left the cache out."""
    tools = counts.pop("tool_input", 0)
    sent, output, read, write, reasoning = (counts.pop(name, None) for name in BUCKETS)
    cached, thought = (read or 0) + (write or 0), reasoning or 0
    usual = (shape.input_excludes_cache, shape.output_excludes_reasoning)
    readings = [usual, (usual[0], not usual[1]), (not usual[0], usual[1]), (not usual[0], not usual[1])]
    gap = None if total is None or not shape.total_decides else total - (sent or 0) - tools - (output or 0)
    no_cache, no_reasoning = next((pair for pair in readings if pair[0] * cached + pair[1] * thought == gap), usual)
    if sent is not None:
        no_cache = no_cache or cached > sent
        sent += tools + no_cache * cached
    if output is not None or (no_reasoning and thought):
        output = (output or 0) + (no_reasoning or thought > (output or 0)) * thought
    return Usage(sent, output, read, write, reasoning, {name: count for name, count in counts.items() if count} or None), no_cache


def _cost(cost: object, shape: str) -> ReportedCost | None:
    parts = cost if isinstance(cost, Mapping) else {"amount": cost}
    if (stated := _first_of(parts, "amount", "total")) is None:
        return None
    amount = _amount(stated)
    # In OpenAI's shape only a gateway, such as OpenRouter, gives a cost.
    if shape == "openai" or parts.get("totalFromProvider") is True:
        return ReportedCost(amount, provenance=REPORTED)
    if not amount and shape in ("pi", "legacy"):
        return None  # they write zero for a model whose price they lack
    return ReportedCost(amount, str(parts.get("currency") or "USD").upper())


def _read_canonical(fields: Mapping[str, Any], version: object) -> UsageReport:
    if type(version) is not int or version < 1:
        raise UsageError(f"the schema version is {version!r:.40}, which is not a whole number from 1 up")
    if version > SCHEMA_VERSION:
        raise UsageError(
            f"this usage has schema version {version}, and spantally reads up to {SCHEMA_VERSION}: upgrade spantally"
        )
    covers = fields.get("covers", "call")
    if covers not in get_args(Covers):
        raise UsageError(f"covers is call, turn or session, not {covers!r:.40}")
    if fields.keys().isdisjoint(["tokens", "cost", "context_used", "context_window", "covers"]):
        raise UsageError("a usage object with a schema version keeps its counts under `tokens`")

    def counts(section: Mapping[str, Any]) -> dict[str, int]:
        return {name: _count(name, value, covers) for name, value in section.items() if value is not None}

    tokens, details = (counts(_as_mapping(fields.get(key) or {})) for key in ("tokens", "details"))
    known = {name: tokens.pop(name) for name in BUCKETS if name in tokens}
    context = counts({key: fields.get(key) for key in ("context_used", "context_window")})
    cost = _as_mapping(fields.get("cost") or {})
    provenance = REPORTED if cost.get("provenance") == REPORTED else HARNESS
    return UsageReport(
        usage=Usage(**known, details={**details} or None) if known or details else None,
        cost=ReportedCost(_amount(cost.get("amount")), str(cost.get("currency", "USD")), provenance) if cost else None,
        covers=covers,
        final=bool(fields.get("final", True)),
        exclusive=bool(fields.get("exclusive")),
        context_used=context.get("context_used"),
        context_window=context.get("context_window"),
        provider=fields.get("provider"),
        model=fields.get("model"),
        extra={**_as_mapping(fields.get("extra") or {}), **tokens},
    )
