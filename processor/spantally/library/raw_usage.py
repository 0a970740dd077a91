"""Reads a vendor's or an agent's usage object into a UsageReport."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from decimal import Decimal, InvalidOperation
from typing import Any, get_args

from spantally.extract.documents import UsageObject
from spantally.extract.parts import Numbers
from spantally.library.usage_report import Covers, ReportedCost, UsageError, UsageReport
from spantally.library.usage_shapes import BARE_KEYS, SHAPE_ORDER, SHAPES, Shape
from spantally.model.money import MAX_COST, NANOS
from spantally.model.route import HARNESS, REPORTED
from spantally.model.usage import BUCKETS, MAX_TOKENS, SCHEMA_VERSION, Details, Usage, fullest
from spantally.prices import from_nanos, to_nanos

MAX_DEPTH = 4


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
    model = model or (named if isinstance(named, str) else report.model)
    found = UsageObject(dict(fields), dict(outer))
    modifiers = {name: str(getattr(text, "value", text)) for name, text in found.texts().items()}  # some are an SDK's enums
    return replace(
        report,
        usage=_with_billed_items(report.usage, found.billed_items(model)),
        tier=modifiers.get("tier", report.tier),
        speed=modifiers.get("speed", report.speed),
        region=modifiers.get("region", report.region),
        covers=covers or report.covers,
        final=report.final if final is None else final,
        provider=provider or (stated if isinstance(stated, str) else report.provider),
        model=model,
    )


def _with_billed_items(usage: Usage | None, items: Numbers) -> Usage | None:
    return fullest(usage, Usage(details=items)) if usage and items else usage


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
    marked = (name for name in SHAPE_ORDER if not keys.isdisjoint(_plain(SHAPES[name].marks).split()))
    if name := next(marked, None) or next((name for key, name in BARE_KEYS.items() if key in fields), None):
        return name
    raise UsageError(f"no known usage shape has the keys {sorted(map(str, fields))[:12]}: the shapes are {', '.join(SHAPES)}")


def _leaves(fields: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Values by their dotted paths. An item of a list is named by its modality or its cache lifetime."""
    for key, value in fields.items():
        if isinstance(value, list):
            value = {_first_of(item, "modality", "ttl"): item for item in value if isinstance(item, Mapping)}
            value.pop(None, None)
        if isinstance(value, Mapping):
            if prefix.count(".") < MAX_DEPTH:
                yield from _leaves(value, f"{prefix}{key}.")
        elif value is not None:
            yield f"{prefix}{key}", value


def _count(path: str, value: Any, covers: str | None) -> int:
    most = MAX_TOKENS * (1000 if covers == "session" else 1)
    if isinstance(value, str) and value.isascii() and value.isdigit():
        value = float(value)  # protobuf's JSON writes large integers as text
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= most or value != int(value):
        raise UsageError(f"{path} is {value!r:.40}, which is not a count between 0 and {most:,}")
    return int(value)


def _quantity(name: str, path: str, value: Any, covers: str | None) -> int | float:
    """Only seconds have fractions."""
    if name.endswith("_seconds") and isinstance(value, float) and 0 <= value <= MAX_TOKENS:
        return value
    return _count(path, value, covers)


def _amount(value: object) -> Decimal:
    try:
        amount = Decimal(str(value))
        if 0 <= amount <= MAX_COST // NANOS:
            return from_nanos(to_nanos(round(amount, 12)))
    except InvalidOperation:
        pass
    raise UsageError(f"the cost is {value!r:.40}, which is not an amount between 0 and {MAX_COST // NANOS:,}")


def _read_shape(fields: Mapping[str, Any], name: str, covers: Covers | None) -> UsageReport:
    shape = SHAPES[name]
    leaves = {_plain(path): (path, value) for path, value in _leaves(fields) if not path.startswith(("cost", "_meta."))}
    # Anthropic bills the passes that compact a context, and leaves them out of the counts above them.
    iterations = fields.get("iterations")
    passes = [item for item in iterations if isinstance(item, Mapping)] if isinstance(iterations, list) else []
    compactions = [
        {_plain(path): (path, value) for path, value in _leaves(item)} for item in passes if item.get("type") == "compaction"
    ]
    counts: dict[str, int] = {}
    seconds: Details = {}
    for part in (leaves, *compactions):
        for bucket, keys in shape.fields.items():
            found = [part.pop(key) for key in _plain(keys).split() if key in part]
            if found and bucket.endswith("_seconds"):
                seconds[bucket] = _quantity(bucket, *found[0], covers)
            elif found:
                counts[bucket] = counts.get(bucket, 0) + _count(*found[0], covers)
    extra = {path: value for path, value in leaves.values() if type(value) is int}
    used, size, total = counts.pop("used", None), counts.pop("size", None), counts.pop("total", None)
    usage, exclusive = _inclusive(counts, seconds, total, shape) if counts or seconds else (None, False)
    if total is not None and total != (usage.total if usage else None):
        extra["total"] = total
    cost = _cost(fields, name)
    if usage is None and cost is None and used is None and size is None and not extra and not shape.covers == "session":
        raise UsageError(f"nothing in the keys {sorted(map(str, fields))[:12]} is a count of the {name} shape")
    return UsageReport(usage, cost, shape.covers, True, exclusive, used, size, extra=extra)


def _inclusive(counts: dict[str, int], seconds: Details, total: int | None, shape: Shape) -> tuple[Usage, bool]:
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
    details = {name: count for name, count in {**counts, **seconds}.items() if count}
    return Usage(sent, output, read, write, reasoning, details or None), no_cache


def _cost(fields: Mapping[str, Any], shape: str) -> ReportedCost | None:
    cost = fields.get("cost")
    parts = cost if isinstance(cost, Mapping) else {"amount": cost}
    if (stated := _first_of(parts, "amount", "total")) is None:
        return None
    amount = _amount(stated)
    if fields.get("is_byok") is True:  # with the customer's own key, OpenRouter's cost is only its fee
        upstream = _as_mapping(fields.get("cost_details") or {}).get("upstream_inference_cost")
        return None if upstream is None else ReportedCost(amount + _amount(upstream), provenance=REPORTED)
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

    tokens = counts(_as_mapping(fields.get("tokens") or {}))
    given = _as_mapping(fields.get("details") or {})
    details = {name: _quantity(name, name, value, covers) for name, value in given.items() if value is not None}
    known = {name: tokens.pop(name) for name in BUCKETS if name in tokens}
    context = counts({key: fields.get(key) for key in ("context_used", "context_window")})
    cost = _as_mapping(fields.get("cost") or {})
    provenance = REPORTED if cost.get("provenance") == REPORTED else HARNESS
    return UsageReport(
        usage=Usage(**known, details=details or None) if known or details else None,
        cost=ReportedCost(_amount(cost.get("amount")), str(cost.get("currency", "USD")), provenance) if cost else None,
        covers=covers,
        final=bool(fields.get("final", True)),
        exclusive=bool(fields.get("exclusive")),
        context_used=context.get("context_used"),
        context_window=context.get("context_window"),
        provider=fields.get("provider"),
        model=fields.get("model"),
        tier=fields.get("tier"),
        speed=fields.get("speed"),
        region=fields.get("region"),
        extra={**_as_mapping(fields.get("extra") or {}), **tokens},
    )
