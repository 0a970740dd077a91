"""Fuzzes our decoders with atheris: `python tests/fuzz/targets.py TARGET FOLDER [libFuzzer's options]`.

Whatever the bytes, a decoder may only refuse them in its documented way, and what it accepts must pass through the accounting.
Compiled modules do not guide atheris. So fill FOLDER with SPANTALLY_INTERPRETED=1, and then go on from it compiled.
"""

import io
import json
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris

sys.path.insert(0, str(Path(__file__).parent.parent))

with atheris.instrument_imports(include=["spantally", "spantally_collector"]):
    from spantally import UsageError, read_usage
    from spantally.accounting.engine import Books
    from spantally.accounting.inbox import Inbox
    from spantally.annotations.corrector import Corrector, Notes, Sent
    from spantally.dialects import is_usage_key
    from spantally.extract.requests import RequestReader
    from spantally.extract.token_metrics import TokenTally
    from spantally.otlp import MalformedRequest
    from spantally.otlp.edit import count_records, halves
    from spantally.otlp.signals import kind_of
    from spantally.otlp.transcode import to_protobuf
    from spantally.problems import Problems
    from spantally.redaction.erasure import overwrite_names
    from spantally.redaction.requests import Redactor
    from spantally.redaction.texts import Masker
    from spantally_collector.bills import read_bills
    from spantally_collector.config.load import parse_config
    from spantally_collector.config.model import Config
    from spantally_collector.errors import UserError
    from spantally_collector.maintenance.otlp_files import Export, exports
    from spantally_collector.query.periods import Period
    from spantally_collector.store.blobs import RECORDS, encode
    from spantally_collector.store.database import Database
    from spantally_collector.store.ledger import Ledger

from support import harness, wire

ROOT = Path(__file__).parents[2]
SCRATCH = tempfile.TemporaryDirectory()
PROBLEMS = Problems()
READER, RULES = RequestReader(Config().reading, PROBLEMS, TokenTally(0)), Config().rules(PROBLEMS)
DATABASE = Database(Path(SCRATCH.name), "create")
REDACTOR, CORRECTOR = Redactor(Masker([r"ORDER-\d+"])), Corrector(is_usage_key)


class Undo(Exception):
    pass


def request(body, is_json):
    for signal in ("traces", "logs", "metrics"):
        try:
            records = READER.read(signal, body, is_json, 1.8e9).records
            redacted = REDACTOR.redact(signal, to_protobuf(signal, body) if is_json else body)
        except MalformedRequest:
            continue
        assert not any(cause.name == "unreadable_record" for cause, _, _ in PROBLEMS.drain())
        inbox = Inbox()
        inbox.add(RECORDS.decode(encode(records)))
        with suppress(Undo), DATABASE.transaction():
            changes = Books(RULES, PROBLEMS, Ledger(DATABASE)).visit(inbox.runs, 0, final=True)
            raise Undo
        count_records(redacted)
        if signal == "traces":
            runs = [change.run for change in changes]
            notes = {run.key: Notes(Sent(), run.calls, {view: call for call in run.calls for view in call.views}) for run in runs}
            assert wire.scanned_records(signal, CORRECTOR.correct(redacted, notes).body) is not None


def scanner(body):
    for signal in ("traces", "logs"):
        if (records := wire.check_scanner(signal, body)) is not None:
            assert sum(map(count_records, halves(body) or [body])) == len(records)
        assert len(overwrite_names(signal, body, ["acme", "42", "12345678"], ["user.id"])) == len(body)


def transcoder(body):
    for signal, stock in wire.STOCK.items():
        with suppress(MalformedRequest):
            stock.FromString(to_protobuf(signal, body))


def file(data):
    for part in exports(io.BytesIO(data), 1 << 20):
        if isinstance(part, Export):
            with suppress(MalformedRequest):
                kind_of(part.body)


def bill(data):
    (path := Path(SCRATCH.name) / "bill").write_bytes(data)
    with suppress(UserError):
        read_bills([path], Period(), Config().bills, RULES.pricer)


def config(data):
    with suppress(UserError):
        parse_config(data.decode(errors="replace"), Path("config"))


def usage(data):
    try:
        raw = json.loads(data)
    except (ValueError, RecursionError):
        return
    with suppress(UsageError):
        read_usage(raw).attributes()


def small_requests():
    for case in harness.CASES:
        requests = harness.load_case(harness.CORPUS / case)[0]
        singles = [one for one in harness.split(requests) if "token" in (text := json.dumps(one)) and len(text) < 5000]
        yield from harness.batch(singles[:2], 1)


def odd_requests():
    bodies = (wire.Generator(seed).request(signal) for seed in range(300) for signal in ("traces", "logs"))
    return [body for body in bodies if len(body) < 3000]


# Each with its seeds.
TARGETS = {
    "protobuf": (lambda data: request(data, False), lambda: map(harness.to_protobuf, small_requests())),
    "json": (lambda data: request(data, True), lambda: (json.dumps(one).encode() for one in small_requests())),
    "scanner": (scanner, odd_requests),
    "transcoder": (transcoder, lambda: (json.dumps(one).encode() for one in small_requests())),
    "file": (file, lambda: (len(body).to_bytes(4) + body for body in map(harness.to_protobuf, small_requests()))),
    "bill": (
        bill,
        lambda: [*map(Path.read_bytes, ROOT.glob("examples/december/openai-*")), b"date;model;amount\n15.12.2026;o3;2,5"],
    ),
    "config": (config, lambda: map(Path.read_bytes, ROOT.glob("config/*.yaml"))),
    "usage": (
        usage,
        lambda: (json.dumps(entry["raw"]).encode() for entry in json.loads((ROOT / "tests/data/raw-usage.json").read_text())),
    ),
}

if __name__ == "__main__":
    target, seeds = TARGETS[sys.argv.pop(1)]
    for number, seed in enumerate(seeds()):
        (Path(sys.argv[1]) / f"seed{number}").write_bytes(seed)
    atheris.Setup(sys.argv, target)
    atheris.Fuzz()
