"""`spantally prices update`, against a server on loopback."""

import dataclasses
import json
import threading
import time
from datetime import date
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import genai_prices
import pytest
from genai_prices.data import providers
from genai_prices.data_units import unit_data
from genai_prices.types import ModelPrice
from genai_prices.update_prices import DEFAULT_UPDATE_URL

from spantally_collector.commands.prices import PUBLISHED_LIST
from spantally_collector.config.price_list import INSTALLED_LIST_DAY
from support.outside import Books, Service, eventually
from support.pricing import small_list
from support.telemetry import span

KEYS = {"or_": "or", "and_": "and"}


def as_published(value):
    if isinstance(value, list):
        return [as_published(item) for item in value]
    if dataclasses.is_dataclass(value) or isinstance(value, ModelPrice):
        kept = {key: part for key, part in vars(value).items() if part is not None and key != "extractors"}
        return {KEYS.get(key, key): as_published(part) for key, part in kept.items()}
    if isinstance(value, Decimal):
        return float(value)
    return value.isoformat() if hasattr(value, "isoformat") else value


def published(edit=None):
    """The installed list in the form of the published one, with an edit to OpenAI's models."""
    feed = as_published(providers)
    if edit:
        edit(next(provider["models"] for provider in feed if provider["id"] == "openai"))
    return json.dumps({"units": unit_data, "providers": feed}).encode()


def cheaper_and_newer(models):
    next(model for model in models if model["id"] == "gpt-4o")["prices"]["input_mtok"] = 2
    models.append({"id": "gpt-99", "match": {"equals": "gpt-99"}, "prices": {"input_mtok": 1, "output_mtok": 7}})


def call_of(name, model):
    """A million tokens of input, just now."""
    request = span(
        name,
        None,
        {"gen_ai.provider.name": "openai", "gen_ai.response.model": model, "gen_ai.usage.input_tokens": 10**6},
        trace=name,
    )
    request["resourceSpans"][0]["scopeSpans"][0]["spans"][0] |= dict.fromkeys(
        ("startTimeUnixNano", "endTimeUnixNano"), str(time.time_ns())
    )
    return request


@pytest.fixture
def server():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(served.status)
            self.send_header("Content-Length", str(len(served.body) + served.missing))
            self.end_headers()
            self.wfile.write(served.body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as served:
        served.status, served.missing, served.url = 200, 0, f"http://127.0.0.1:{served.server_port}/v1/prices"
        threading.Thread(target=served.serve_forever, daemon=True).start()
        yield served
        served.shutdown()


def test_a_running_service_takes_up_the_new_list_and_stored_calls_keep_their_prices(tmp_path, server):
    server.body = published(cheaper_and_newer)
    with Service(tmp_path) as service:
        service.send(call_of("a", "gpt-4o"), call_of("b", "gpt-99"))
        assert service.settled("cost_total") == 2.5

        preview = service.run("prices", "update", "--from", server.url, "--dry-run").stdout
        assert "installed" in service.run("prices").stdout
        rows = [" ".join(line.split()) for line in preview.splitlines()]
        assert {"Models changed: 1", "Models added: 1", "Models removed: 0", "openai gpt-99 input 1, output 7"} <= set(rows)
        assert {"openai gpt-4o 1 2.50 2.00 input 2.5 -> 2", "openai gpt-99 1 - 1.00 input none -> 1, output none -> 7"} <= set(
            rows
        )

        service.run("prices", "update", "--from", server.url)
        eventually(lambda: "reloaded" in service.log.read_text())
        service.send(call_of("c", "gpt-4o"))
        assert service.settled("cost_total") == 4.5
        assert "fetched on" in service.run("prices").stdout
        assert "already in use" in service.run("prices", "update", "--from", server.url).stdout
        service.run("reprice", "--apply")
        assert service.json("report")[0]["cost"] == "5"


def one_model(**model):
    return json.dumps(
        [json.loads(small_list())[0] | {"models": [{"id": "m", "match": {"equals": "m"}, "prices": {}} | model]}]
    ).encode()


@pytest.mark.parametrize(
    ("body", "status", "missing", "message"),
    [
        (b"[]", 200, 9, "cut short"),
        (small_list(a=1).encode()[:-9], 200, 0, "is not a price list"),
        (b"<html>Sign in</html>", 200, 0, "is not a price list"),
        (b"", 503, 0, "503"),
        (small_list(a=1).encode(), 200, 0, "may be incomplete"),
        (one_model(prices={"input_mtok": -1}), 200, 0, "cannot price m (openai): a rate is negative"),
        (one_model(match={"regex": "("}), 200, 0, "cannot price"),
    ],
    ids=["cut", "cut-json", "page", "error", "partial", "negative", "pattern"],
)
def test_a_bad_download_changes_nothing(tmp_path, server, body, status, missing, message):
    server.body, server.status, server.missing = body, status, missing
    said = Books(tmp_path).run("prices", "update", "--from", server.url, status=2).stderr
    assert message in said and "Nothing was changed" in said and not (tmp_path / "data").exists()


def test_the_users_own_list_and_a_newer_installed_one_win(tmp_path):
    books, path = Books(tmp_path), tmp_path / "list.json"
    path.write_text(small_list(a=1))
    books.run("prices", "update", "--from", path, "--force")
    pointer = tmp_path / "data" / "prices" / "in-use.json"
    in_use = json.loads(pointer.read_text())

    pointer.write_text(json.dumps(in_use | {"fetched": "2026-01-01", "installed": "0.1.0"}))
    assert "installed" in books.run("prices").stdout
    pointer.write_text(json.dumps(in_use))
    books.configure(prices={"list_file": str(path)})
    assert "prices.list_file" in books.run("prices", "update", "--from", path, status=2).stderr

    books.configure()
    (pointer.parent / in_use["file"]).write_text("[")
    assert f"Delete {pointer}" in books.run("check", status=2).stderr


def test_what_we_know_of_the_installed_list_follows_its_version():
    assert (genai_prices.__version__, INSTALLED_LIST_DAY, PUBLISHED_LIST) == ("0.4.2", date(2027, 1, 1), DEFAULT_UPDATE_URL)
