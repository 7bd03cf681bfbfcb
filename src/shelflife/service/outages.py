"""What a server knows of the times when it could not store decisions."""

import time

from msgspec import structs

from shelflife.service.errors import Unavailable
from shelflife.service.status import Outage
from shelflife.service.store.database import Database
from shelflife.service.stored_rows import moment_at

_TOLD_SECONDS = 900  # after its end
_UNWELL_SECONDS = 5


class Outages:
    """An outage lasts until a decision is stored again. Only that shows that the store has room."""

    def __init__(self) -> None:
        self._last: Outage | None = None
        self._failed_at = 0.0

    @property
    def latest(self) -> Outage | None:
        last = self._last
        return None if last and last.until and time.time() - last.until.timestamp() > _TOLD_SECONDS else last

    @property
    def failed_lately(self) -> bool:
        """Not for longer, or a load balancer would never send the decision that ends the outage."""
        return bool(self._last and not self._last.until and time.time() - self._failed_at < _UNWELL_SECONDS)

    def failed(self, cause: str, requests: int) -> None:
        self._failed_at, last = time.time(), self._last
        if last is None or last.until:
            last = Outage(moment_at(self._failed_at), cause)
        self._last = structs.replace(last, cause=cause, requests=last.requests + requests)

    def stored(self) -> None:
        if self._last and not self._last.until:
            self._last = structs.replace(self._last, until=moment_at(time.time()))


def outage_now(database: Database) -> Outage | None:
    """For a command, which sees no server's refusals: whether the store is locked, or may only be read."""
    try:
        with database.writing() as connection:
            if (
                not database.is_sqlite
                and connection.exec_driver_sql("SHOW transaction_read_only").scalar() == "on"
            ):
                raise Unavailable("The database is read-only.")
    except Unavailable as error:
        return Outage(moment_at(time.time()), str(error))
    return None
