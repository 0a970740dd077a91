import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[3]


def test_the_schema_is_that_of_the_locked_opentelemetry_proto():
    printed = subprocess.run([sys.executable, ROOT / "scripts" / "otlp_schema.py"], capture_output=True, text=True, check=True)
    assert (ROOT / "processor" / "spantally" / "otlp" / "schema.json").read_text() == printed.stdout
