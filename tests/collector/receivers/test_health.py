"""The probes, on the web port and in gRPC."""

import socket
import time

import grpc
import psutil
import pytest

from spantally.otlp.encode import field
from support.outside import Service
from support.telemetry import call


def test_grpcs_health_check_needs_no_token_and_is_no_problem(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKEN", "secret")
    with Service(tmp_path, auth={"tokens": [{"env": "TOKEN", "rights": ["send"]}]}) as service:
        check, watch = (service.channel.unary_unary(f"/grpc.health.v1.Health/{method}") for method in ("Check", "Watch"))
        assert check(b"") == check(field(1, b"opentelemetry.proto.collector.trace.v1.TraceService")) == b"\x08\x01"
        refused = [check.future(field(1, b"other")), check.future(bytes(2000)), watch.future(b"")]
        assert [call.code() for call in refused] == [
            grpc.StatusCode.NOT_FOUND,
            grpc.StatusCode.RESOURCE_EXHAUSTED,
            grpc.StatusCode.UNIMPLEMENTED,
        ]
        assert service.metric("problems_total") == 0


@pytest.mark.skipif(not psutil.LINUX, reason="limits another process's files, which needs Linux")
def test_a_port_outlasts_running_out_of_files(tmp_path):
    with Service(tmp_path) as service:
        process = psutil.Process(service.process.pid)
        _, max_files = process.rlimit(psutil.RLIMIT_NOFILE)
        process.rlimit(psutil.RLIMIT_NOFILE, (1, max_files))
        with socket.create_connection(("127.0.0.1", service.ports["grpc"])):
            time.sleep(0.3)
        process.rlimit(psutil.RLIMIT_NOFILE, (max_files, max_files))
        service.send(call("a"), transport="grpc")
        assert service.request("web", "GET", "/readyz").body == b"ready\n" and service.stop() == 0
