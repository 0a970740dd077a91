"""TLS for the gRPC port. h2corn's own refuses certificates that the other ports take, such as a plain `openssl x509` makes."""

import asyncio
import socket
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Final

from spantally_collector.net.listeners import Port

CHUNK_BYTES: Final = 1 << 18


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        while (chunk := await reader.read(CHUNK_BYTES)) and not writer.is_closing():
            writer.write(chunk)
            await writer.drain()
    writer.close()


@asynccontextmanager
async def decrypted(port: Port) -> AsyncIterator[socket.socket]:
    """Gives a private socket on which the port's connections arrive in the clear."""
    clients: set[asyncio.StreamWriter] = set()

    async def relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        clients.add(writer)
        with suppress(OSError):
            inner_reader, inner_writer = await asyncio.open_unix_connection(path)
            await asyncio.gather(_copy(reader, inner_writer), _copy(inner_reader, writer))
        clients.remove(writer)
        writer.close()

    with tempfile.TemporaryDirectory(prefix="spantally-") as folder:
        path = f"{folder}/grpc"
        with socket.create_server(path, family=socket.AF_UNIX, backlog=1024) as inner:
            async with port.accepting(lambda: asyncio.StreamReaderProtocol(asyncio.StreamReader(), relay), clients.__len__, "h2"):
                yield inner
