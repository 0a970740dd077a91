"""DuckDB, in bounded memory and with nothing to download. It is loaded only on connecting, which the service never does."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import count, islice
from tempfile import TemporaryFile
from typing import IO, Any, Final

import msgspec

from spantally_collector.errors import UserError
from spantally_collector.store.columnar.columns import definitions, literal
from spantally_collector.store.columnar.scratch import scratch_folder

SETTINGS: Final[dict[str, Any]] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "allow_community_extensions": False,
    "allow_persistent_secrets": False,
    "python_enable_replacements": False,
    "enable_external_file_cache": False,
}
MEMORY_MIB: Final = 300  # what needs more goes to temporary files
MAX_THREADS: Final = 4  # each needs its share of that memory
QUERIES_AT_ONCE: Final = 2
ROWS_AT_ONCE: Final = 2048
MIN_LINE_BYTES: Final = 1 << 20


class QueryFailed(UserError):
    pass


def _nameless_file() -> IO[bytes]:
    """In memory where the system can, so that reports also work on a full disk."""
    return open(os.memfd_create("rows"), "w+b") if hasattr(os, "memfd_create") else TemporaryFile()


class Duck:
    def __init__(self, memory_mib: int = MEMORY_MIB, max_threads: int = MAX_THREADS) -> None:
        import duckdb

        self._error = duckdb.Error
        self._numbers = count(1)
        self._stack = ExitStack()
        self.scratch = self._stack.enter_context(scratch_folder())
        settings = SETTINGS | {"memory_limit": f"{memory_mib}MiB", "temp_directory": str(self.scratch or "")}
        self.connection = self._stack.enter_context(duckdb.connect(config=settings))
        ((threads,),) = self.connection.execute("SELECT current_setting('threads')").fetchall()
        self.connection.execute(f"SET threads = {min(threads, max_threads)}; SET enable_progress_bar = false")

    def close(self) -> None:
        self._stack.close()

    @contextmanager
    def _failing_clearly(self) -> Iterator[None]:
        try:
            yield
        except self._error as error:
            raise QueryFailed(f"The query failed: {str(error).splitlines()[0]}") from error

    def run(self, statement: str) -> list[Any]:
        with self._failing_clearly():
            return self.connection.execute(statement).fetchall()

    def stream(self, query: str) -> Iterator[Any]:
        """Its rows, a few at a time. Other queries may run meanwhile."""
        with self._failing_clearly(), self.connection.cursor() as cursor:
            cursor.execute(query)
            while rows := cursor.fetchmany(ROWS_AT_ONCE):
                yield from rows

    def run_side_by_side(self, queries: Iterable[str]) -> Iterator[Any]:
        """The rows of them all. It is for queries of so few rows that one alone would leave a core idle."""
        with ThreadPoolExecutor(QUERIES_AT_ONCE) as pool:
            for rows in pool.map(lambda query: list(self.stream(query)), queries):
                yield from rows

    def new_name(self) -> str:
        return f"table_{next(self._numbers)}"

    @contextmanager
    def json_lines(self, lines: Sequence[bytes], columns: Mapping[str, str]) -> Iterator[str]:
        """A table of these objects, for use after FROM. It is many times quicker than passing values."""
        kinds = ", ".join(f"{literal(name)}: {literal(kind)}" for name, kind in columns.items())
        longest = max([MIN_LINE_BYTES, *map(len, lines)]) + 1
        with _nameless_file() as file:
            file.write(b"\n".join(lines))
            file.seek(0)
            yield (
                f"read_json('/dev/fd/{file.fileno()}', format = 'newline_delimited', compression = 'uncompressed', "
                f"maximum_object_size = {longest}, columns = {{{kinds}}})"
            )

    def table(self, columns: Mapping[str, str], rows: Iterable[Sequence[object]]) -> str:
        """Makes a table, and returns its name."""
        name = self.new_name()
        self.run(f"CREATE TABLE {name} ({definitions(columns)})")
        self.insert(name, columns, rows)
        return name

    def insert(self, table: str, columns: Mapping[str, str], rows: Iterable[Sequence[object]]) -> None:
        objects = (msgspec.json.encode(dict(zip(columns, row, strict=True))) for row in rows)
        while lines := list(islice(objects, 16 * ROWS_AT_ONCE)):
            with self.json_lines(lines, columns) as source:
                self.run(f"INSERT INTO {table} FROM {source}")
