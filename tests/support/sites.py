"""A company's ledger for the page to show, on a plain service, over TLS, or in a fleet."""

import http.client
import random
import ssl
import time
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta

import pytest

from support import certificates
from support.outside import QUICK, Service, eventually
from support.servers import Postgres
from support.telemetry import NOON, agent, call, joined, span

DOLLAR = 400_000  # input tokens of gpt-4o
DAY = 86400
TODAY = datetime.now(UTC).date()
LAST_MONTH = TODAY.replace(day=1) - timedelta(days=1)
CLOSED_MONTH = LAST_MONTH.replace(day=1) - timedelta(days=1)
LIMITS = [
    {"name": "monthly", "per": "tenant", "period": "month", "cost": 20},
    {"name": "runaway", "per": "run", "cost": 10},
    {"name": "chat", "per": "session", "cost": 10},
]


def ago(seconds):
    return time.time() - NOON - seconds


def noon_of(day):
    return datetime(day.year, day.month, day.day, 12, tzinfo=UTC).timestamp() - NOON


def spent(name, dollars, start, tenant="acme", labels=None, **more):
    """A run of one call."""
    labels = {"tenant.id": tenant, **(labels or {})}
    return call(name, None, round(dollars * DOLLAR), labels, **{"out": 0, "trace": name, "start": start, **more})


def run(name, start, sizes, tenant, agent_name, labels=None, model="gpt-4o"):
    yield span("root", None, {"tenant.id": tenant, **(labels or {})}, trace=name, start=start, end=start + len(sizes))
    yield agent(agent_name, "root", trace=name, start=start, end=start + len(sizes))
    for turn, size in enumerate(sizes):
        yield call(f"turn {turn}", agent_name, size, model=model, out=200, cached=size // 2, trace=name, start=start + turn)


def _history():
    """For 16 days. In the last 7, globex's coder makes calls that are six times as large."""
    pick = random.Random(1)
    for number in range(16 * 24):
        tenant, agent_name = ("acme", "globex", "initech")[number % 3], ("planner", "coder")[number % 2]
        start = ago(number * 3600 + 600)
        has_grown = (tenant, agent_name) == ("globex", "coder") and start > noon_of(TODAY) - 6.5 * DAY
        sizes = [pick.randint(20_000, 24_000) * (6 if has_grown else 1) for _ in range(2)]
        labels = {"user.id": f"{tenant}-{number % 5}", "session.id": f"chat-{number // 12}-{tenant}"}
        yield from run(number, start, sizes, tenant, agent_name, labels, "gpt-4o" if agent_name == "coder" else "gpt-4.1")


def _oddities():
    labels = {"adk.run_id": "Job-17", "session.id": "Sess-ABCDEF", "user.id": "Ann@example.com"}
    yield from run("big", ago(90), [*range(9000, 9030), 24 * DOLLAR + 1, 9050], "umbrella", "researcher", labels)
    yield from run("loop", ago(80), [100_000] * 8, "initech", "looper")
    yield spent("unpriced", 0.1, ago(70), "initech", model="house-model", provider="house")
    yield spent("failed", 0.01, ago(60), "initech", failed=True)
    yield span("unread", None, {"llm.model": "gpt-4o", "llm.mystery.prompt_tokens_used": 9 * DOLLAR}, scope="odd", start=ago(50))
    yield spent("closed 1", 7.5, noon_of(CLOSED_MONTH))
    yield spent("closed 2", 2.5, noon_of(CLOSED_MONTH), "Müller & Söhne")


class Site(Service):
    def __init__(self, folder, **config):
        super().__init__(folder, **{"runs": QUICK | {"max_wait": "1h"}, **config})
        self.authority, self.receiver = None, self

    @property
    def url(self):
        return f"{'https' if self.authority else 'http'}://127.0.0.1:{self.ports['web']}/"

    def _connect(self, port):
        if self.authority is None:
            return http.client.HTTPConnection("127.0.0.1", self.ports[port], timeout=30)
        context = ssl.create_default_context(cafile=self.authority)
        return http.client.HTTPSConnection("127.0.0.1", self.ports[port], timeout=30, context=context)

    def get(self, path):
        connection = self._connect("web")
        connection.request("GET", path)
        reply = connection.getresponse()
        return reply.status, reply.read().decode()

    def __enter__(self):
        super().__enter__()
        self.connection = self._connect("http")
        return self

    @contextmanager
    def stopped(self):
        self.stop()
        try:
            yield
        finally:
            self.crash_and_restart()

    def add(self, *requests):
        """Waits until reports show them."""
        before = self.get("/api/v1/report")
        self.send(joined(*requests))
        eventually(lambda: (now := self.get("/api/v1/report")) != before and now[0] == 200)


@contextmanager
def company(folder, kind="plain"):
    """Gives the service that has the page. Its `receiver` takes the telemetry, and in a fleet is another instance."""
    config = {"budgets": {"limits": LIMITS}}
    with ExitStack() as stack:
        if kind == "tls":
            files = certificates.make(folder)["server"]
            authority = files.pop("client_ca_file")
            config["tls"] = files
        elif kind == "fleet":
            url = stack.enter_context(Postgres()).url
            stack.enter_context(pytest.MonkeyPatch.context()).setenv("SPANTALLY_POSTGRES_URL", url)
            config["ledger"] = {"postgres": {}}
        site = Site(folder / "site", **config)
        site.authority = authority if kind == "tls" else None
        stack.enter_context(site)
        if kind == "fleet":
            site.receiver = stack.enter_context(Site(folder / "other", **config))
        site.receiver.send(joined(*_history(), *_oddities()))
        eventually(lambda: '"calls":812,' in site.get("/api/v1/report")[1], 60)
        site.run("close", f"{CLOSED_MONTH:%Y-%m}", "--by", "tenant")
        site.receiver.add(spent("late", 1.25, noon_of(CLOSED_MONTH)))
        yield site
