"""Connections, transactions and migrations. All that differs between SQLite and PostgreSQL is here."""

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Self

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, create_engine, event, exc, inspect

from shelflife.errors import InputError
from shelflife.service.errors import Unavailable, Unstorable
from shelflife.service.store import checkpoints
from shelflife.service.store.address import shown, store_url

WAIT_SECONDS = 3  # for a lock or a connection
VERSION_TABLE = "shelflife_schema"

_SQLITE_SETTINGS = (
    "PRAGMA synchronous = FULL",  # in WAL mode, NORMAL can lose the last commits to a power cut
    "PRAGMA fullfsync = ON",  # on macOS a plain fsync stops at the drive's cache
    "PRAGMA foreign_keys = ON",
    "PRAGMA journal_size_limit = 67108864",
    "PRAGMA secure_delete = ON",  # what is forgotten must not linger in free pages
)
_CHECKPOINT_PAGES = 200  # decisions wait for a checkpoint, and in a large store it is slow
_POSTGRES_DEFAULTS = {"connect_timeout": WAIT_SECONDS, "tcp_user_timeout": 10_000, "keepalives_idle": 5}
# A pooler such as PgBouncer hands a session from client to client, so nothing may outlast a transaction.
_POSTGRES_FIXED = {"client_encoding": "utf8", "prepare_threshold": None}
_POSTGRES_BEGIN = (
    "SET LOCAL lock_timeout = '{seconds}s'; "
    "SET LOCAL idle_in_transaction_session_timeout = '20s'; "  # a frozen instance must not hold the lock for good
    f"SELECT pg_advisory_xact_lock({int.from_bytes(b'shelflif')})"
)
_UNTRANSLATABLE = "22P05"


@contextmanager
def sharing_time() -> Iterator[None]:
    """Round one of many writes. SQLite has no queue, so this leaves a server's decisions half of the time."""
    start = time.monotonic()
    yield
    time.sleep(time.monotonic() - start)


