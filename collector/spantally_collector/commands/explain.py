import json
from collections.abc import Iterator
from typing import Annotated, Any

from typer import Argument, Option

from spantally_collector.commands._options import ConfigFile, Local, TextFormat


def command(
    run: Annotated[str, Argument(metavar="RUN", help="A trace id, the start of one, or a declared run id.")],
    config: ConfigFile = None,
    top: Annotated[int, Option(min=1, metavar="N", help="Of a larger run, only the N costliest calls.")] = 500,
    format: TextFormat = TextFormat.table,
    local: Local = False,
) -> None:
    """Draw one run as a tree, with the reasons for every number."""
    from spantally.problems import Problems
    from spantally_collector.config.load import load_config
    from spantally_collector.reports import open_source
    from spantally_collector.reports.explain import explain, find_run
    from spantally_collector.reports.formats import printable

    settings = load_config(config)
    with open_source(settings, local) as source:
        found = explain(source.parts(find_run(source, run)), settings.rules(Problems()), most_calls=top)
    print(json.dumps(found, indent=2) if format is TextFormat.json else "\n".join(map(printable, _lines(found))))


def _usage(counts: dict[str, int]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in counts.items()) or "no usage"


def _lines(run: dict[str, Any]) -> Iterator[str]:
    yield f"run {run['run']} ({run['ended']})"
    for total in run["totals"]:
        yield (
            f"calls {total['calls']:,}, input {total['input_tokens']:,}, output {total['output_tokens']:,}, "
            f"cost {total['cost']} {total['currency']} ({total['provenance']})"
        )
    if not run["totals"]:
        yield "It has no model calls of its own."
    for node, branch, stem in _branches(run["nodes"]):
        first, *rest = _call(node) if node["kind"] == "call" else _span(node)
        yield branch + first
        yield from (f"{stem}  {line}" for line in rest)
    if run["calls_left_out"]:
        yield f"{run['calls_left_out']:,} cheaper calls are left out. Raise --top to see them."


def _branches(nodes: list[dict[str, Any]]) -> list[tuple[dict[str, Any], str, str]]:
    """From the last node up, since a node's lines depend on which of its ancestors have more children."""
    drawn, goes_on = [], set[int]()
    for node in reversed(nodes):
        depth = node["depth"]
        stem = "".join("│  " if level in goes_on else "   " for level in range(depth))
        drawn.append((node, stem + ("├─ " if depth in goes_on else "└─ "), stem + ("│  " if depth in goes_on else "   ")))
        goes_on = {level for level in goes_on if level < depth} | {depth}
    return drawn[::-1]


def _span(node: dict[str, Any]) -> Iterator[str]:
    yield " ".join([node["kind"], node["id"], *(f"{name}={value}" for name, value in node["labels"].items())])
    if node["note"]:
        yield f"{_usage(node['usage'])}; {node['note']}"


def _call(call: dict[str, Any]) -> Iterator[str]:
    yield f"call {call['id']} {call['model']} ({call['provider']}) {call['outcome']} at {call['time']}"
    yield f"usage    {_usage(call['usage'])}"
    if call.get("is_forgotten"):
        yield "record   forgotten, after runs.remember"
    for view in call["views"]:
        place = f" in run {view['other_run']}" if view["other_run"] else ""
        source = f"from {view['emitter']}, read as {view['dialect']}"
        yield f"record   {view['kind']} {view['id']}{place} {source}: {_usage(view['usage'])}"
    yield from (f"rule     {rule}" for rule in call["rules"])
    for label in call["labels"]:
        yield f"label    {label['dimension']}={label['value']}" + (f", from {label['from']}" if label["from"] else "")
    for line in call["arithmetic"]:
        yield f"price    {line['quantity']:,} {line['of']} x {line['rate']} / {line['per']:,} = {line['amount']}"
    if call["our_cost"] is not None:
        yield f"price    our own figure is {call['our_cost']}; the emitter's comes first"
    if call["prices_have_changed"]:
        yield "price    the prices have changed since; `spantally reprice` shows how"
    basis = ", ".join(filter(None, (call["provenance"], call["source"], call["revision"], "estimated" * call["estimated"])))
    yield f"cost     {call['cost']} {call['currency']} ({basis})"
