"""A short, seeded run of each fuzz target."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from support.parts import missing


def fuzz(target, folder, runs, **settings):
    if not find_spec("atheris"):
        missing("atheris is not installed")
    argv = [sys.executable, Path(__file__).with_name("targets.py"), target, folder, "-seed=1", f"-runs={runs}", "-timeout=30"]
    done = subprocess.run(argv, cwd=folder, env=os.environ | settings, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]


@pytest.mark.parametrize("target", ["protobuf", "json", "file", "bill", "config", "usage"])
def test_no_input_breaks_a_decoder(tmp_path, target):
    fuzz(target, tmp_path, 3000)


@pytest.mark.parametrize("target", ["scanner", "transcoder"])
def test_the_inputs_found_interpreted_break_neither_build(tmp_path, target):
    fuzz(target, tmp_path, 1500, SPANTALLY_INTERPRETED="1")
    fuzz(target, tmp_path, 5000)
