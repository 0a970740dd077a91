"""Opens the data folder's database, and refuses one that it must not touch."""

import fcntl
import os
import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, Final, Literal, Self

import msgspec

from spantally_collector.errors import UserError
from spantally_collector.store import checkpoints
from spantally_collector.store.flushing import flush_file, flush_names
from spantally_collector.store.formats import APPLICATION_ID, FORMAT, schema_statements

SERVICE_LOCK: Final = "serve.lock"
FILE_NAME: Final = "spantally.db"
BUSY_SECONDS: Final[float] = 10
SERVICE_BUSY_SECONDS: Final = 2
CACHE_KIB: Final = 4 * 1024
LOG_BYTES: Final = 16 << 20  # past this size, the write-ahead log is due for a checkpoint
KEYS_PER_QUERY: Final = 512
VALUES_PER_STATEMENT: Final = 900
DAMAGE_CODES: Final = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)

# Writes rows, inside a transaction that its caller holds.
Write = Callable[[], None]


class OlderFormat(UserError):
    """The store has to be migrated first. store/opening.py sees to that."""


def is_damage(error: BaseException) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in DAMAGE_CODES


def damaged(path: Path | str, detail: object) -> UserError:
    return UserError(
        f"{path} is damaged ({detail}). Move the data folder aside, then either put a copy from `spantally backup` in a new one, "
        f"or save what is left with `sqlite3 OLD/{FILE_NAME} .recover | sqlite3 NEW/{FILE_NAME}`, or start empty."
    )


@cache
def _with_rows(statement: str, width: int, count: int) -> str:
    return statement.format(",".join([f"({'?,' * (width - 1)}?)"] * count))


def _make_private(folder: Path) -> None:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # A mounted volume may belong to someone else. The files in it are private in any case.
        if folder.stat().st_uid == os.geteuid() and folder.resolve() != Path.cwd():
            folder.chmod(0o700)
        # SQLite gives its other files the mode of this one. Closing a file drops the process's locks on it, so an existing
        # one is not opened.
        if not (folder / FILE_NAME).exists():
            (folder / FILE_NAME).touch(mode=0o600)
        elif (folder / FILE_NAME).stat().st_uid == os.geteuid():
            (folder / FILE_NAME).chmod(0o600)
    except OSError as error:
        raise UserError(f"Cannot use {folder} as data_dir: {error.strerror}.") from None


@contextmanager
def sole_service(folder: Path, refusal: str = "") -> Iterator[None]:
    """Commands may write beside the service, but two services would both replay one journal."""
    _make_private(folder)
    try:
        lock = os.open(folder / SERVICE_LOCK, os.O_RDWR | os.O_CREAT, 0o600)
    except OSError as error:
        raise UserError(f"Cannot use {folder} as data_dir: {error.strerror}.") from None
    try:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            refusal = refusal or f"Another spantally is already serving from {folder}: stop it, or change data_dir."
            raise UserError(refusal) from None
        yield
    finally:
        os.close(lock)


def _configure_log(connection: sqlite3.Connection, fsync: bool) -> None:
    connection.execute(f"PRAGMA synchronous = {'FULL' if fsync else 'NORMAL'}")
    connection.execute("PRAGMA fullfsync = ON")  # for macOS
    connection.execute("PRAGMA wal_autocheckpoint = 0")  # see checkpoints.py
    connection.execute(f"PRAGMA journal_size_limit = {LOG_BYTES}")


