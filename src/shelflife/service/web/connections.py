"""Drop clients that stall. Uvicorn waits for ever for the rest of a request, and each one holds a file.

It has no setting for this, and ASGI middleware sees neither a request whose headers are incomplete nor an unread reply.
So its protocol is extended, and pyproject.toml bounds its version.
"""

import asyncio
import math
import time
from contextlib import suppress

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

PATIENCE_SECONDS = 20.0  # for a whole request to come, or a reply to be taken
_LOOKS = 4  # within that time
_MOST_FILES = 65_536


class ImpatientProtocol(HttpToolsProtocol):
    _deadline = _unread_deadline = math.inf

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._start_clock()
        self._look()

    def connection_lost(self, exc: Exception | None) -> None:
        self._next_look.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._start_clock()
        super().data_received(data)

    def on_message_begin(self) -> None:
        self._start_clock()  # it may follow another request in the same packet
        super().on_message_begin()

    def on_message_complete(self) -> None:
        self._deadline = math.inf
        super().on_message_complete()

    def _start_clock(self) -> None:
        self._deadline = min(self._deadline, time.monotonic() + PATIENCE_SECONDS)

    def _look(self) -> None:
        now, is_unread = time.monotonic(), self.transport.get_write_buffer_size() > 0
        self._unread_deadline = min(self._unread_deadline, now + PATIENCE_SECONDS) if is_unread else math.inf
        self._next_look = self.loop.call_later(PATIENCE_SECONDS / _LOOKS, self._look)
        if now > self._unread_deadline:
            self.transport.abort()
        elif now > self._deadline:
            self.transport.close()


def allow_many_connections() -> None:
    """The usual soft limit of 1,024 open files lets a few stalled clients shut out all others, and the store too."""
    with suppress(ImportError, ValueError, OSError):
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = _MOST_FILES if hard == resource.RLIM_INFINITY else min(hard, _MOST_FILES)
        if 0 <= soft < wanted:
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
