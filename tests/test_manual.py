"""The manual's commands, programs and configs work, and its references are whole."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from pydantic import BaseModel

from spantally.dialects.vocabulary import FIELDS, QUIRKS
from spantally_collector.config import access, bills, budgets, counting, forward, ledger, model, statements
from spantally_collector.config.load import parse_config
from support.outside import Service, spantally

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.MULTILINE | re.DOTALL)


def test_closing_a_month(tmp_path):
    shutil.copytree(ROOT / "examples" / "december", tmp_path, dirs_exist_ok=True)
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    steps = [
        step.partition("\n")
        for block in blocks("month-close.md", "console")
        for step in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]
    ]
    assert len(steps) >= 8
    for command, _, shown in steps:
        done = subprocess.run(command, shell=True, cwd=tmp_path, env=os.environ | path, capture_output=True, text=True)
        assert done.stderr == "" and done.returncode == ("stale price" in shown), command
        assert set(shown.splitlines()) - {"..."} <= set(done.stdout.splitlines()), done.stdout


def test_the_librarys_examples():
    subprocess.run([sys.executable, "-c", "\n".join(programs := blocks("library.md", "python"))], check=True)
    assert sum("assert" in program for program in programs) >= 3


def test_the_python_sdks_snippet(tmp_path):
    with Service(tmp_path) as service:
        settings = dict(
            re.findall(r"export (\w+)=(\S+)", blocks("senders.md", "sh")[0].replace("4318", str(service.ports["http"])))
        )
        subprocess.run([sys.executable, "-c", blocks("senders.md", "python")[0]], env=os.environ | settings, check=True)
        assert [(row["tenant"], row["input_tokens"]) for row in service.api("report?by=tenant")] == [("acme", 1200)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_configs_are_valid_and_links_lead_somewhere(page):
    for config in blocks(page, "yaml"):
        assert parse_config(config, page).model_fields_set
    links = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_every_layout_and_its_keys_are_documented():
    sections = (bills.Bills, bills.Layout, bills.Columns, bills.Service, bills.Words)
    names = [key for section in sections for key in section.model_fields]
    names += [layout.name for layout in bills.built_in().layouts if not layout.name.endswith("-idle")]
    assert [name for name in names if f"`{name}`" not in (ROOT / "docs" / "bills.md").read_text()] == []


def test_every_key_field_and_metric_is_documented():
    def absent(names, *pages):
        text = "".join((ROOT / "docs" / page).read_text() for page in pages)
        return sorted(name for name in names if not re.search(rf"\b{re.escape(name)}\b", text))

    sections = [
        found for module in (access, budgets, counting, forward, ledger, model, statements) for found in vars(module).values()
    ]
    keys = {
        key
        for section in sections
        if isinstance(section, type) and issubclass(section, BaseModel)
        for key in section.model_fields
    }
    sources = "".join(file.read_text() for file in (ROOT / "collector").rglob("*.py"))
    metrics = set(re.findall(r'"(spantally_(?!collector)[a-z_]+)"', sources))
    assert absent(keys, "config.md") == absent([*FIELDS, *QUIRKS], "dialects.md") == []
    assert [name for name in metrics if absent([name], "metrics.md") and absent([f"{name}_total"], "metrics.md")] == []


def test_the_demo(tmp_path):
    shown = spantally("demo", cwd=tmp_path).stdout
    rows = [line.split() for line in shown.splitlines() if line.startswith(("  acme", "  globex"))]
    assert "agent=researcher" in shown and "less cache +" in shown and "written and hardly ever read" in shown
    assert len(rows) == 2 and all(counted == served != naive for _, _, _, counted, served, naive, _ in rows)
    assert list(tmp_path.iterdir()) == []
