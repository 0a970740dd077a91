"""A short, seeded run of each fuzz target."""

import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from support.parts import missing


@pytest.mark.parametrize("target", ["protobuf", "json", "file", "bill", "config", "usage"])
def test_no_input_breaks_a_decoder(tmp_path, target):
    if not find_spec("atheris"):
        missing("atheris is not installed")
    argv = [sys.executable, Path(__file__).with_name("targets.py"), target, tmp_path, "-seed=1", "-runs=3000", "-timeout=30"]
    done = subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
