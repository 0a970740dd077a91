"""Compiled objects can be freed at any depth. Python's checking allocator ends the process if one is not."""

import json
import os
import subprocess
import sys

import pytest

from support.telemetry import call, joined

IN_NESTED_LISTS = """
from spantally.model.usage import Usage
nested = []
for _ in range(500):
    nested = [Usage(1), nested]
del nested
"""
IN_A_CHAIN_OF_CALLS = "import spantally, sys; assert spantally.spend_of(sys.stdin.read())"


def run_checked(program, given=""):
    environment = os.environ | {"PYTHONMALLOC": "debug"}
    done = subprocess.run([sys.executable, "-c", program], input=given, env=environment, text=True, capture_output=True)
    assert done.returncode == 0, done.stderr


def test_a_count_deep_in_a_users_own_structure():
    run_checked(IN_NESTED_LISTS)


@pytest.mark.parametrize("order", [1, -1])
def test_calls_that_are_nested_very_deep(order):
    chain = [call(number, number - 1 if number > 1 else None, 100 + number) for number in range(1, 3000)]
    run_checked(IN_A_CHAIN_OF_CALLS, json.dumps(joined(*chain[::order])))
