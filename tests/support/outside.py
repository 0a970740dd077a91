"""spantally as its users meet it: a command line, and a service on loopback."""

import http.client
import json
import ssl
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import yaml
from prometheus_client.parser import text_string_to_metric_families

from support.harness import COMMAND, Sidecar
from support.telemetry import json_lines

QUICK = {"grace": "200ms", "remote_wait": "1s", "max_wait": "1s"}


def spantally(*arguments, status=0, **options):
    argv = [sys.executable, "-m", "spantally_collector", *map(str, arguments)]
    done = subprocess.run(argv, capture_output=True, text=True, stdin=subprocess.DEVNULL, timeout=120, **options)
    assert "Traceback" not in done.stderr, done.stderr
    assert status in (None, done.returncode), done.stdout + done.stderr
    return done


def eventually(find, seconds=30):
    """Returns the first true value that `find` gives."""
    deadline = time.monotonic() + seconds
    while not (found := find()):
        assert time.monotonic() < deadline, f"still {found!r} after {seconds} s"
        time.sleep(0.1)
    return found


class Commands:
    def run(self, *arguments, status=0):
        return spantally(*arguments, "--config", self.config_file, status=status)

    def json(self, *arguments, status=0):
        return json.loads(self.run(*arguments, "--format", "json", status=status).stdout)


class Books(Commands):
    """A data folder that is filled by `import`, with no service."""

    def __init__(self, folder, *requests, **config):
        self.folder, self.config_file = folder, folder / "config.yaml"
        self.configure(**config)
        if requests:
            self.add(*requests)

    def configure(self, **config):
        self.config_file.write_text(yaml.safe_dump({**config, "data_dir": str(self.folder / "data")}))

    def add(self, *requests):
        (self.folder / "otlp.jsonl").write_text(json_lines(requests))
        return self.run("import", self.folder / "otlp.jsonl")


class Service(Sidecar, Commands):
    def __init__(self, folder, **config):
        folder.mkdir(exist_ok=True)
        self.data = folder / "data"
        super().__init__(COMMAND, {"runs": QUICK, **config}, folder)

    def reconfigure(self, **changes):
        self.config_file.write_text(yaml.safe_dump(yaml.safe_load(self.config_file.read_text()) | changes))

    def stop(self):
        self.process.terminate()
        return self.process.wait(40)

    def send(self, *requests, transport="http/json"):
        for request in requests:
            assert self.export(request, transport) is None

    def request(self, port, method, path, body=None, headers=None):
        connection = http.client.HTTPConnection("127.0.0.1", self.ports[port], timeout=30)
        connection.request(method, path, body, headers or {})
        reply = connection.getresponse()
        reply.body = reply.read()
        connection.close()
        return reply

    def api(self, path, status=200, headers=None):
        reply = self.request("web", "GET", f"/api/v1/{path}", headers=headers)
        assert reply.status == status, reply.body
        return json.loads(reply.body)

    def samples(self):
        return [sample for family in text_string_to_metric_families(self.get("/metrics")[1]) for sample in family.samples]

    def metric(self, name, **labels):
        return sum(
            one.value for one in self.samples() if one.name == f"spantally_{name}" and labels.items() <= one.labels.items()
        )

    def settled(self, name, **labels):
        eventually(lambda: self.metric("pending_calls") == 0)
        return self.metric(name, **labels)

    def stored_bytes(self):
        return b"".join(file.read_bytes() for file in self.data.rglob("*") if file.is_file())


class Listener:
    """An HTTP server that keeps what it accepts. `answer` gives a request's status, and may set `reply` and `reply_headers`."""

    def __init__(self, answer=lambda request: 200, certificate=None):
        self.answer, self.accepted, self.tries = answer, [], 0
        listener = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                self.body = self.rfile.read(int(self.headers["Content-Length"]))
                self.reply, self.reply_headers = b"", {}
                listener.tries += 1
                if (status := listener.answer(self)) == 200:
                    listener.accepted.append(self)
                self.send_response(status)
                for name, value in {"Content-Length": len(self.reply), **self.reply_headers}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(self.reply)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if certificate:
            certificate.configure_cert(context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER))
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
