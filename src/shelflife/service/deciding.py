"""Decide the requests that waited together, and store them in one transaction."""

import math
import time
import uuid
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np
from msgspec import json, structs
from sqlalchemy import Connection

from shelflife._support.plain import plain
from shelflife.data.frames import text_of
from shelflife.data.schema import Records
from shelflife.errors import InputError
from shelflife.evaluation.limits import Threshold
from shelflife.evaluation.moving_threshold import MovingThreshold
from shelflife.learners.fuzzy.fitted import fired_rules
from shelflife.model.random_checks import RandomChecks
from shelflife.model.trained import check_margin
from shelflife.service.errors import Conflict, NotFound, Unstorable
from shelflife.service.flag_share import moving_threshold
from shelflife.service.health import DAY, PAUSE
from shelflife.service.messages import MOST_ROWS, ArrivedLabel, Case, Decision, DecisionRecord, Reason
from shelflife.service.registry import Registry, Served
from shelflife.service.store import log, versions
from shelflife.service.store.database import Database, sharing_time
from shelflife.service.stored_labels import flagged_lack_labels

Outcome = list[Decision] | Exception  # of one request
_SIDE_SECONDS = 600  # between two looks at which side lacks labels


class _Scored(NamedTuple):
    reply: Decision
    row: log.Stored


class Decider:
    """Answers requests. Each is stored whole or not at all, and none can fail another."""

    def __init__(self, registry: Registry, margin: float = 0.0, checks: RandomChecks | None = None) -> None:
        check_margin(margin)
        self.registry, self.margin = registry, margin
        self._asked = self._checks = checks
        self._sided_at = 0.0
        self._moving: MovingThreshold | None = None
        self._decided_at = self._followed_from = 0.0
        self._serve(registry.active())

    def decide(self, requests: Sequence[list[Case]]) -> list[Outcome]:
        for case in (case for request in requests for case in request):
            case.id = _new_id() if case.id is None else str(case.id)
        try:
            while True:
                self._follow()
                scored = self._score_apart(requests)  # before the lock, which other instances wait for
                if (outcomes := self._stored(requests, scored)) is not None:
                    return outcomes
        except Unstorable as error:
            return [error] if len(requests) == 1 else [self.decide([request])[0] for request in requests]

    def decide_all(self, cases: list[Case], sample: Sequence[Any] = ()) -> list[Decision]:
        """Any number, with ids, stored in turns short enough for a running server.

        `sample` holds tables with an even sample of the whole file that they are from.
        """
        replies: list[Decision] = []
        while left := cases[len(replies) :]:
            self._follow(sample)
            (scored,) = self._score_apart([left])
            for turn in (slice(start, start + MOST_ROWS) for start in range(0, len(left), MOST_ROWS)):
                with sharing_time():
                    outcomes = self._stored(
                        [left[turn]],
                        [scored if isinstance(scored, Exception) else scored[turn]],
                        from_file=True,
                    )
                if outcomes is None:
                    break
                if isinstance(outcomes[0], Exception):
                    raise outcomes[0]
                replies += outcomes[0]
        return replies

    def _serve(self, served: Served) -> None:
        self.served, self._followed_from = served, 0.0

    def _follow(self, sample: Sequence[Any] = ()) -> None:
        """Take up the stored scores: for a new version, and when a run of decisions has ended."""
        now = time.time()
        if now - self._followed_from > DAY or now - self._decided_at > PAUSE:
            self._moving = moving_threshold(self.registry.database, self.served, sample)
            self._followed_from = now
        self._decided_at = now
        if self._asked and self._asked.of_flagged is None and now - self._sided_at > _SIDE_SECONDS:
            with self.registry.database.reading() as connection:
                self._checks = replace(self._asked, of_flagged=flagged_lack_labels(connection, self.served))
            self._sided_at = now

    def _stored(
        self,
        requests: Sequence[list[Case]],
        scored: list[list[_Scored] | Exception],
        *,
        from_file: bool = False,
    ) -> list[Outcome] | None:
        """None if another version has become active, which must score them again."""
        with self.registry.database.writing() as connection:
            head = versions.head(connection)
            if head.version == self.served.version:
                outcomes, added = _store(connection, requests, scored, head, from_file=from_file)
        if head.version != self.served.version:
            self._serve(self.registry.get(head.version))
            return None
        if self._moving and added:
            name = list(self.served.classes)[self._moving.limit.code]
            scores = np.array([own.reply.probabilities[name] for own in added])
            self._moving.add(scores, np.array([own.row.label == name for own in added]))
        return outcomes

    def _score_apart(self, requests: Sequence[list[Case]]) -> list[list[_Scored] | Exception]:
        """Score all at once. If that fails, halve the batch until the requests at fault stand alone."""
        try:
            scored = iter(self._score([case for request in requests for case in request]))
        except Exception as error:
            if len(requests) == 1:
                return [self._blamed(requests[0], error)]
            middle = len(requests) // 2
            return self._score_apart(requests[:middle]) + self._score_apart(requests[middle:])
        return [[next(scored) for _ in request] for request in requests]

    def _blamed(self, request: list[Case], error: Exception) -> Exception:
        for position, case in enumerate(request if len(request) > 1 else ()):
            try:
                self.served.check(case.features)
                self.served.model.inputs(Records([case.features]))
            except InputError as fault:
                return InputError(f"Row {position + 1} of the batch: {fault}")
        return error

    def _score(self, cases: list[Case]) -> list[_Scored]:
        served, now = self.served, time.time()
        model, rows = served.model, [case.features for case in cases]
        for row in rows:
            served.check(row)
        inputs = model.inputs(Records(rows))
        decisions = model.decide(inputs, None, self.margin, [str(case.id) for case in cases], self._moving)
        amounts = decisions.amounts
        explained = fired_rules(model.rules, inputs.features.values) if model.rules and cases else None
        names, scored = list(served.classes), []
        draws = self._checks and self._checks.draw(decisions.codes, served.recipe)
        results = zip(cases, decisions.codes.tolist(), decisions.probabilities.tolist(), strict=True)
        for at, (case, code, shares) in enumerate(results):
            probabilities = dict(zip(names, shares, strict=True))
            unseen = [name for name, rows in inputs.features.unseen.items() if rows[at]] or None
            reasons = None if explained is None else [Reason(**plain(reason)) for reason in explained[at]]
            name, label = str(case.id), names[code]
            moment = now + at * 1e-6  # where the clock stands in for time, a batch must keep its order
            amount = None if amounts is None else float(amounts[at])
            threshold = None
            if decisions.threshold:
                threshold = _met(decisions.threshold, shares[served.recipe.limits[0].code], self.margin)
            texts = _text(probabilities), _optional(unseen), _optional(reasons), _text(case.features)
            chance, check = (float(draws[0][at]), bool(draws[1][at])) if draws else (None, None)
            reply = Decision(
                name, served.classes[label], probabilities, served.version, unseen, reasons, bool(check)
            )
            scored.append(
                _Scored(
                    reply,
                    log.Stored(
                        name,
                        moment,
                        served.version,
                        label,
                        self.margin,
                        amount,
                        threshold,
                        *texts,
                        chance,
                        check,
                    ),
                )
            )
        return scored


