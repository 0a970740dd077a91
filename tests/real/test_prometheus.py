"""The real SDK's exporters in, a real Prometheus out."""

import json
import math
import subprocess
import time

from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter as GrpcExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter as HttpExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from support.outside import Service, eventually
from support.parts import program
from support.servers import DEPLOY, demo, fetch, prometheus


def spend(exporter, tenant, tokens):
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(exporter))
    usage = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-4o", "gen_ai.usage.input_tokens": tokens}
    with provider.get_tracer("app").start_as_current_span("run", attributes={"tenant.id": tenant}):
        provider.get_tracer("sdk").start_span("chat", attributes=usage).end()
    provider.shutdown()


def test_increase_includes_a_new_series_first_call_and_a_restart_changes_nothing(tmp_path):
    odd = 'a "b" \\ c'
    metrics = {"zero_for": "3s", "allow": {"tenant": ["acme", odd]}}
    with Service(tmp_path, metrics=metrics) as service, prometheus(tmp_path, service.ports["web"]) as query:

        def value(expression):
            return sum(float(result["value"][1]) for result in query(expression))

        def both(tokens):
            spend(GrpcExporter(f"http://127.0.0.1:{service.ports['grpc']}"), "acme", tokens)
            spend(HttpExporter(f"http://127.0.0.1:{service.ports['http']}/v1/traces"), odd, tokens)

        both(1000)
        eventually(lambda: value("spantally_input_tokens_total") == 2000)
        assert 2000 <= value("increase(spantally_input_tokens_total[5m])") < 2600  # it extrapolates a little
        service.crash_and_restart()
        both(500)
        eventually(lambda: value("spantally_input_tokens_total") == 3000)
        assert 3000 <= value("increase(spantally_input_tokens_total[5m])") < 3600
        assert value("resets(spantally_input_tokens_total[5m])") == 0
        assert {result["metric"]["tenant"] for result in query("spantally_calls_total")} == {"acme", odd}


def test_the_rules():
    for command in (["test", "rules", "rules_test.yml"], ["check", "config", "prometheus.yml"]):
        done = subprocess.run([program("promtool"), *command], cwd=DEPLOY / "prometheus", capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


def test_the_scrape_is_clean_and_every_dashboard_query_has_data(tmp_path):
    dashboard = json.loads((DEPLOY / "grafana" / "dashboard.json").read_text())
    variables = {"$tenant": ".*", "$agent": ".*", "$currency": "USD", "$__range": "5m", "$__rate_interval": "5m"}
    with demo(tmp_path) as web, prometheus(tmp_path, web) as query:
        done = subprocess.run(
            [program("promtool"), "check", "metrics"], input=fetch(f"http://127.0.0.1:{web}/metrics"), capture_output=True
        )
        assert (done.returncode, done.stdout + done.stderr) == (0, b"")
        time.sleep(2)
        for expression in (target["expr"] for panel in dashboard["panels"] for target in panel["targets"]):
            for name, text in variables.items():
                expression = expression.replace(name, text)
            assert eventually(
                lambda expression=expression: any(math.isfinite(float(one["value"][1])) for one in query(expression))
            )
