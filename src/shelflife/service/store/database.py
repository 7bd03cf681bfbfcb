"""Connections, transactions and migrations. All that differs between SQLite and PostgreSQL is here."""

import os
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
from sqlalchemy import Connection, ExceptionContext, Table, create_engine, event, exc, inspect, text

from shelflife.errors import InputError
from shelflife.service.errors import Unavailable, Unstorable
from shelflife.service.store import checkpoints
from shelflife.service.store.address import shown, store_url

WAIT_SECONDS = 3  # for a lock or a connection
ERASING_SECONDS = 15  # for readers to let go of what was deleted
VERSION_TABLE = "shelflife_schema"

_SQLITE_SETTINGS = (
    "PRAGMA synchronous = FULL",  # in WAL mode, NORMAL can lose the last commits to a power cut
    "PRAGMA fullfsync = ON",  # on macOS a plain fsync stops at the drive's cache
    "PRAGMA foreign_keys = ON",
    "PRAGMA journal_size_limit = 67108864",
    "PRAGMA secure_delete = ON",  # what is forgotten must not linger in free pages
)
_CHECKPOINT_PAGES = 200  # decisions wait for a checkpoint, and in a large store it is slow
_QUICK_REWRITE_BYTES = 50 * 2**20  # decisions wait while the file is rewritten
_LONG_LOG_BYTES = 8 * 2**20
_LOOK_SECONDS, _RETRY_SECONDS = 0.25, 2.0  # between a server's looks at the log, and if it was in use
_POSTGRES_DEFAULTS = {"connect_timeout": WAIT_SECONDS, "tcp_user_timeout": 10_000, "keepalives_idle": 5}
# A pooler such as PgBouncer hands a session from client to client, so nothing may outlast a transaction.
_POSTGRES_FIXED = {"client_encoding": "utf8", "prepare_threshold": None}
_POSTGRES_BEGIN = (
    "SET LOCAL lock_timeout = '{seconds}s'; "
    "SET LOCAL idle_in_transaction_session_timeout = '20s'; "  # a frozen instance must not hold the lock for good
    f"SELECT pg_advisory_xact_lock({int.from_bytes(b'shelflif')})"
)
_UNTRANSLATABLE = "22P05"
_POSTGRES_STATISTICS = text(
    "SELECT pg_has_role(relowner, 'USAGE') AS is_own, reltuples > 0 AS saw_rows, EXISTS (SELECT FROM pg_stats "
    "WHERE tablename = relname AND schemaname = nspname) AS exist "
    "FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace WHERE pg_class.oid = to_regclass(:name)"
)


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
        self._closing = threading.Event()
        self._log_minder = threading.Thread(target=self._mind_log, name="shelflife-log", daemon=True)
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
            event.listen(self.engine, "handle_error", _keep_connection)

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
            if not os.access(lock := checkpoints.beside(self.name, "lock"), os.R_OK | os.W_OK):
                raise InputError(f"This user cannot write {lock}. Give it the same owner as the store.")
            if self._checkpointing is None:
                raise InputError(
                    f"Another server is using {self.name}, and SQLite is safe with only one. Stop it, choose "
                    "another --store, or share a PostgreSQL store."
                )
            self.engine.dispose()  # new connections will checkpoint
            self._log_minder.start()

    def close(self) -> None:
        self._closing.set()
        if self._log_minder.is_alive():
            self._log_minder.join()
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
        with self._in_turn() as connection, self._checkpoints_if_alone(connection):
            begin = "BEGIN IMMEDIATE" if self.is_sqlite else _POSTGRES_BEGIN.format(seconds=WAIT_SECONDS)
            connection.exec_driver_sql(begin)
            yield connection
            connection.commit()

    def erase_deleted(self, *tables: Table) -> bool:
        """Remove the database's own copies of rows that were deleted. False if it is too large to rewrite now."""
        if not self.is_sqlite:
            for table in tables:
                with self.reading() as connection:
                    _renew_statistics(connection, table)
                    connection.commit()
            return True
        self._await_empty_log()
        if Path(self.name).stat().st_size > _QUICK_REWRITE_BYTES:
            if not (lock := checkpoints.claim(self.name, WAIT_SECONDS)):
                return False
            lock.close()
        with self._in_turn() as connection:
            connection.exec_driver_sql(
                "VACUUM"
            )  # secure_delete misses what rows left as they moved between pages
        self._await_empty_log()
        return True

    def _await_empty_log(self) -> None:
        with self.writing() as connection:
            checkpoints.set_requests(connection, checkpoints.requests(connection) + 1)
        deadline = time.monotonic() + ERASING_SECONDS
        while time.monotonic() < deadline:
            if lock := checkpoints.claim(
                self.name, 0
            ):  # else the server, which has the right, sees the request
                with closing(lock):
                    self._empty_log()
            with self.reading() as connection:
                if not checkpoints.requests(connection):
                    return
            time.sleep(_LOOK_SECONDS / 2)
        raise Unavailable("Another program, such as an export or a backup, is holding the write-ahead log.")

    def _mind_log(self) -> None:
        """A server checkpoints as it commits, so an idle one would leave all that commands write in the log."""
        pause, log = _LOOK_SECONDS, checkpoints.beside(self.name, "wal")
        while not self._closing.wait(pause):
            pause = _RETRY_SECONDS
            with suppress(Unavailable, OSError):
                with self.reading() as connection:
                    is_due = checkpoints.requests(connection) or log.stat().st_size > _LONG_LOG_BYTES
                if not is_due or self._empty_log():
                    pause = _LOOK_SECONDS

    def _empty_log(self) -> bool:
        with (
            suppress(Unavailable),
            self._in_turn() as connection,
        ):  # in turn, as this process's commits checkpoint
            return checkpoints.empty_log(connection)
        return False

    @contextmanager
    def _in_turn(self) -> Iterator[Connection]:
        if not self._turn.acquire(timeout=WAIT_SECONDS):
            raise Unavailable("The store cannot be used: it is locked by another request.")
        try:
            with self.reading() as connection:
                yield connection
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