class Database:
    """One store. Writers take turns, across threads, processes and hosts; readers never wait for them."""

    def __init__(self, store: str) -> None:
        url = store_url(store)
        self.address, self.name, self.is_sqlite = store, shown(url), url.drivername == "sqlite"
        self._turn = threading.Lock()  # waiting here is prompt, while SQLite sleeps and tries again
        self._checkpointing: sqlite3.Connection | None = None
        if self.is_sqlite:
            options: dict[str, Any] = {"connect_args": {"timeout": WAIT_SECONDS, "isolation_level": None}}
        else:
            defaults = {name: value for name, value in _POSTGRES_DEFAULTS.items() if name not in url.query}
            options = {
                "connect_args": defaults | _POSTGRES_FIXED,
                "pool_pre_ping": True,
                "isolation_level": "READ COMMITTED",  # a writer must see what was committed while it waited
            }
        self.engine = create_engine(url, hide_parameters=True, pool_timeout=WAIT_SECONDS, **options)
        if self.is_sqlite:
            event.listen(self.engine, "connect", self._configure)

    @classmethod
    def open(cls, store: str, *, create: bool = False) -> Self:
        """Connect, and bring the tables up to date."""
        database = cls(store)
        try:
            if database.is_sqlite:
                database._find_file(create)
            database._migrate(create)
        except Unavailable as error:
            raise InputError(f"Cannot open {database.name}. {error}") from None
        return database

    def claim_for_server(self) -> None:
        if self.is_sqlite:
            self._checkpointing = checkpoints.claim(self.name, WAIT_SECONDS)
            if self._checkpointing is None:
                raise InputError(
                    f"Another server is using {self.name}, and SQLite is safe with only one. Stop it, choose "
                    "another --store, or share a PostgreSQL store."
                )
            self.engine.dispose()  # new connections will checkpoint

    def close(self) -> None:
        self.engine.dispose()
        if self._checkpointing:
            self._checkpointing.close()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        try:
            with self.engine.connect() as connection:
                yield connection
        except (exc.DBAPIError, exc.TimeoutError) as error:
            if getattr(getattr(error, "orig", None), "sqlstate", None) == _UNTRANSLATABLE:
                raise Unstorable(
                    "The database's encoding lacks a character of this text. Move the store to a UTF8 database."
                ) from None
            # Later lines quote the statement and its values.
            cause = str(getattr(error, "orig", None) or "no connection is free").splitlines()[0]
            raise Unavailable(f"The store cannot be used: {cause.rstrip('.')}.") from None

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """A transaction that holds the store's one write lock, and is on disk when the block has ended."""
        if not self._turn.acquire(timeout=WAIT_SECONDS):
            raise Unavailable("The store cannot be used: it is locked by another request.")
        try:
            with self.reading() as connection, self._checkpoints_if_alone(connection):
                begin = "BEGIN IMMEDIATE" if self.is_sqlite else _POSTGRES_BEGIN.format(seconds=WAIT_SECONDS)
                connection.exec_driver_sql(begin)
                yield connection
                connection.commit()
        finally:
            self._turn.release()

    @contextmanager
    def _checkpoints_if_alone(self, connection: Connection) -> Iterator[None]:
        """With no server to do it, a command keeps the write-ahead log short itself."""
        if not self.is_sqlite or self._checkpointing or not (lock := checkpoints.claim(self.name, 0)):
            yield
            return
        with closing(lock):
            connection.exec_driver_sql(f"PRAGMA wal_autocheckpoint = {10 * _CHECKPOINT_PAGES}")
            try:
                yield
            finally:
                connection.exec_driver_sql("PRAGMA wal_autocheckpoint = 0")

    def _configure(self, connection: Any, _record: Any) -> None:
        for setting in _SQLITE_SETTINGS:
            connection.execute(setting)
        connection.execute(f"PRAGMA wal_autocheckpoint = {_CHECKPOINT_PAGES if self._checkpointing else 0}")

    def _find_file(self, create: bool) -> None:
        if not create and not Path(self.name).is_file():
            raise self._absent()
        try:
            with suppress(FileExistsError):
                Path(self.name).touch(0o600, exist_ok=False)  # it will hold users' rows
        except OSError as error:
            raise InputError(
                f"Cannot create {self.name}: {error.strerror}. Choose another --store."
            ) from None

    def _migrate(self, create: bool) -> None:
        config = Config()
        config.set_main_option("script_location", "shelflife.service.store:migrations")
        known = [script.revision for script in ScriptDirectory.from_config(config).walk_revisions()]
        with self.reading() as connection:
            context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
            revision = context.get_current_revision()
            if revision is None and not create:
                raise self._absent()
            if revision not in (None, *known):
                raise InputError(f"{self.name} was written by a newer shelflife. Upgrade shelflife.")
            if revision is None and not self.is_sqlite:
                _check_encoding(connection, self.name)
            if self.is_sqlite:
                tables = inspect(connection).get_table_names()
                if tables and VERSION_TABLE not in tables:
                    raise InputError(f"{self.name} is another program's database. Choose another --store.")
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        if revision != known[0]:
            with self.writing() as connection:
                config.attributes.update(connection=connection, version_table=VERSION_TABLE)
                command.upgrade(config, "head")

    def _absent(self) -> InputError:
        return InputError(
            f"There is no store at {self.name}. Name the one that `shelflife serve` or `predict` uses."
        )


def _check_encoding(connection: Connection, name: str) -> None:
    """SQL_ASCII stores whatever bytes it is given, so it holds UTF-8 as well."""
    encoding = connection.exec_driver_sql("SHOW server_encoding").scalar()
    if encoding not in ("UTF8", "SQL_ASCII"):
        raise InputError(
            f"{name} has the encoding {encoding}, which cannot hold all text. "
            "Make a database for the store with: CREATE DATABASE name ENCODING 'UTF8' TEMPLATE template0"
        )
