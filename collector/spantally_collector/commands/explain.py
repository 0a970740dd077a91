import json
from collections.abc import Iterator
from typing import Annotated, Any

from typer import Argument, Option

from spantally_collector.commands._options import ConfigFile, Local, TextFormat


def command(
    run: Annotated[str, Argument(metavar="RUN", help="A trace, run, session or user id, or the start of one.")],
    config: ConfigFile = None,
    top: Annotated[int, Option(min=1, metavar="N", help="Of a larger run, only the N costliest calls.")] = 500,
    unfolded: Annotated[bool, Option("--all", help="Show each of the calls that are alike, not only the first.")] = False,
    format: TextFormat = TextFormat.table,
    local: Local = False,
) -> None:
    """Draw one run as a tree, with the reasons for every number."""
    from spantally.problems import Problems
    from spantally_collector.config.load import load_config
    from spantally_collector.reports import open_source
    from spantally_collector.reports.explain import explain
    from spantally_collector.reports.formats import printable
    from spantally_collector.reports.runs import find_run, may_be_trace_id

    settings = load_config(config)
    # A trace is found through the log, so it need not wait for the day files.
    with open_source(settings, local, max_backlog=None if may_be_trace_id(run) else 0) as source:
        found = explain(source.ledger, find_run(source, run), settings.rules(Problems()), max_calls=top)
    print(json.dumps(found, indent=2) if format is TextFormat.json else "\n".join(map(printable, _lines(found, unfolded))))


def _usage(counts: dict[str, int]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in counts.items()) or "no usage"


def _lines(run: dict[str, Any], unfolded: bool) -> Iterator[str]:
    yield f"run {run['run']} ({run['ended']})"
    for total in run["totals"]:
        yield (
            f"calls {total['calls']:,}, input {total['input_tokens']:,}, output {total['output_tokens']:,}, "
            f"cost {total['cost']} {total['currency']} ({total['provenance']})"
        )
    if not run["totals"]:
        yield "It has no model calls of its own."
    for node, branch, stem in _branches(run["nodes"] if unfolded else _folded(run["nodes"])):
        first, *rest = {"call": _call, "repeats": _repeats}.get(node["kind"], _span)(node)
        yield branch + first
        yield from (f"{stem}  {line}" for line in rest)
    if run["calls_left_out"]:
        yield f"{run['calls_left_out']:,} cheaper calls are left out. Raise --top to see them."


def _folded(nodes: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """One node stands for a branch's repeats, after that branch."""
    shown: list[dict[str, Any]] = []
    waiting: list[dict[str, Any]] = []
    for node in (node for node in nodes if not node.get("is_repeat")):
        while waiting and waiting[-1]["depth"] >= node["depth"]:
            shown.append(waiting.pop())
        shown.append(node)
        if "repeats" in node:
            waiting.append({"kind": "repeats", "depth": node["depth"], "of": node["kind"], **node["repeats"]})
    return shown + waiting[::-1]


def _repeats(node: dict[str, Any]) -> Iterator[str]:
    inside = f", with {node['calls']:,} calls" if node["of"] != "call" and node["calls"] else ""
    yield f"{node['count']:,} more {node['of']}s like the last{inside} (--all shows them)"
    if costliest := node["costliest"]:
        yield f"usage    {_usage(node['usage'])}" + ("; all have the same counts" if node["have_equal_counts"] else "")
        yield f"cost     {' + '.join(f'{cost} {currency}' for currency, cost in node['costs'].items())} until {node['last_call']}"
        yield "largest  call {id}, at {cost} {currency}".format_map(costliest)


def _history(entries: list[dict[str, Any]]) -> Iterator[str]:
    for entry in entries:
        changes = [f"{one['of']} {_or_none(one['from'])} -> {_or_none(one['to'])}" for one in entry["changes"]]
        verb = "entered" if entry["sign"] > 0 else "reversed"
        line = f"history  {entry['written']} {entry['reason']}: {verb} {entry['cost']} {entry['currency']}"
        yield f"{line} ({', '.join(changes)})" if changes else line


def _or_none(value: object) -> object:
    return "none" if value is None else value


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
        yield "record   no longer kept"
    for heading, views in (("record", call["views"]), ("replay", call["replays"])):
        for view in views:
            place = f" in run {view['other_run']}" if view["other_run"] else ""
            source = f"from {view['emitter']}, read as {view['dialect']}"
            yield f"{heading}   {view['kind']} {view['id']}{place} {source}: {_usage(view['usage'])}"
    yield from (f"rule     {rule}" for rule in call["rules"])
    for label in call["labels"]:
        yield f"label    {label['dimension']}={label['value']}" + (f", from {label['from']}" if label["from"] else "")
    if call["rates"]:
        ours, _, listed = call["rates"].partition("|")
        yield f"rates    {ours}" + (f"; on the list {listed}" if listed else "")
    for line in call["arithmetic"]:
        yield f"price    {line['quantity']:,} {line['of']} x {line['rate']} / {line['per']:,} = {line['amount']}"
    if call["our_cost"] is not None:
        yield f"price    our own figure is {call['our_cost']}; the emitter's comes first"
    if call["prices_have_changed"]:
        yield "price    the prices have changed since; `spantally reprice` shows how"
    basis = ", ".join(filter(None, (call["provenance"], call["source"], call["revision"], "estimated" * call["estimated"])))
    yield f"cost     {call['cost']} {call['currency']} ({basis})"
    yield from _history(call["history"])
