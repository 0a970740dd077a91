"""A week of agent runs with the faults of real telemetry: twins, totals on parents, labels only on the root, and retries."""

import random
import time
from collections import Counter
from collections.abc import Mapping
from typing import Final, NamedTuple

from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.sampling import ALWAYS_ON
from opentelemetry.trace import Span, StatusCode, set_span_in_context
from opentelemetry.util.types import AttributeValue

from spantally_collector.demo.exporter import JsonExporter
from spantally_collector.query.periods import HOUR, SECOND

TENANTS: Final = {"acme": 8, "globex": 5, "initech": 3, "umbrella": 1}
RUNS_A_DAY: Final = 70
# For this long, the researcher's new prompt has begun with the time, so it writes to the cache and never reads it.
INCIDENT_DAYS: Final = 3
GEN_AI: Final = "opentelemetry.instrumentation.genai"


class Agent(NamedTuple):
    provider: str
    model: str
    turns: int
    context: int


AGENTS: Final = {
    "planner": Agent("openai", "gpt-5", 2, 9000),
    "researcher": Agent("anthropic", "claude-sonnet-4-5", 5, 30_000),
    "writer": Agent("openai", "gpt-5-mini", 2, 14_000),
    "classifier": Agent("ollama", "house-classifier-v2", 1, 1200),
}


class Workload:
    def __init__(self, address: str) -> None:
        self._provider = TracerProvider(ALWAYS_ON, Resource({"service.name": "helpdesk"}), shutdown_on_exit=False)
        self._provider.add_span_processor(BatchSpanProcessor(JsonExporter(address), max_queue_size=100_000))
        self._random = random.Random(7)
        self._now = 0
        self._incident_start = time.time_ns() - INCIDENT_DAYS * 24 * HOUR
        # Input and output tokens by tenant: what the models served, and what a sum over all spans says.
        self.served: Counter[str] = Counter()
        self.naive: Counter[str] = Counter()

    def week(self) -> None:
        now = time.time_ns()
        for hours_ago in range(7 * 24, 0, -1):
            start = now - hours_ago * HOUR
            clock = time.gmtime(start // SECOND)
            busyness = (1.7 if 7 <= clock.tm_hour < 19 else 0.3) * (0.45 if clock.tm_wday >= 5 else 1)
            for _ in range(int(RUNS_A_DAY / 24 * busyness + self._random.random())):
                self.run(start + self._random.randrange(HOUR * 9 // 10))
        self.run(now - 155 * HOUR, "globex", extra_turns=60)
        self.run(now - 200 * SECOND, "acme", extra_turns=12, is_over=False)
        self.flush()

    def flush(self) -> None:
        self._provider.force_flush()

    def close(self) -> None:
        self._provider.shutdown()

    def run(self, start: int, tenant: str | None = None, extra_turns: int = 0, is_over: bool = True) -> None:
        pick = self._random
        self._tenant = tenant = tenant or pick.choices(list(TENANTS), list(TENANTS.values()))[0]
        self._now = start
        who = {"tenant.id": tenant, "user.id": f"{tenant}-user-{pick.randrange(12)}", "session.id": pick.randbytes(4).hex()}
        root = self._start("helpdesk", "handle_ticket", None, who)
        for name in ("classifier", "planner", "researcher", "writer"):
            if name == "planner" or extra_turns or pick.random() < 0.6:
                self._agent(name, root, extra_turns if name == "researcher" else 0, {} if is_over else who)
        if is_over:
            self._end(root)

    def _start(self, scope: str, name: str, parent: Span | None, attributes: Mapping[str, AttributeValue]) -> Span:
        self._now += 10**6
        context = set_span_in_context(parent) if parent else None
        return self._provider.get_tracer(scope).start_span(name, context, attributes=attributes, start_time=self._now)

    def _end(self, span: Span, usage: dict[str, int] | None = None, tokens: int = 0) -> None:
        self._now += 10**6
        span.set_attributes(usage or {})
        span.end(self._now)
        self.naive[self._tenant] += tokens

    def _agent(self, name: str, root: Span, extra_turns: int, labels: dict[str, str]) -> None:
        agent, pick = AGENTS[name], self._random
        named = {"gen_ai.agent.name": name, **labels}
        breaks_cache = name == "researcher" and self._now >= self._incident_start
        if name == "researcher":
            named["gen_ai.agent.version"] = "2.0" if breaks_cache else "1.9"
        span = self._start(GEN_AI, f"invoke_agent {name}", root, {"gen_ai.operation.name": "invoke_agent", **named})
        context, cached, total_in, total_out = int(agent.context * pick.uniform(0.5, 1.5)), 0, 0, 0
        for turns_left in reversed(range(pick.randint(1, agent.turns) + extra_turns)):
            output = pick.randint(80, 1400) if agent.provider != "ollama" else pick.randint(3, 20)
            self._call(agent, span, named if labels else {}, context, 0 if breaks_cache else cached, output)
            total_in, total_out = total_in + context, total_out + output
            cached, context = context // 128 * 128, context + output + pick.randint(300, 2000)
            if turns_left:
                self._end(self._start(GEN_AI, "execute_tool search", span, {"gen_ai.operation.name": "execute_tool"}))
        self._end(span, {"gen_ai.usage.input_tokens": total_in, "gen_ai.usage.output_tokens": total_out}, total_in + total_out)

    def _call(self, agent: Agent, parent: Span, labels: dict[str, str], tokens_in: int, cached: int, tokens_out: int) -> None:
        pick, tokens = self._random, tokens_in + tokens_out
        request: dict[str, AttributeValue] = {
            "gen_ai.operation.name": "chat", "gen_ai.provider.name": agent.provider, "gen_ai.request.model": agent.model, **labels
        }  # fmt: skip
        if pick.random() < 0.03:
            refused = self._start(f"{GEN_AI}.{agent.provider}", "chat", parent, request | {"error.type": "429"})
            refused.set_status(StatusCode.ERROR)
            self._end(refused)
        outer = None
        if agent.provider == "openai":  # a framework's instrumentor describes the same call
            described = {"openinference.span.kind": "LLM", "llm.model_name": agent.model, "llm.provider": agent.provider}
            outer = self._start("openinference.instrumentation.langchain", "ChatOpenAI", parent, {**described, **labels})
        span = self._start(f"{GEN_AI}.{agent.provider}", "chat", outer or parent, request)
        self._now += pick.randint(SECOND // 2, 4 * SECOND)
        usage = {"gen_ai.usage.input_tokens": tokens_in, "gen_ai.usage.output_tokens": tokens_out}
        if agent.provider != "ollama":
            usage["gen_ai.usage.cache_read.input_tokens"] = cached
        if agent.provider == "anthropic":
            usage["gen_ai.usage.cache_write.input_tokens"] = (tokens_in - cached) // 128 * 128
        self._end(span, usage, tokens)
        if outer:
            self._end(outer, {"llm.token_count.prompt": tokens_in, "llm.token_count.completion": tokens_out}, tokens)
        self.served[self._tenant] += tokens
