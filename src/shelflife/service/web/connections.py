"""Drop clients that stall. Uvicorn waits for ever for the rest of a request, and each one holds a file.

It has no setting for this, and ASGI middleware sees neither a request whose headers are incomplete nor an unread reply.
Nor does it read the body of a request that offers another protocol, as Java's client and `curl --http2` do.
So its protocol is extended, and pyproject.toml bounds its version.
"""

import asyncio
import math
import time
from contextlib import suppress

import httptools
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

    def data_received(self, data: bytes | memoryview) -> None:
        self._start_clock()
        self._unset_keepalive_if_required()
        while data:
            try:
                self.parser.feed_data(data)
                return
            except httptools.HttpParserUpgrade as offer:
                if not self._offers_upgrade():
                    return
                # httptools has skipped the body, so a new parser reads the request again, without the offer.
                data = self._head_without_offer() + data[offer.args[0] :]
                self.parser = httptools.HttpRequestParser(self)
                self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # as Uvicorn's own
            except httptools.HttpParserError:
                self.logger.warning(message := "Invalid HTTP request received.")
                self.send_400_response(message)
                return

    def on_message_begin(self) -> None:
        self._start_clock()  # it may follow another request in the same packet
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        if not self._offers_upgrade():
            super().on_headers_complete()

    def on_message_complete(self) -> None:
        if not self._offers_upgrade():
            self._deadline = math.inf
            super().on_message_complete()

    def _offers_upgrade(self) -> bool:
        return self.parser.should_upgrade() and self.parser.get_method() != b"CONNECT"

    def _head_without_offer(self) -> bytes:
        first = b"%s %s HTTP/%s" % (
            self.parser.get_method(),
            self.url,
            self.parser.get_http_version().encode(),
        )
        headers = (b"%s: %s" % header for header in self.headers if header[0] != b"upgrade")
        return b"\r\n".join([first, *headers, b"", b""])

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