def look_up(database: Database, decision_id: str) -> DecisionRecord:
    with database.reading() as connection:
        row = None if "\0" in decision_id else log.find(connection, [decision_id]).get(decision_id)
        if row is None:
            raise NotFound(f"No decision has the id {decision_id!r:.80}.")
        classes = _classes(connection, row.version)
        labels = [
            ArrivedLabel(classes[label.label], datetime.fromtimestamp(label.arrived_at, UTC))
            for label in log.labels_of(connection, decision_id)
        ]
    return DecisionRecord(
        **structs.asdict(_reply(row, classes)),
        decided_at=datetime.fromtimestamp(row.decided_at, UTC),
        margin=row.margin,
        threshold=row.threshold,
        check_chance=row.check_chance,
        features=json.decode(row.features),
        labels=labels,
    )


def _met(threshold: Threshold, score: float, margin: float) -> float:
    """The threshold to store. It equals the row's score just if a lot decided, which is how a record tells."""
    is_tied = abs(score - threshold.value) <= threshold.tolerance
    if is_tied and threshold.parts_a_tie and not margin:
        return score
    return math.nextafter(score, -1 if threshold.tie_share or margin else 2) if is_tied else threshold.value


def _store(
    connection: Connection,
    requests: Sequence[list[Case]],
    scored: list[list[_Scored] | Exception],
    head: versions.Head,
    *,
    from_file: bool,
) -> tuple[list[Outcome], list[_Scored]]:
    """Each request's outcome, and the decisions that are new."""
    known = log.find(connection, [str(case.id) for request in requests for case in request])
    classes: dict[int, dict[str, Any]] = {}
    added: list[_Scored] = []

    def answer(request: list[Case], results: list[_Scored] | Exception) -> Outcome:
        replies: list[Decision] = []
        new: dict[str, _Scored] = {}
        for at, case in enumerate(request):
            name = str(case.id)
            if earlier := new[name].row if name in new else known.get(name):
                then, now = json.decode(earlier.features), case.features
                # Of a file, each version stores just the columns that it uses.
                if from_file and earlier.version != head.version and (both := then.keys() & now.keys()):
                    then, now = ({column: row[column] for column in both} for row in (then, now))
                if _present(then) != _present(now):
                    return Conflict(f"The id {name!r} was used for other features. Give each row its own id.")
                if earlier.version not in classes:
                    classes[earlier.version] = _classes(connection, earlier.version)
                replies.append(_reply(earlier, classes[earlier.version]))
            elif isinstance(results, Exception):
                return results
            else:
                replies.append(results[at].reply)
                new[name] = results[at]
        known.update((name, own.row) for name, own in new.items())
        added.extend(new.values())
        return replies

    outcomes = list(map(answer, requests, scored, strict=True))
    log.add_decisions(connection, [own.row for own in added], head.decisions)
    return outcomes, added


def _reply(row: log.Stored, classes: dict[str, Any]) -> Decision:
    unseen = json.decode(row.unseen or "null")
    reasons = json.decode(row.reasons, type=list[Reason]) if row.reasons else None
    return Decision(
        row.id,
        classes[row.label],
        json.decode(row.probabilities),
        row.version,
        unseen,
        reasons,
        bool(row.checked),
    )


def _classes(connection: Connection, version: int) -> dict[str, Any]:
    return {text_of(label): label for label in versions.classes_of(connection, version)}


def _present(features: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in features.items() if value is not None}


def _new_id() -> str:
    """It starts with the time, so that the index of ids grows at its end."""
    return f"{time.time_ns() // 10**6:012x}{uuid.uuid4().hex[-20:]}"


def _text(value: Any) -> str:
    return json.encode(value).decode()


def _optional(value: Any) -> str | None:
    return None if value is None else _text(value)
