"""Connections, transactions and migrations. All that differs between SQLite and PostgreSQL is here."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, create_engine, event, exc, inspect

from shelflife.errors import InputError
from shelflife.service.errors import Unavailable
from shelflife.service.store.address import shown, store_url

WAIT_SECONDS = 3  # for a lock or a connection
VERSION_TABLE = "shelflife_schema"

_SQLITE_SETTINGS = (
    "PRAGMA synchronous = FULL",  # in WAL mode, NORMAL can lose the last commits to a power cut
    "PRAGMA fullfsync = ON",  # on macOS a plain fsync stops at the drive's cache
    "PRAGMA foreign_keys = ON",
    "PRAGMA wal_autocheckpoint = 200",  # decisions wait for a checkpoint, and in a large store it is slow
    "PRAGMA journal_size_limit = 67108864",
)
_POSTGRES_SETTINGS = (
    "SET idle_in_transaction_session_timeout = '20s'",  # a frozen instance must not hold the lock for good
)
_POSTGRES_DEFAULTS = {"connect_timeout": WAIT_SECONDS, "tcp_user_timeout": 10_000, "keepalives_idle": 5}
_POSTGRES_LOCK = f"SELECT pg_advisory_xact_lock({int.from_bytes(b'shelflif')})"


class Database:
    """One store. Writers take turns, across threads, processes and hosts; readers never wait for them."""

    def __init__(self, store: str, *, is_server: bool = False) -> None:
        url = store_url(store)
        self.address, self.name = store, shown(url)
        self.is_sqlite, self._is_server = url.drivername == "sqlite", is_server
        self._turn = threading.Lock()  # waiting here is prompt, while SQLite sleeps and tries again
        if self.is_sqlite:
            options: dict[str, Any] = {"connect_args": {"timeout": WAIT_SECONDS, "isolation_level": None}}
        else:
            defaults = {name: value for name, value in _POSTGRES_DEFAULTS.items() if name not in url.query}
            # A writer must see what was committed while it waited for the lock.
            options = {"connect_args": defaults, "pool_pre_ping": True, "isolation_level": "READ COMMITTED"}
        self.engine = create_engine(url, hide_parameters=True, pool_timeout=WAIT_SECONDS, **options)
        event.listen(self.engine, "connect", self._configure)

    @classmethod
    def open(cls, store: str, *, create: bool = False) -> Self:
        """Connect, and bring the tables up to date. Only a server may `create` a store."""
        database = cls(store, is_server=create)
        try:
            if database.is_sqlite:
                database._find_file(create)
            database._migrate(create)
        except Unavailable as error:
            raise InputError(f"Cannot open {database.name}. {error}") from None
        return database

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        try:
            with self.engine.connect() as connection:
                yield connection
        except (exc.DBAPIError, exc.TimeoutError) as error:
            # Later lines quote the statement and its values.
            cause = str(getattr(error, "orig", None) or "no connection is free").splitlines()[0]
            raise Unavailable(f"The store cannot be used: {cause.rstrip('.')}.") from None

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """A transaction that holds the store's one write lock, and is on disk when the block has ended."""
        if not self._turn.acquire(timeout=WAIT_SECONDS):
            raise Unavailable("The store cannot be used: it is locked by another request.")
        try:
            with self.reading() as connection:
                connection.exec_driver_sql("BEGIN IMMEDIATE" if self.is_sqlite else _POSTGRES_LOCK)
                yield connection
                connection.commit()
        finally:
            self._turn.release()

    def _configure(self, connection: Any, _record: Any) -> None:
        lock_timeout = f"SET lock_timeout = '{WAIT_SECONDS}s'"
        for setting in _SQLITE_SETTINGS if self.is_sqlite else (lock_timeout, *_POSTGRES_SETTINGS):
            connection.execute(setting)
        if self.is_sqlite and not self._is_server:
            # Before SQLite 3.51.3, checkpoints from two connections can race with a commit and lose it.
            connection.execute("PRAGMA wal_autocheckpoint = 0")
        connection.commit()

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
        return InputError(f"There is no store at {self.name}. Name the one that `shelflife serve` printed.")