class Database:
    def __init__(
        self, folder: Path, mode: Literal["read", "write", "create"] = "read", fsync: bool = False, any_format: bool = False
    ) -> None:
        """With `any_format`, one from an older spantally is opened as it is."""
        self.folder, self.path = folder, folder / FILE_NAME
        self.log_path = Path(f"{self.path.resolve()}-wal")
        self._busy_seconds = BUSY_SECONDS
        self._checkpoints_itself = mode != "read"
        # Called after a rollback, for what was learnt during the transaction to be forgotten.
        self.on_rollback: list[Callable[[], None]] = []
        if mode == "create":
            _make_private(folder)
        elif not self.path.is_file():
            raise UserError(f"There is no ledger in {folder}. Run `spantally serve` first, or give its config with --config.")
        try:
            self.connection = self._connect("ro" if mode == "read" else "rw")
            self.execute = self.connection.execute
            is_new = self._check_format(mode == "create", any_format)
            self.execute(f"PRAGMA cache_size = -{CACHE_KIB}")
            if mode != "read":
                self._prepare_to_write(is_new, fsync)
        except sqlite3.Error as error:
            raise damaged(self.path, error) if is_damage(error) else UserError(f"Cannot open {self.path}: {error}.") from None

    def _connect(self, access: Literal["ro", "rw"]) -> sqlite3.Connection:
        address = f"{self.path.resolve().as_uri()}?mode={access}"
        return sqlite3.connect(address, timeout=self._busy_seconds, isolation_level=None, uri=True, cached_statements=256)

    def _check_format(self, may_be_new: bool, may_be_older: bool) -> bool:
        (application,), (version,) = (self.execute(f"PRAGMA {name}").fetchone() for name in ("application_id", "user_version"))
        is_empty = not self.execute("SELECT 1 FROM sqlite_master").fetchone()
        is_older = application == APPLICATION_ID and 0 < version < FORMAT
        if (application == APPLICATION_ID and version == FORMAT) or (is_empty and may_be_new) or (is_older and may_be_older):
            self.format: int = version or FORMAT
            return is_empty
        self.close()
        if is_older:
            raise OlderFormat(f"{self.path} was written by an older spantally. Run `spantally migrate`.")
        if application == APPLICATION_ID and version > FORMAT:
            raise UserError(
                f"{self.path} was written by a newer spantally (format {version}; this one reads up to {FORMAT}) and was left "
                "untouched. Upgrade spantally, or change data_dir."
            )
        raise UserError(f"{self.path} is not a spantally ledger. Move it aside, or change data_dir.")

    def _prepare_to_write(self, is_new: bool, fsync: bool) -> None:
        self.execute("PRAGMA page_size = 8192")
        self.execute("PRAGMA journal_mode = WAL")
        _configure_log(self.connection, fsync)
        self.execute("PRAGMA secure_delete = OFF")
        self.execute("PRAGMA temp_store = MEMORY")
        if is_new:
            schema = "\n".join(schema_statements())
            marks = f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT};"
            self.connection.executescript(f"BEGIN IMMEDIATE; {schema}\n{marks} COMMIT;")

    def hand_to_loop(self) -> None:
        """The service's loop leaves checkpoints to its Disk. While a command is writing, it soon tells senders to retry."""
        self._checkpoints_itself = False
        self._busy_seconds = SERVICE_BUSY_SECONDS
        self.execute(f"PRAGMA busy_timeout = {SERVICE_BUSY_SECONDS * 1000}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self.close()
        if isinstance(error, sqlite3.Error):
            raise damaged(self.path, error) if is_damage(error) else UserError(f"Cannot use {self.path}: {error}.") from None

    def close(self) -> None:
        self.connection.close()

    @contextmanager
    def transaction(self, kind: Literal["IMMEDIATE", "DEFERRED"] = "IMMEDIATE") -> Iterator[None]:
        """A deferred one gives a reader one view of the ledger over several queries."""
        self.execute(f"BEGIN {kind}")
        try:
            yield
            self.execute("COMMIT")
        except BaseException:
            self.connection.rollback()
            for forget in self.on_rollback:
                forget()
            raise
        if self._checkpoints_itself and self.is_checkpoint_due():
            self.restart_log()

    def is_checkpoint_due(self) -> bool:
        """A restart cuts the log's file back to LOG_BYTES, so it is larger only when the log is."""
        return self.log_path.stat().st_size > LOG_BYTES

    def restart_log(self) -> bool:
        """Any thread may call it."""
        return checkpoints.restart_log(self._connect_for_checkpoint)

    def empty_log(self, seconds: float = BUSY_SECONDS) -> bool:
        """Any thread may call it."""
        return checkpoints.empty_log(self._connect_for_checkpoint, seconds)

    def _connect_for_checkpoint(self) -> sqlite3.Connection:
        connection = self._connect("rw")
        _configure_log(connection, fsync=False)
        return connection

    def select_in(self, query: str, keys: Iterable[object], values: Sequence[Any] = ()) -> Iterator[Any]:
        """Runs a query that has `IN ({})` for any number of keys. `values` are for what precedes it."""
        wanted = list(keys)
        for start in range(0, len(wanted), KEYS_PER_QUERY):
            some = wanted[start : start + KEYS_PER_QUERY]
            some += [None] * (-len(some) % 32)  # so that few statements need preparing
            yield from self.execute(query.format("?," * (len(some) - 1) + "?"), [*values, *some])

    def with_numbers(self, statement: str, numbers: Collection[int], values: Sequence[Any] = ()) -> sqlite3.Cursor:
        return self.execute(statement.format("json_each(?)"), (msgspec.json.encode(numbers).decode(), *values))

    def insert(self, statement: str, rows: Sequence[tuple[object, ...]]) -> None:
        """Runs one that has `VALUES {}`."""
        if rows:
            self.insert_flat(statement, len(rows[0]), [*chain.from_iterable(rows)])

    def insert_flat(self, statement: str, width: int, values: Sequence[object]) -> None:
        """executemany would give up the interpreter for each row, and another thread may keep it."""
        start = 0
        while left := (len(values) - start) // width:
            count = 1 << (min(left, VALUES_PER_STATEMENT // width).bit_length() - 1)  # so that few statements need preparing
            self.execute(_with_rows(statement, width, count), values[start : start + count * width])
            start += count * width

    def get(self, key: str) -> Any:
        row = self.execute("SELECT value FROM meta WHERE key = ?", (key,)).fetchone()
        return msgspec.json.decode(row[0]) if row else None

    def put(self, key: str, value: object) -> None:
        self.execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", (key, msgspec.json.encode(value).decode()))

    def back_up(self, folder: Path) -> Path:
        target = folder / FILE_NAME
        if target.exists():
            raise UserError(f"{target} already exists. Name a new folder.")
        _make_private(folder)
        try:
            self.execute("VACUUM INTO ?", (str(target),))
            with target.open("r+b") as copy:
                flush_file(copy.fileno())
            flush_names(folder)
        except BaseException:
            target.unlink()
            raise
        return target

    @property
    def size(self) -> int:
        return sum(file.stat().st_size for file in self.folder.glob(f"{FILE_NAME}*"))
