"""Where a store is: a path or a PostgreSQL URL. A URL may hold a password, so no message repeats it."""

from pathlib import Path

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from shelflife.errors import InputError

_SCHEMES = ("postgresql://", "postgres://", "postgresql+psycopg://")
_WAY_OUT = (
    "The store must be a file's path or postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with any @ in the "
    "user or the password written as %40."
)


def store_url(store: str) -> URL:
    if not store.startswith(_SCHEMES):
        if not store or ":/" in store[2:] or "password=" in store or (":" in store[2:] and "@" in store):
            raise InputError(_WAY_OUT)
        return URL.create("sqlite", database=str(Path(store).absolute()))
    try:
        url = make_url(store)
    except ArgumentError, ValueError:
        raise InputError(_WAY_OUT) from None
    # Part of a password would be taken for the host, and be quoted by the first error.
    if store.count("@") > 1 or "@" in (url.database or "") or "password=" in (url.username or ""):
        raise InputError(_WAY_OUT)
    return url.set(drivername="postgresql+psycopg")


def shown(url: URL) -> str:
    if url.drivername == "sqlite":
        return str(url.database)
    return str(URL.create("postgresql", url.username, host=url.host, port=url.port, database=url.database))
