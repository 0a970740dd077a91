"""Times `spantally reconcile` on large made-up bills: python tests/bench/bills.py FOLDER [GIGABYTES] [FORM...]"""

import json
import os
import random
import subprocess
import sys
from pathlib import Path

SPANTALLY = [sys.executable, "-m", "spantally_collector"]
CUR_COLUMNS = (
    "identity_line_item_id,line_item_usage_account_id,line_item_line_item_type,line_item_usage_start_date,"
    "line_item_usage_end_date,line_item_product_code,line_item_usage_type,line_item_resource_id,line_item_usage_amount,"
    "line_item_currency_code,line_item_unblended_cost,line_item_line_item_description,pricing_unit,product"
)
UNUSED_COLUMNS = 100
# In a process of its own, since a child's peak memory starts at its parent's.
TO_PARQUET = "import duckdb; duckdb.connect(config={'memory_limit': '2GB'}).sql(\"COPY (FROM 'cur.csv') TO 'cur.parquet'\")"


def write_cur(path, size):
    """Hourly rows of about 1 KB for 40 accounts, 300 meters and 50,000 resources. One in fifty is Bedrock's."""
    rng, padding = random.Random(1), ",value" * UNUSED_COLUMNS
    with path.open("w") as file:
        file.write(CUR_COLUMNS + "".join(f",unused_{number}" for number in range(UNUSED_COLUMNS)) + "\n")
        while file.tell() < size:
            for _ in range(10_000):
                hour = f"2026-12-{rng.randint(1, 31):02}T{rng.randrange(24):02}"
                meter, quantity = rng.randrange(300), rng.random() * 100
                service, usage, unit = f"Service {meter % 30}", f"USE1-Meter{meter}:Hours", "Hrs"
                resource = f"arn:aws:ec2:us-east-1:1:instance/i-{rng.randrange(50_000):017x}"
                if meter < 6:
                    service, usage, unit, resource = "Amazon Bedrock", "USE1-NovaPro-input-tokens", "1K tokens", ""
                product = f'"{{""product_name"":""{service}"",""region"":""us-east-1"",""sku"":""{meter:016}""}}"'
                file.write(
                    f"{rng.getrandbits(128):032x},{rng.randrange(40):012},Usage,{hour}:00:00Z,{hour}:59:59Z,{service},{usage},"
                    f"{resource},{quantity:.10f},USD,{quantity * 0.0008:.10f},{usage} in US East,{unit},{product}{padding}\n"
                )


def write_logs(path, size):
    """LiteLLM's rows of about 2 KB, each with its own id and time."""
    rng = random.Random(1)
    with path.open("w") as file:
        while file.tell() < size:
            time = f"2026-12-{rng.randint(1, 31):02}T{rng.randrange(24):02}:00:00.{rng.randrange(10**6):06}Z"
            row = {"request_id": f"chatcmpl-{rng.getrandbits(96):x}", "startTime": time, "spend": rng.random() / 100}
            row |= {"model": "gpt-4o", "custom_llm_provider": "openai", "prompt_tokens": 900, "completion_tokens": 100}
            file.write(json.dumps(row | {"team_id": f"team-{rng.randrange(40)}", "metadata": {"notes": "x" * 1800}}) + "\n")


def main():
    folder, size = Path(sys.argv[1]), float(sys.argv[2] if len(sys.argv) > 2 else 1) * 10**9
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "empty.json").write_text("{}")
    subprocess.run([*SPANTALLY, "import", "empty.json"], cwd=folder, capture_output=True)
    for name in sys.argv[3:] or ("cur.csv", "cur.parquet", "logs.jsonl"):
        if name == "cur.parquet":
            subprocess.run([sys.executable, "-c", TO_PARQUET], cwd=folder, check=True)
        elif not (folder / name).exists():
            (write_cur if name == "cur.csv" else write_logs)(folder / name, size)
        with subprocess.Popen([*SPANTALLY, "reconcile", name, "--format", "json"], cwd=folder, stdout=subprocess.PIPE) as process:
            totals = json.load(process.stdout)["totals"]
            _, _, used = os.wait4(process.pid, 0)
        gigabytes, seconds = (folder / name).stat().st_size / 1e9, used.ru_utime + used.ru_stime
        print(
            f"{name}: {gigabytes:.2f} GB, {seconds:.0f} CPU seconds, {used.ru_maxrss >> 10} MiB; {totals[0]['billed_cost']} USD"
        )


if __name__ == "__main__":
    main()
