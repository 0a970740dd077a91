import json

import pytest
import typer

from spantally_collector.commands._options import Format
from spantally_collector.commands.reconcile import command
from spantally_collector.errors import UserError


@pytest.fixture
def reconciled(books, tmp_path, capsys):
    """Runs the command in this process, on paths or on files' contents. Gives its JSON, or with status 2 its message."""

    def run(*bills, status=0, **options):
        paths = []
        for number, bill in enumerate(bills):
            if isinstance(bill, str | bytes | dict | list):
                content = bill if isinstance(bill, str | bytes) else json.dumps(bill)
                (bill := tmp_path / f"bill{number}").write_bytes(content if isinstance(content, bytes) else content.encode())
            paths.append(bill)
        with pytest.raises((typer.Exit, UserError)) as ending:
            command(paths, **{"config": books.config_file, "format": Format.json, **options})
        output = capsys.readouterr().out
        assert getattr(ending.value, "exit_code", 2) == status, output or ending.value
        return str(ending.value) if status == 2 else output if "format" in options else json.loads(output)

    return run
