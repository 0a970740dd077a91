"""Filters as people type them, on the command line and in the API."""

import json

import pytest

from support.outside import Books, Service
from support.telemetry import at, call


def spent(tokens, tenant, time="2026-12-15T10:00", **options):
    labels = {"tenant.id": tenant, "user.id": f"{tenant}@example.com"}
    return call(tokens, None, tokens, labels, trace=tokens, start=at(time), **options)


CALLS = [
    spent(1, "globex", model="gpt-4o-2024-08-06"),
    spent(2, "acme", model="gpt-4o-mini"),
    spent(4, "acme", model="us.anthropic.claude-sonnet-4-5-20250929-v1:0", provider="aws.bedrock"),
    spent(8, "Acme", "2026-11-15T10:00", model="o3"),
    spent(16, "a*", model="o3"),
]


@pytest.fixture(scope="module")
def books(tmp_path_factory):
    return Books(tmp_path_factory.mktemp("books"), *CALLS)


@pytest.mark.parametrize(
    ("options", "tokens", "note"),
    [
        ("provider=aws.bedrock", 4, "provider=aws.bedrock was taken as `aws`"),
        ("model=gpt-4o*", 3, ""),
        ("model!=GPT-4o*", 28, ""),
        ("model=gpt-4o", 1, "was taken as `gpt-4o-2024-08-06`"),
        ("model=gpt-4o-2024-11-20", 0, "Did you mean `gpt-4o-2024-08-06`"),
        ("tenant=Globex", 1, "was taken as `globex`"),
        ("user=GLOBEX@*", 1, ""),
        ("tenant=acme", 6, ""),
        ("tenant=a*", 16, ""),
        ("tenant=Acme --month 2026-12", 0, ""),
        ("tenant=globx", 0, "No call has tenant=globx. Did you mean `globex`?"),
        ("provider=opnai", 0, "Did you mean `openai`?"),
    ],
)
def test_a_value_matches_or_is_suggested(books, options, tokens, note):
    done = books.run("report", "--where", *options.split(), "--format", "json")
    assert sum(row["input_tokens"] for row in json.loads(done.stdout)) == tokens
    assert note in done.stderr if note else done.stderr == ""


def test_export_and_reprice_match_too(books):
    assert len(books.run("export", "--where", "model=gpt-4o*", "--format", "jsonl").stdout.splitlines()) == 2
    assert "was taken as `globex`" in books.run("reprice", "--where", "tenant=Globex").stderr


def test_the_api_matches_within_a_tokens_exact_tenant(tmp_path, monkeypatch):
    tenants = {"all": None, "acme": "acme", "upper": "GLOBEX", "pattern": "glob*"}
    for name in tenants:
        monkeypatch.setenv(f"TOKEN_{name}", f"secret-of-{name}-and-long-enough")
    tokens = [{"env": f"TOKEN_{name}", "rights": ["read"], "tenant": tenant} for name, tenant in tenants.items()]
    Books(tmp_path, *CALLS)
    with Service(tmp_path, auth={"tokens": tokens}) as service:

        def ask(name, where):
            headers = {"Authorization": f"Bearer secret-of-{name}-and-long-enough"}
            reply = service.request("web", "GET", f"/api/v1/report?where={where}", headers=headers)
            return sum(row["input_tokens"] for row in json.loads(reply.body)), reply.getheader("Spantally-Note")

        assert ask("all", "tenant=Globex") == (1, "tenant=Globex was taken as `globex`.")
        assert ask("acme", "model=gpt-4o*") == (2, None)
        assert ask("acme", "tenant=*") == (6, None)
        assert ask("acme", "tenant=globx%0D%0A%C3%A9") == (0, r"No call has tenant=globx\r\n\xe9. The ledger has `acme`.")
        assert ask("upper", "tenant=*")[0] == ask("pattern", "tenant=*")[0] == 0
