"""Compiling a checkout. Each test has a copy of the build's files, with two small modules to compile."""

import os
import re
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from tomllib import loads

import pytest

from spantally import compiled
from support.outside import Service
from support.parts import program

ROOT = Path(__file__).parent.parent
ANSWER = "from spantally.limit import LIMIT\n\ndef answer() -> int:\n    return LIMIT + 1\n"
ASK = "import spantally_collector.answer as m; print(m.answer(), m.__file__.rpartition('.')[2])"


class Checkout:
    def __init__(self, root):
        self.root = root
        package = root / "processor" / "spantally"
        for folder in (package, root / "collector" / "spantally_collector"):
            folder.mkdir(parents=True)
            shutil.copy(ROOT / folder.relative_to(root) / "__init__.py", folder)
        shutil.copy(ROOT / "processor" / "spantally" / "compiled.py", package)
        shutil.copytree(ROOT / "scripts", root / "scripts")
        project = (ROOT / "pyproject.toml").read_text()
        (root / "pyproject.toml").write_text(re.sub(r"\ncompile = \[[^]]*", '\ncompile = ["spantally_collector.answer"', project))
        self.limit, self.answer = package / "limit.py", root / "collector" / "spantally_collector" / "answer.py"
        self.limit.write_text("from typing import Final\nLIMIT: Final = 1\n")
        self.answer.write_text(ANSWER)

    def python(self, *argv, **settings):
        path = os.pathsep.join(str(self.root / folder) for folder in ("processor", "collector"))
        usual = {"PYTHONPATH": path, "PYTHONDONTWRITEBYTECODE": "1", "CFLAGS": "-O0", compiled.SWITCH: ""}
        return subprocess.run([sys.executable, *argv], env=os.environ | usual | settings, capture_output=True, text=True)

    def compile(self, **settings):
        return self.python(self.root / "scripts" / "compile.py", **settings)

    def ask(self, **settings):
        return self.python("-c", ASK, **settings).stdout.strip()


@pytest.fixture
def checkout(tmp_path):
    program("cc")
    return Checkout(tmp_path)


def test_a_build_is_used_only_while_its_sources_are_unchanged(checkout):
    assert checkout.ask() == "2 py"
    assert "Compiling" in checkout.compile().stderr
    assert checkout.ask() == "2 so"
    assert checkout.ask(SPANTALLY_INTERPRETED="1") == "2 py"
    assert checkout.compile().stderr == ""

    checkout.answer.write_text(ANSWER.replace("+ 1", "+ 2"))
    assert checkout.ask() == "3 py"
    checkout.answer.write_text(ANSWER)
    assert checkout.ask() == "2 so"

    checkout.limit.write_text("from typing import Final\nLIMIT: Final = 5\n")  # it is not compiled, but its value is
    assert checkout.ask() == "6 py"
    assert checkout.compile().returncode == 0
    assert checkout.ask() == "6 so"


@pytest.mark.parametrize("settings", [{"CC": "no-such-compiler"}, {"CC": "cc -nostdinc"}, {"SPANTALLY_INTERPRETED": "1"}])
def test_without_a_compiler_the_sources_run(checkout, settings):
    done = checkout.compile(**settings)
    assert (done.returncode, done.stderr, checkout.ask()) == (0, "", "2 py")


def test_an_error_fails_the_build(checkout):
    assert checkout.compile(CFLAGS="--no-such-flag").returncode != 0
    checkout.answer.write_text(ANSWER.replace("-> int", "-> str"))
    done = checkout.compile()
    assert done.returncode != 0 and "answer.py:4: error" in done.stderr
    assert checkout.ask() == "2 py"


def test_the_listed_modules_are_all_compiled_or_all_not():
    modules = loads((ROOT / "pyproject.toml").read_text())["tool"]["spantally"]["compile"]
    assert {Path(import_module(name).__file__).suffix for name in modules} == {".py" if compiled.WHY_INTERPRETED else ".so"}
    if os.environ.get("CI") and not compiled.is_switched_off():
        assert compiled.WHY_INTERPRETED is None


def test_serve_says_when_it_runs_interpreted(tmp_path, monkeypatch):
    monkeypatch.setenv(compiled.SWITCH, "1")
    with Service(tmp_path) as service:
        assert service.log.read_text().count("runs interpreted") == 1
