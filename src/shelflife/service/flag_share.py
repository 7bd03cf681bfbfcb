"""Keep to `flag_at_most` while the scores drift. The share flagged needs no label."""

from contextlib import suppress
from typing import Self

import numpy as np
from msgspec import json
from sqlalchemy import Connection

from shelflife._support.arrays import Floats, Mask
from shelflife.data.schema import Records
from shelflife.errors import InputError
from shelflife.evaluation.limits import Limit
from shelflife.service.registry import Served
from shelflife.service.store import log

_FLAGS_IN_A_WINDOW, _WINDOW_LIMITS = 50, (500, 10_000)
_AIM, _LEAST_AIM = 0.95, 0.25  # of the limit
_ENOUGH, _STEP = 0.4, 0.02  # of a window: to go by, and between two looks at it


class FlagShare:
    """The newest rows' scores, and which of them were flagged."""

    def __init__(self, limit: Limit) -> None:
        self.limit, self._size = limit, int(np.clip(_FLAGS_IN_A_WINDOW / limit.share, *_WINDOW_LIMITS))
        self._scores: Floats = np.empty(0)
        self._flags: Mask = np.empty(0, dtype=bool)
        self._threshold: float | None = None
        self._added = self._size

    @classmethod
    def of(cls, connection: Connection, served: Served) -> Self | None:
        """None unless such a limit sets the model's threshold. It starts from the stored rows, scored anew."""
        model, limit = served.model, served.recipe.limit
        if limit is None or limit.is_catch or limit.share in (0, 1):
            return None
        follower = cls(limit)
        rows = log.latest_decisions(connection, follower._size)[::-1]
        with suppress(InputError):  # they may have been for another model's columns
            scores = model.probabilities(model.inputs(Records([json.decode(row.features) for row in rows])))
            follower.add(
                scores, np.array([served.codes.get(row.label) == limit.code for row in rows], dtype=bool)
            )
        return follower

    def threshold(self, probabilities: Floats) -> float | None:
        """For these new rows, or None while there are too few to go by."""
        if self._added + len(probabilities) < _STEP * self._size:
            return self._threshold
        scores = np.append(self._scores, probabilities[:, self.limit.code])[
            -max(self._size, len(probabilities)) :
        ]
        if len(scores) >= _ENOUGH * self._size:
            # A window lags behind scores that rise, so what was flagged too much is taken off the aim.
            usual = _AIM * self.limit.share
            excess = max(self._flags.sum() - usual * len(self._flags), 0) / self._size
            aim = max(usual - excess, _LEAST_AIM * self.limit.share)
            self._threshold = self.limit.threshold(scores, np.ones(len(scores)), aim)
        self._added = 0
        return self._threshold

    def add(self, probabilities: Floats, flags: Mask) -> None:
        self._scores = np.append(self._scores, probabilities[:, self.limit.code])[-self._size :]
        self._flags = np.append(self._flags, flags)[-self._size :]
        self._added += len(flags)
