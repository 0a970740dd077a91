"""Prices single calls, with settings written as in a config."""

import json
from datetime import UTC, datetime

import yaml
from pydantic import TypeAdapter

from spantally.model.call import Call
from spantally.model.route import Route
from spantally.model.usage import Usage
from spantally.prices import Pricer, PriceSettings
from spantally.problems import Problems

GPT = Route("openai", "gpt-4o-2024-08-06", "gpt-4o")
SONNET = Route("anthropic", "claude-sonnet-4-6")
USAGE = Usage(1000, 100)


def settings(text):
    return TypeAdapter(PriceSettings).validate_python(yaml.safe_load(text) or {}, extra="forbid")


def call(pricer, route=GPT, usage=USAGE, claim=None, day="2026-12-01", failed=False, kept=None, **labels):
    """`pricer` may be the text of its settings."""
    pricer = Pricer(settings(pricer), Problems()) if isinstance(pricer, str) else pricer
    at = int(datetime.fromisoformat(day).replace(tzinfo=UTC).timestamp()) * 10**9
    cost, ours, terms = pricer.price(route, usage, claim, at, labels, failed, kept)
    return Call(b"r" * 16, [b"s" * 8], at, labels, "test", usage, failed, False, claim, cost, ours, terms)


def small_list(**input_rates):
    """A price list of OpenAI's models, each with its rate for input and four times that for output."""
    models = [
        {"id": name, "match": {"starts_with": name}, "prices": {"input_mtok": rate, "output_mtok": 4 * rate}}
        for name, rate in input_rates.items()
    ]
    return json.dumps([{"id": "openai", "name": "OpenAI", "api_pattern": r"https://api\.openai\.com", "models": models}])
