#!/usr/bin/env python3
"""Times each view of the page in Chromium: `page.py FOLDER [--only TEXT]`.

FOLDER has the ledger of December 2026 that reports.py builds. Each view is loaded from its address, three times, and the median
counts. The times run from the start of the navigation until the first figures show, and until nothing is loading. CPU seconds are
those of the service and its reports, without the browser's.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import psutil
import yaml

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.browser import chromium
from support.sites import Site

WEEK, MONTH = "range=2026-12-25..2026-12-31", "range=2026-12"
VIEWS = {
    "Spend, a week": WEEK,
    "Spend, a week, with the change": f"{WEEK}&compare=1",
    "Spend, a week, by user": f"{WEEK}&by=user",
    "Spend, the month": MONTH,
    "Spend, the month, of one tenant": f"{MONTH}&where=tenant=tenant-7",
    "Runs, a week": f"view=runs&{WEEK}",
    "Runs, the month": f"view=runs&{MONTH}",
    "One run": "run={run}",
    "Search for the start of a trace id": "view=search&q={run:.8}",
    "Search for a session": "view=search&q={session}",
    "Search for a user": "view=search&q=USER-1234",
    "Why, a week": f"view=why&{WEEK}",
    "Savings, a week": f"view=savings&{WEEK}",
    "Savings, the month": f"view=savings&{MONTH}",
    "Unit costs, a week": f"view=units&{WEEK}",
    "Unit costs, the month": f"view=units&{MONTH}",
    "Forecast": "view=forecast",
    "Budgets": "view=budgets",
    "Statement, an open month": "view=statements&month=2026-12",
    "Status": "view=status",
}
# Budgets with a period would write their totals into the ledger.
LIMITS = [{"name": "runaway", "per": "run", "cost": 1}]
WATCH = """
window.times = new Promise((resolve) => {
  let first;
  new MutationObserver(() => {
    const isWhole = document.querySelector("main h1") && !document.querySelector("[aria-busy=true]");
    first ??= isWhole || document.querySelector("main :is(.figure, table)") ? performance.now() : undefined;
    if (isWhole) {
      requestAnimationFrame(() => resolve([first / 1000, performance.now() / 1000]));
    }
  }).observe(document, {subtree: true, childList: true, attributes: true});
});
"""


def cpu_of(site):
    service = psutil.Process(site.process.pid)
    return sum(sum(process.cpu_times()[:4]) for process in (service, *service.children()))


def measure(driver, site, query, is_cold=False):
    """If it `is_cold`, the report processes have ended, as they do after an idle minute."""
    driver.get("about:blank")
    for process in psutil.Process(site.process.pid).children() if is_cold else ():
        process.terminate()
    time.sleep(0.2)
    before = cpu_of(site)
    driver.get(f"{site.url}?{query}&tz=Europe/Berlin")
    first, whole = driver.execute_async_script("times.then(arguments[0])")
    return first, whole, cpu_of(site) - before


def show(name, rounds):
    first, whole, cpu = map(median, zip(*rounds, strict=True))
    print(f"{name:40} {first:5.2f} s {whole:5.2f} s {cpu:5.2f} CPU s   load {os.getloadavg()[0]:.1f}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", default="", help="only the views that have this text")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary, chromium() as driver:
        site = Site(Path(temporary), budgets={"limits": LIMITS})
        site.reconfigure(**yaml.safe_load((args.folder / "config.yaml").read_text()))
        driver.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": WATCH})
        driver.set_window_size(1240, 900)
        with site:
            measure(driver, site, WEEK)
            show("Spend, a week, after a quiet minute", [measure(driver, site, WEEK, is_cold=True) for _ in range(3)])
            (row,) = json.loads(site.get("/api/v1/report?by=trace_id,session&top=1&since=2026-12-05&until=2026-12-06")[1])
            for name, query in VIEWS.items():
                if args.only in name:
                    query = query.format(run=row["trace_id"], session=row["session"])
                    show(name, [measure(driver, site, query) for _ in range(3)])
            site.stop()


if __name__ == "__main__":
    main()
