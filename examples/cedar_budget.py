"""Stops an agent loop at $5 with a Cedar policy. Needs `pip install cedarpy`. The model is a stand-in, so no key is needed."""

from itertools import count

from cedarpy import is_authorized
from opentelemetry.sdk.trace import TracerProvider

import spantally

# A call without a price would slip under any limit in money, so the policy refuses to go on after one.
POLICY = """
permit (principal, action == Action::"call_model", resource)
when { context.trace_cumulative_cost_usd_micros < 5000000 && context.trace_cumulative_unpriced_calls == 0 };
"""

tracker = spantally.Tracker()
provider = TracerProvider()
provider.add_span_processor(spantally.TrackingProcessor(tracker))
tracer = provider.get_tracer("example")


def call_model() -> None:
    response = {"model": "gpt-4o", "usage": {"prompt_tokens": 100_000, "completion_tokens": 50_000}}
    with tracer.start_as_current_span("chat") as span:
        span.set_attributes(spantally.read_usage(response, provider="openai").attributes())


with tracer.start_as_current_span("agent") as run:
    for turn in count(1):
        context = tracker.context(run.get_span_context().trace_id)
        request = {"principal": 'Agent::"planner"', "action": 'Action::"call_model"', "resource": 'Model::"gpt-4o"'}
        allowed = is_authorized({**request, "context": context}, POLICY, []).allowed
        print(f"turn {turn}: {'allowed' if allowed else 'denied'} at ${context['trace_cumulative_cost_usd_micros'] / 1e6:.2f}")
        if not allowed:
            break
        call_model()
