"""A reload applies whole or not at all."""

import asyncio
import sqlite3
from contextlib import closing

import pytest

from spantally_collector.config.live import LiveConfig
from spantally_collector.config.model import Config
from spantally_collector.errors import UserError
from spantally_collector.server.service import running


def with_grace(grace, **more):
    return Config.model_validate({"runs": {"grace": grace}, **more})


def test_one_part_that_fails_to_prepare_leaves_every_part_as_it_was():
    def picky(config):
        if config.runs.grace == 2:
            raise UserError("no")
        return config.runs.grace

    live = LiveConfig(with_grace("1s"))
    before, failing, after = (live.derive(build) for build in (lambda new: new.runs.grace, picky, lambda new: new.runs.grace))
    with pytest.raises(UserError):
        live.reconfigure(with_grace("2s"))
    assert (live.current.runs.grace, before.current, failing.current, after.current) == (1, 1, 1, 1)
    live.reconfigure(with_grace("3s"))
    assert (live.current.runs.grace, before.current, failing.current, after.current) == (3, 3, 3, 3)


def test_a_reload_does_not_depend_on_a_store_that_can_be_written(tmp_path):
    fixed = {"data_dir": tmp_path, "listen": dict.fromkeys(("grpc", "http", "web"), "127.0.0.1:0")}

    async def reload_while_locked():
        async with running(with_grace("1h", **fixed)) as service:
            with closing(sqlite3.connect(tmp_path / "spantally.db")) as other:
                other.execute("BEGIN IMMEDIATE")
                service.reconfigure(with_grace("1s", **fixed))
            return service.config.current.runs.grace

    assert asyncio.run(reload_while_locked()) == 1
