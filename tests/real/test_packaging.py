"""Installs outside the checkout, and the deployment files under their own linters."""

import os
import subprocess
import sys

import pytest
import yaml

from support.outside import spantally
from support.parts import program
from support.servers import DEPLOY

ROOT = DEPLOY.parent


def run(*argv, **options):
    done = subprocess.run(list(map(str, argv)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout + done.stderr


@pytest.mark.parametrize(("python", "source"), [("this", "git"), ("newest", "wheel"), ("this", "wheel without a compiler")])
def test_an_install_runs_the_demo(tmp_path, monkeypatch, python, source):
    newest = program("newest-python")  # also the sign that downloads are wanted
    monkeypatch.delenv("SPANTALLY_INTERPRETED", raising=False)
    if is_plain := source == "wheel without a compiler":
        monkeypatch.setenv("CC", "no-such-compiler")
    elif source == "git":
        monkeypatch.setenv("CFLAGS", "-O0")  # which is quicker
    run(newest if python == "newest" else sys.executable, "-m", "venv", tmp_path / "venv")
    programs, wanted = tmp_path / "venv" / "bin", f"git+{ROOT.as_uri()}"
    if source != "git":
        run(programs / "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
        [wanted] = tmp_path.glob("*.whl")
        assert wanted.name.endswith("-py3-none-any.whl") == is_plain
    run(programs / "pip", "install", "--no-compile", wanted)
    loaded = run(programs / "python", "-c", "from spantally.otlp import edit; print(edit.__file__)", cwd=tmp_path)
    assert loaded.strip().endswith(".py" if is_plain else ".so")
    assert "naive sum" in run(programs / "spantally", "demo", cwd=tmp_path)
    listing = "from importlib.resources import files; print(*(files('spantally_collector') / 'web/static').iterdir())"
    assert "index.html" in run(programs / "python", "-c", listing, cwd=tmp_path)


def test_an_install_leaves_an_applications_opentelemetry_as_it_is(tmp_path, monkeypatch):
    """It has the oldest that we allow, whose exporter also holds protobuf back."""
    program("newest-python")  # the sign that downloads are wanted
    monkeypatch.setenv("SPANTALLY_INTERPRETED", "1")
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    programs = tmp_path / "venv" / "bin"
    run(programs / "pip", "install", "--no-compile", "opentelemetry-exporter-otlp==1.20.0")
    before = run(programs / "pip", "freeze").split()
    run(programs / "pip", "install", "--no-compile", ROOT)
    assert set(before) <= set(run(programs / "pip", "freeze").split())
    assert "naive sum" in run(programs / "spantally", "demo", cwd=tmp_path)
    first_example = (ROOT / "docs" / "library.md").read_text().split("```python")[1].split("```")[0]
    run(programs / "python", "-c", first_example, cwd=tmp_path)


def test_the_dockerfile():
    assert run(program("hadolint"), DEPLOY / "Dockerfile") == ""


def test_the_compose_file():
    assert "ok" in run(program("check-jsonschema"), "--builtin-schema", "vendor.compose-spec", DEPLOY / "compose.yaml")


@pytest.mark.parametrize("name", ["statefulset.yaml", "sidecar.yaml"])
def test_the_kubernetes_manifests(name):
    assert "ERROR" not in run(program("kubernetes-validate"), "--strict", DEPLOY / "kubernetes" / name)


def test_the_systemd_unit(tmp_path):
    unit = (DEPLOY / "systemd" / "spantally.service").read_text().replace("/opt/spantally", sys.prefix)
    (tmp_path / "spantally.service").write_text(unit)
    assert "spantally.service" not in run(program("systemd-analyze"), "verify", tmp_path / "spantally.service")


def test_the_configs_in_the_deployment_files(tmp_path):
    manifests = (document for file in (DEPLOY / "kubernetes").iterdir() for document in yaml.safe_load_all(file.read_text()))
    configs = [document["data"]["spantally.yaml"] for document in manifests if document["kind"] == "ConfigMap"]
    for config in (*configs, *((DEPLOY / name).read_text() for name in ("container.yaml", "compose-spantally.yaml"))):
        (tmp_path / "spantally.yaml").write_text(config)
        assert "is valid" in spantally("check", cwd=tmp_path, env=os.environ | {"SPANTALLY_READ_TOKEN": "token"}).stdout
