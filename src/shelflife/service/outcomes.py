"""The newest labelled decisions, with what was forecast for them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from msgspec import json
from sqlalchemy import Connection

from shelflife._support.arrays import Floats, Ints
from shelflife.data.column import Column
from shelflife.evaluation.amounts import filled
from shelflife.evaluation.coverage import is_sorted
from shelflife.evaluation.predictions import Predictions
from shelflife.model.trained import Decisions
from shelflife.service.registry import Served
from shelflife.service.store import log, versions
from shelflife.service.stored_labels import StoredLabels, newest_labels, probabilities_of
from shelflife.service.stored_rows import typed, usable_amounts

_WINDOW_LIMITS = (500, 10_000)
_ENOUGH_SINCE = 100  # labelled decisions since a full retraining, for those before it to stop counting


def window_rows(served: Served) -> int:
    """How many labelled decisions the cost is taken over: the forecast's horizon, within limits."""
    forecast, data = served.model.forecast, served.model.data
    return int(
        np.clip(data.in_rows(forecast.horizon).length if forecast else data.rows / 10, *_WINDOW_LIMITS)
    )


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Oldest first, and priced at the active model's costs. The `times` of the predictions are decision numbers."""

    predictions: Predictions
    versions: Ints
    decided_at: Floats
    labelled_at: Floats  # NaN where the label is only silence
    forecasts: Floats  # low, loss and high, of the version that decided; NaN if it had none

    @classmethod
    def latest(cls, connection: Connection, served: Served, most: int) -> Self:
        return cls.with_coverage(connection, served, most)[0]

    @classmethod
    def with_coverage(
        cls, connection: Connection, served: Served, most: int
    ) -> tuple[Self, StoredLabels | None]:
        """Also what the decisions with no label show, if there are any among these."""
        codes, has_silence = served.codes, served.recipe.settings.silence is not None
        found = log.latest_outcomes(connection, most)
        rows, labels = [row for row in found if row.label in codes and row.actual in codes], None
        last, newest = found[-1].seq if found else 0, probabilities_of(rows[-20:], served)[:, 0]
        # Labels with no gap between them may still be those of the top of a sorted file.
        if has_silence or (found and (last - found[0].seq >= len(found) or is_sorted(newest))):
            every, labels = newest_labels(connection, served, last)
        if labels is None or (labels.is_even and not has_silence and last <= labels.seqs.max(initial=0)):
            actual = np.array([codes[row.actual] for row in rows], np.int64)
            return cls._of(connection, served, rows, actual), labels
        used = np.flatnonzero(labels.weights)[-most:]
        rows = [every[at] for at in used]
        return cls._of(connection, served, rows, labels.decided.labels[used], labels.weights[used]), labels

    @classmethod
    def _of(
        cls,
        connection: Connection,
        served: Served,
        rows: list[Any],
        actual: Ints,
        weights: Floats | None = None,
    ) -> Self:
        codes, recipe = served.codes, served.model.recipe
        table = np.array([(row.seq, row.version, codes[row.label]) for row in rows], np.int64)
        seqs, made_by, decided = table.reshape(-1, 3).T
        amounts = None
        if (
            recipe.typical_amount is not None
        ):  # one that came with the label outranks the one that was assumed
            cells = [json.decode(row.privileged or "{}").get(recipe.roles.amount, row.amount) for row in rows]
            amounts = filled(usable_amounts(typed(Column("", "number"), cells)), recipe.typical_amount)
        distinct, places = np.unique(made_by, return_inverse=True)
        known = versions.forecasts(connection, distinct.tolist())
        if forecast := served.model.forecast:
            known[served.version] = [forecast.low, forecast.loss, forecast.high]
        return cls(
            served.model.predictions(
                Decisions(decided, probabilities_of(rows, served), amounts), actual, seqs, weights
            ),
            made_by,
            np.array([row.decided_at for row in rows]),
            np.array([row.arrived_at for row in rows], dtype=float),
            np.array([known.get(version, [np.nan] * 3) for version in distinct.tolist()]).reshape(-1, 3)[
                places
            ],
        )

    def __len__(self) -> int:
        return len(self.versions)

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(*(own[rows] for own in vars(self).values()))

    def in_force(self, connection: Connection) -> Self:
        """Those that speak for the model in service.

        Labels come late and updates often, so the versions that it was updated from count too. Whatever was decided
        before a person last changed the model does not.
        """
        starts = (
            versions.last_activation(connection, *versions.BY_HAND),
            versions.last_activation(connection, *versions.BY_HAND, "retraining"),
        )
        by_hand, retrained = (self[self.predictions.times > start.after_decision] for start in starts)
        return retrained if len(retrained) >= _ENOUGH_SINCE else by_hand

    @property
    def band(self) -> tuple[float, float, float] | None:
        """What was forecast for these decisions: low, loss and high."""
        known = self.forecasts[~np.isnan(self.forecasts[:, 0])]
        return tuple(known.mean(axis=0).tolist()) if len(known) else None
