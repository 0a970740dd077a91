"""Finds the real programs that some tests need. A missing one skips the test, except in CI, where it fails."""

import os
import shutil

import pytest


def missing(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def program(name):
    """The path in SPANTALLY_TEST_<NAME>, else the one on PATH."""
    variable = f"SPANTALLY_TEST_{name.upper().replace('-', '_')}"
    return os.environ.get(variable) or shutil.which(name) or missing(f"{name} is not installed; put it on PATH or set {variable}")
