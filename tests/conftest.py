import os

import pytest
from hypothesis import HealthCheck, settings

from spantally.compiled import WHY_INTERPRETED
from support.inside import Inside
from support.servers import Postgres

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")

# The developer's own settings must not reach the programs under test.
for name in [name for name in os.environ if name.startswith("OTEL_") or name == "SPANTALLY_CONFIG"]:
    del os.environ[name]
os.environ["NO_PROXY"] = os.environ["no_proxy"] = "127.0.0.1,localhost"


def pytest_report_header():
    return f"spantally: interpreted, since {WHY_INTERPRETED}" if WHY_INTERPRETED else "spantally: compiled"


@pytest.fixture
def inside(tmp_path):
    return Inside(tmp_path / "data")


@pytest.fixture(scope="session")
def postgres_server():
    with Postgres() as server:
        yield server


@pytest.fixture
def postgres(postgres_server, monkeypatch):
    """An empty database, which the default `ledger.postgres` leads to."""
    postgres_server.empty()
    monkeypatch.setenv("SPANTALLY_POSTGRES_URL", postgres_server.url)
    return postgres_server


@pytest.fixture(scope="session", autouse=True)
def wide_terminal():
    """Tables are cut to fit, and pytest's workers would otherwise have 80 columns."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COLUMNS", "400")
        yield
