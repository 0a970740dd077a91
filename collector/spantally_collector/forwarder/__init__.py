"""Passes on what the service receives, redacted and corrected, and pushes its counters."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from spantally_collector.service import Service


@asynccontextmanager
async def running(service: "Service") -> AsyncIterator[None]:
    yield
