"""Runs the service on a throwaway data folder, feeds it, and says what it found."""

import asyncio
import socket
import time
from datetime import UTC
from pathlib import Path
from typing import Any

import yaml

from spantally.model.totals import Totals
from spantally_collector.analysis import savings, savings_text, why, why_text
from spantally_collector.config.access import Listen, split_address
from spantally_collector.config.load import load_config
from spantally_collector.config.model import Config
from spantally_collector.demo.workload import AGENTS, INCIDENT_DAYS, TENANTS, Workload
from spantally_collector.query.periods import SECOND
from spantally_collector.reports import open_source
from spantally_collector.reports.formats import money, table
from spantally_collector.reports.totals import Query, build_report
from spantally_collector.server.main import stop_signal
from spantally_collector.server.service import running

LIVE_RUN_SECONDS = 2


def _free(address: str) -> str:
    try:
        socket.create_server(split_address(address)).close()
    except OSError:
        return "127.0.0.1:0"
    return address


def _write_config(folder: Path, listen: Listen) -> Path:
    config: dict[str, Any] = {
        "listen": {name: _free(address) for name, address in listen},
        "data_dir": str(folder / "data"),
        "runs": {"grace": "1s"},
        "metrics": {"zero_for": "5s", "allow": {"tenant": list(TENANTS)[:3], "agent": list(AGENTS)}},
        "budgets": {
            "limits": [
                {"name": "daily", "per": "tenant", "period": "day", "cost": 10},
                {"name": "runaway", "per": "run", "cost": 2},
            ]
        },
    }
    path = folder / "spantally.yaml"
    path.write_text(yaml.safe_dump(config, sort_keys=False), encoding="utf-8")
    return path


def _print_findings(config: Config, workload: Workload) -> str:
    """Returns the costliest run."""
    with open_source(config) as source:
        by_tenant, by_agent = (build_report(source, Query([name]), config.prices).groups for name in ("tenant", "agent"))
        costliest = next(source.groups(Query(["trace_id"]).ranking(config.prices, top=1))).values[0][:8]

    def cells(name: str, totals: Totals) -> list[object]:
        return [name, totals.calls, money(totals.cost), totals.input_tokens + totals.output_tokens]

    rows = []
    for ((tenant,), _), totals in sorted(by_tenant.items(), key=lambda group: -group[1].nanos):
        naive, served = workload.naive[tenant], workload.served[tenant]
        rows.append([*cells(tenant, totals), served, naive, f"{naive / served - 1:.0%}"])
    print(
        table(["tenant", "calls", "cost (USD)", "tokens counted", "tokens served", "naive sum", "too high by"], rows, "  "),
        end="\n\n",
    )
    rows = [
        [*cells(agent, totals), f"{totals.hit_ratio:.0%}" if totals.measured else "no data", totals.provenance]
        for ((agent,), _), totals in sorted(by_agent.items(), key=lambda group: -group[1].nanos)
    ]
    print(table(["agent", "calls", "cost (USD)", "tokens counted", "cache hits", "price"], rows, "  "), end="\n\n")
    print(
        "The naive sum adds up every span: two instrumentors describe each OpenAI call, and agents repeat their calls' totals.\n"
    )
    return costliest


def _print_analysis(config: Config) -> None:
    periods = why.periods_of(None, f"{INCIDENT_DAYS}d", None, "previous", UTC)
    with open_source(config) as source:
        change = why.explain_change(source, config, [], *periods)
        waste = savings.find_savings(source, config, [], savings.period_of(None, None, None, UTC))
    print(f"$ spantally why --since {INCIDENT_DAYS}d\n{why_text.as_text(change, *periods, UTC)}\n")
    print(f"$ spantally savings\n{savings_text.as_text(waste)}\n")


async def show(folder: Path, listen: Listen, keeps_serving: bool) -> None:
    path, stop = _write_config(folder, listen), stop_signal()
    config = load_config(path)
    async with running(config) as service:
        print("Sending a week of agent runs through the OpenTelemetry SDK...\n", flush=True)
        workload = Workload(service.addresses["http"])
        await asyncio.to_thread(workload.week)
        await service.pipeline.catch_up(service.pipeline.inbox.runs)
        run = _print_findings(config, workload)
        _print_analysis(config)
        if not keeps_serving:
            print("Next: `spantally demo --serve` keeps this data up, with its page. `spantally serve` counts your own agents.")
        else:
            web = service.addresses["web"]
            print(f"The page:      http://{web}/\nThe counters:  http://{web}/metrics\nIn another terminal:")
            print(
                *(
                    f"  spantally {command} --config {path}"
                    for command in ("report --by tenant,model", f"explain {run}", "savings", "status")
                ),
                sep="\n",
            )
            print("New runs keep arriving. Ctrl-C stops, and deletes the demo's data.", flush=True)

            async def add_run() -> None:
                workload.run(time.time_ns() - 60 * SECOND)

            async with service.tasks.every(LIVE_RUN_SECONDS, add_run):
                await stop.wait()
        await asyncio.to_thread(workload.close)
