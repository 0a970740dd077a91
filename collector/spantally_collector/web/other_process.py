"""Runs background work that needs DuckDB, which the service's own process never loads."""

import asyncio
import sys
from contextlib import suppress

from spantally_collector.config.model import Config
from spantally_collector.web.report_messages import encode


class ProcessFailed(Exception):
    pass


async def run_module(module: str, config: Config) -> bytes:
    """The module is sent the pickled config. Returns what it printed, which on a failure is the reason."""
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(sys.executable, "-P", "-m", module, stdin=pipe, stdout=pipe)
    try:
        printed, _ = await process.communicate(encode(config)[1])
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()
    if process.returncode:
        raise ProcessFailed(printed.decode(errors="replace").strip() or f"its process ended with status {process.returncode}")
    return printed
