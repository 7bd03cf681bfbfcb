"""The ASGI application: access, routing, and one form for every refusal."""

import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.routing import Route, Router
from starlette.types import Message, Receive, Scope, Send

from shelflife.errors import InputError
from shelflife.service.deciding import Decider
from shelflife.service.errors import Conflict, NotFound, TooLarge, Unavailable
from shelflife.service.messages import Problem
from shelflife.service.retraining.supervisor import Supervisor
from shelflife.service.web.access import Gate
from shelflife.service.web.routes import Routes, json_reply

logger = logging.getLogger("shelflife")
_STATUSES: dict[type, int] = {NotFound: 404, Conflict: 409, TooLarge: 413, Unavailable: 503}
_GUARDS = [
    (b"cache-control", b"no-store"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
]


class App:
    def __init__(self, decider: Decider, supervisor: Supervisor, token: str | None = None) -> None:
        self.routes, self._gate = Routes(decider, supervisor, bool(token)), Gate(token)
        operations = self.routes.operations
        self._paths = {item.handler: item.plain_path for item in operations}
        self._router = Router(
            [Route(item.path, item.handler, methods=[item.method]) for item in operations],
            redirect_slashes=False,
            lifespan=self._lifespan,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["app"] = self  # tells the router to raise its 404 and 405
        if scope["type"] != "http":
            await self._router(scope, receive, send)
            return
        start = time.perf_counter()

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                if scope["method"] != "POST":  # no other site can embed the reply to a POST
                    message["headers"] = message["headers"] + _GUARDS
                route = self._paths.get(scope.get("endpoint"), "none")  # type: ignore[arg-type]
                self.routes.metrics.seconds(route, message["status"]).observe(time.perf_counter() - start)
            await send(message)

        try:
            self._gate.check(scope["method"], scope["path"], dict(scope["headers"]))
            await self._router(scope, receive, send_guarded)
        except Exception as error:
            await _refusal(error)(scope, receive, send_guarded)

    @asynccontextmanager
    async def _lifespan(self, _app: Any) -> AsyncIterator[None]:
        self.routes.batcher.start()
        self.routes.supervisor.start()
        try:
            yield
        finally:
            self.routes.supervisor.stop()
            self.routes.batcher.stop()
            self.routes.database.close()


def _refusal(error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return json_reply(Problem(error.detail), error.status_code, error.headers)
    if isinstance(error, Unavailable):
        return json_reply(Problem(f"{error} Send the same request again."), 503, {"Retry-After": "1"})
    if isinstance(error, InputError):
        return json_reply(Problem(str(error)), _STATUSES.get(type(error), 422))
    logger.error("A request failed.", exc_info=error)
    return json_reply(Problem("The service failed on this request. Its log has the cause."), 500)
