"""Real servers, started on loopback for one test."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import urllib.parse
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import psycopg
import yaml

from support.harness import free_port, to_protobuf
from support.outside import eventually
from support.parts import program

DEPLOY = Path(__file__).parents[2] / "deploy"


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def serving(argv, port, log, seconds=60, **options):
    with log.open("a") as out:
        process = subprocess.Popen(list(map(str, argv)), stdout=out, stderr=out, **options)
    try:
        eventually(lambda: process.poll() is not None or is_listening(port), seconds)
        assert process.poll() is None, log.read_text()[-3000:]
        yield process
    finally:
        process.terminate()
        try:
            process.wait(15)
        except subprocess.TimeoutExpired:
            process.kill()


def fetch(url, body=None, content_type="application/x-protobuf"):
    with urllib.request.urlopen(urllib.request.Request(url, body, {"Content-Type": content_type}), timeout=60) as reply:
        return reply.read()


@contextmanager
def prometheus(folder, target):
    """Gives a function from a query to its results."""
    port, job = free_port(), {"job_name": "spantally", "static_configs": [{"targets": [f"127.0.0.1:{target}"]}]}
    config = {"global": {"scrape_interval": "500ms"}, "scrape_configs": [job]}
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    options = {
        "config.file": folder / "prometheus.yml",
        "storage.tsdb.path": folder / "tsdb",
        "web.listen-address": f"127.0.0.1:{port}",
    }

    def query(expression):
        return json.loads(fetch(f"http://127.0.0.1:{port}/api/v1/query?query={urllib.parse.quote(expression)}"))["data"]["result"]

    def is_scraping():
        try:
            return query("up == 1")
        except OSError:
            return False

    with serving(
        [program("prometheus"), *(f"--{name}={value}" for name, value in options.items())], port, folder / "prometheus.log"
    ):
        eventually(is_scraping, 60)
        yield query


class Collector:
    """The real Collector with a config from deploy/collector/."""

    def __init__(self, folder, config):
        self.folder, self.config = folder, DEPLOY / "collector" / config
        self.grpc, self.http = free_port(), free_port()

    def running(self, **settings):
        settings |= {
            "GRPC_ADDRESS": f"127.0.0.1:{self.grpc}",
            "HTTP_ADDRESS": f"127.0.0.1:{self.http}",
            "QUEUE_DIR": str(self.folder / "queue"),
        }
        return serving(
            [program("otelcol"), "--config", self.config], self.http, self.folder / "otelcol.log", env=os.environ | settings
        )

    def send(self, request):
        fetch(f"http://127.0.0.1:{self.http}/v1/{'traces' if 'resourceSpans' in request else 'logs'}", to_protobuf(request))


class Postgres:
    def __init__(self):
        self._bin, self.port = Path(program("pg_ctl")).resolve().parent, free_port()
        self._user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        self._folder = tempfile.mkdtemp()
        if self._user:
            shutil.chown(self._folder, self._user)
        self.url = f"postgresql://spantally@127.0.0.1:{self.port}/postgres"
        self._run("initdb", "--username=spantally", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync")

    def _run(self, name, *arguments, check=True):
        argv = [self._bin / name, "-D", f"{self._folder}/data", *arguments]
        subprocess.run(argv, user=self._user, cwd=self._folder, check=check, stdout=subprocess.DEVNULL)

    def start(self):
        self._run("pg_ctl", "start", "-l", "log", "-o", f"-p {self.port} -k {self._folder} -h 127.0.0.1 -F")

    def sql(self, statement, values=None):
        with psycopg.connect(self.url, autocommit=True) as connection:
            cursor = connection.execute(statement, values)
            return cursor.fetchall() if cursor.description else None

    def empty(self):
        self.sql("DROP SCHEMA IF EXISTS spantally CASCADE")

    def dump(self):
        argv = [self._bin / "pg_dump", "--schema=spantally", "--no-owner", self.url]
        return subprocess.run(argv, check=True, capture_output=True).stdout

    def restore(self, dump):
        self.empty()
        subprocess.run([self._bin / "psql", "-q", "-v", "ON_ERROR_STOP=1", self.url], input=dump, check=True, capture_output=True)

    def crash(self):
        self._run("pg_ctl", "stop", "-m", "immediate", check=False)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.crash()
        shutil.rmtree(self._folder)


@contextmanager
def pgbouncer(postgres, user):
    """Gives its URL. It hands each transaction another connection, and wipes a connection's state after each."""
    port = free_port()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        (folder / "users.txt").write_text(f'"{user}" ""\n')
        settings = {
            "listen_addr": "127.0.0.1", "listen_port": port, "unix_socket_dir": "", "auth_type": "trust",
            "auth_file": folder / "users.txt", "pool_mode": "transaction", "default_pool_size": 4, "server_round_robin": 1,
            "server_reset_query_always": 1,
        }  # fmt: skip
        lines = ["[databases]", f"postgres = host=127.0.0.1 port={postgres.port}", "[pgbouncer]"]
        (folder / "pgbouncer.ini").write_text("\n".join([*lines, *(f"{key} = {value}" for key, value in settings.items())]))
        argv = [program("pgbouncer"), folder / "pgbouncer.ini"]
        with serving(argv, port, folder / "log", user="nobody" if os.geteuid() == 0 else None):
            yield f"postgresql://{user}@127.0.0.1:{port}/postgres"


@contextmanager
def demo(folder):
    """Gives the web port of `spantally demo`, once it has its week."""
    web, log = free_port(), folder / "demo.log"
    (folder / "demo.yaml").write_text(
        yaml.safe_dump({"listen": {"grpc": "127.0.0.1:0", "http": "127.0.0.1:0", "web": f"127.0.0.1:{web}"}})
    )
    with serving([sys.executable, "-m", "spantally_collector", "demo", "--serve", "--config", folder / "demo.yaml"], web, log):
        eventually(lambda: "Ctrl-C" in log.read_text())
        yield web
