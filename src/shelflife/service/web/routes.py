"""The routes: each turns a request into a call, and the result into a reply."""

import time
from collections.abc import Sequence
from functools import cache
from typing import Any

import msgspec
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from shelflife.errors import InputError
from shelflife.model.explanation import count_of
from shelflife.service import admission
from shelflife.service.alerts import gather_status
from shelflife.service.deciding import Decider, look_up
from shelflife.service.errors import TooLarge, Unavailable
from shelflife.service.labelling import record_labels
from shelflife.service.messages import (
    MOST_BYTES,
    MOST_ROWS,
    Case,
    Decision,
    DecisionRecord,
    Label,
    LabelReceipt,
    Promotion,
    Retraining,
    Rollback,
)
from shelflife.service.reasons import explained
from shelflife.service.retraining.supervisor import Supervisor
from shelflife.service.status import Outage, Status
from shelflife.service.store import runs, versions
from shelflife.service.stored_rows import moment_at
from shelflife.service.web.batching import Batcher
from shelflife.service.web.metrics import Metrics
from shelflife.service.web.openapi import Operation, describe
from shelflife.service.web.page import PAGE_HEADERS, outage_page, status_page

_CASES, _LABELS = Case | list[Case], Label | list[Label]
_decoder = cache(msgspec.json.Decoder)


def json_reply(content: Any, status: int = 200, headers: Any = None) -> Response:
    return Response(msgspec.json.encode(content), status, headers, "application/json")


class Routes:
    """Handlers that are not `async` use the store, and Starlette runs them on other threads."""

    def __init__(self, decider: Decider, supervisor: Supervisor, needs_token: bool) -> None:
        self.registry, self.database = decider.registry, decider.registry.database
        self.supervisor, self.needs_token = supervisor, needs_token
        self.batcher, self.metrics = Batcher(decider), Metrics(self.status)
        self.operations = [
            Operation("POST", "/v1/decisions", self.decide, Decision | list[Decision], _CASES, (409, 503)),
            Operation(
                "GET", "/v1/decisions/{id:path}", self.get_decision, DecisionRecord, None, (404, 422, 503)
            ),
            Operation("POST", "/v1/labels", self.label, LabelReceipt, _LABELS, (404, 503)),
            Operation("GET", "/v1/status", self.get_status, Status, None, (503,)),
            Operation("POST", "/v1/retrainings", self.retrain, Retraining, None, (409, 503), 202),
            Operation("GET", "/v1/retrainings/{id:int}", self.get_retraining, Retraining, None, (404, 503)),
            Operation("POST", "/v1/promotion", self.promote, Promotion, Promotion, (409, 503)),
            Operation("POST", "/v1/rollback", self.roll_back, Rollback, Rollback, (404, 409, 503)),
            Operation("GET", "/", self.get_page, "text/html", None, (503,)),
            Operation("GET", "/healthz", self.get_health, "application/json", None, (503,)),
            Operation("GET", "/metrics", self.get_metrics, "text/plain"),
            Operation("GET", "/openapi.json", self.get_description, "application/json", None, (503,)),
        ]

    def status(self) -> Status:
        return gather_status(self.registry, self.batcher.outages.latest)

    async def decide(self, request: Request) -> Response:
        """Decide a row or a batch. The decisions are stored before they are answered."""
        top, body = _reasons_asked(request), await _read(request, _CASES)
        if top:
            (await run_in_threadpool(self.registry.active)).model.check_explainable()
        decisions = await self.batcher.decide(body if isinstance(body, list) else [body])
        if top:
            await run_in_threadpool(self._explain, decisions, top)
        for decision in decisions:
            if decision.unseen:
                self.metrics.unseen.update(decision.unseen)
        return json_reply(decisions if isinstance(body, list) else decisions[0])

    def get_decision(self, request: Request) -> Response:
        """A stored decision, with its features and labels."""
        record = look_up(self.database, request.path_params["id"])
        if top := _reasons_asked(request):
            self._explain([record], top)
        return json_reply(record)

    def _explain(self, decisions: Sequence[Decision], top: int) -> None:
        for decision, reasons in zip(
            decisions, explained(self.registry, [own.id for own in decisions], top), strict=True
        ):
            decision.reasons = reasons

    async def label(self, request: Request) -> Response:
        """Give or correct the true class of one decision, or of a batch."""
        body = await _read(request, _LABELS)
        labels = body if isinstance(body, list) else [body]
        return json_reply(await run_in_threadpool(record_labels, self.registry, labels))

    def get_status(self, request: Request) -> Response:
        """What the status page shows."""
        return json_reply(self.status())

    def retrain(self, request: Request) -> Response:
        """Start a retraining."""
        run = self.supervisor.retrain("request")
        return json_reply(run, 202, {"Location": f"/v1/retrainings/{run.id}"})

    def get_retraining(self, request: Request) -> Response:
        """How a retraining stands."""
        with self.database.reading() as connection:
            return json_reply(runs.described(runs.run_row(connection, request.path_params["id"])))

    async def promote(self, request: Request) -> Response:
        """Make the version in shadow active."""
        wanted = await _read(request, Promotion)
        return json_reply(Promotion(await run_in_threadpool(admission.promote, self.database, wanted.model)))

    async def roll_back(self, request: Request) -> Response:
        """Make an earlier version active, and pause automatic retraining."""
        wanted = await _read(request, Rollback)
        return json_reply(Rollback(await run_in_threadpool(versions.roll_back, self.database, wanted.model)))

    def get_page(self, request: Request) -> Response:
        """The status page."""
        try:
            return HTMLResponse(status_page(self.status()), headers=PAGE_HEADERS)
        except Unavailable as error:
            outage = self.batcher.outages.latest
            if outage is None or outage.until:
                outage = Outage(moment_at(self.supervisor.failing_since or time.time()), str(error))
            return HTMLResponse(outage_page(outage), 503, PAGE_HEADERS | {"Retry-After": "1"})

    async def get_health(self, request: Request) -> Response:
        """Whether decisions can be made and stored. Needs no token."""
        if self.batcher.outages.failed_lately or self.supervisor.failing_since:
            raise Unavailable("The store cannot be used.")
        return json_reply({"status": "ok"})

    def get_metrics(self, request: Request) -> Response:
        """Metrics for Prometheus."""
        return Response(self.metrics.text(), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    def get_description(self, request: Request) -> Response:
        """This description."""
        return json_reply(describe(self.operations, self.registry.active(), self.needs_token))


def _reasons_asked(request: Request) -> int:
    asked = request.query_params.get("reasons") if request.scope["query_string"] else None
    return 0 if asked is None else count_of(asked)


async def _read(request: Request, kind: Any) -> Any:
    body, more = bytearray(), True
    while more:
        message = await request.receive()
        if message["type"] == "http.disconnect":
            raise HTTPException(400, "The body was cut short.")
        body += message.get("body", b"")
        more = message.get("more_body", False)
        if len(body) > MOST_BYTES:
            raise TooLarge(f"The body is over the limit of {MOST_BYTES // 2**20} MB. Send smaller batches.")
    try:
        content = _decoder(kind).decode(body)
    except msgspec.ValidationError as error:
        hint = 'The columns of a row go inside "features". ' if "unknown field" in str(error) else ""
        raise InputError(f"{error!s:.300}. {hint}See /openapi.json.") from None
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise HTTPException(400, f"The body is not valid JSON in UTF-8: {error!s:.200}.") from None
    if isinstance(content, list) and len(content) > MOST_ROWS:
        raise TooLarge(f"The batch has {len(content):,} rows, and the limit is {MOST_ROWS:,}. Split it.")
    return content