def _keep_connection(context: ExceptionContext) -> None:
    """SQLAlchemy drops one that is interrupted, but SQLite's then holds the write lock while any cursor lives."""
    if isinstance(context.original_exception, KeyboardInterrupt):
        context.is_disconnect = False


def _renew_statistics(connection: Connection, table: Table) -> None:
    """PostgreSQL's planner keeps samples of each column, which pg_stats shows."""
    connection.exec_driver_sql(f"SET LOCAL lock_timeout = '{ERASING_SECONDS}s'; ANALYZE {table.name}")
    found = connection.execute(_POSTGRES_STATISTICS, {"name": table.name}).one()
    if found.exist and not found.is_own:  # ANALYZE has only warned
        raise Unavailable(f"Only the owner of {table.name} may renew its statistics.")
    if found.exist and not found.saw_rows:  # ANALYZE has kept the old ones. Restating a type drops them.
        types = (f"ALTER {own.name} TYPE {own.type.compile(connection.dialect)}" for own in table.columns)
        # Decisions queue behind this lock, so it gives up before they would.
        connection.exec_driver_sql(
            f"SET LOCAL lock_timeout = '1s'; ALTER TABLE {table.name} {', '.join(types)}"
        )


def _check_encoding(connection: Connection, name: str) -> None:
    """SQL_ASCII stores whatever bytes it is given, so it holds UTF-8 as well."""
    encoding = connection.exec_driver_sql("SHOW server_encoding").scalar()
    if encoding not in ("UTF8", "SQL_ASCII"):
        raise InputError(
            f"{name} has the encoding {encoding}, which cannot hold all text. "
            "Make a database for the store with: CREATE DATABASE name ENCODING 'UTF8' TEMPLATE template0"
        )
