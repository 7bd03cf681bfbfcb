"""Take in new labels. One rule says, for Python, the command and the service, when that takes a full fit."""

from dataclasses import replace

import numpy as np

from shelflife._support.arrays import Ints, Mask
from shelflife._support.progress import Progress
from shelflife.backtest.choice import choose
from shelflife.backtest.engine import Backtest
from shelflife.backtest.forward import ForwardTests
from shelflife.backtest.recent_change import Plan, start_of_trouble
from shelflife.backtest.record import ForwardRecord
from shelflife.data.timeline import moment_text
from shelflife.errors import InputError, argument, listing
from shelflife.history.findings import Finding
from shelflife.history.sort_order import is_sorted_by_label
from shelflife.model.trained import TrainedModel
from shelflife.model.training import built, inputs_at, threshold_of, train
from shelflife.questions.forecast import forecast_from
from shelflife.study.dormant import with_dormant_columns
from shelflife.study.partial_labels import NewRows, accounted_for
from shelflife.study.recipe import Recipe
from shelflife.study.row_order import shuffled
from shelflife.study.rows import LabelledRows
from shelflife.study.study import Study
from shelflife.study.summary import DataSummary

_WHOLE = 0.8  # of the rows that a model has learnt from: a table with fewer is not its history
_FEW = 0.02
_MOST_UPDATES, _MOST_GROWTH = 50, 0.5  # between two full fits, which alone measure the shelf life anew


def updated_on_history(
    model: TrainedModel,
    recipe: Recipe,
    rows: LabelledRows,
    n_jobs: int | None,
    progress: Progress | None = None,
) -> tuple[TrainedModel, LabelledRows]:
    """The rows that are later than the model's last are new. Also gives the rows that it could use."""
    data, timeline = model.data, rows.timeline
    if (timeline.unit, timeline.dated) != (data.span.unit, recipe.dated):
        ways = {"rows": "the order of the rows", "units": "numbers", "seconds": "dates"}
        raise InputError(
            f"The model's time was {ways[data.span.unit]}, and this table's is {ways[timeline.unit]}. "
            f"Give {argument('time')} as in training."
        )
    if timeline.unit == "rows" and not _sorted_rows(data) and is_sorted_by_label(rows.labels):
        raise InputError(
            "The model's time is the order of the rows, and these are sorted by the label. "
            "Give them in the order in which they came, or train a new model."
        )
    old = timeline.after(data.end)
    is_cut_short = len(timeline) < data.rows * (1 if old == len(timeline) else _WHOLE)
    if old < data.rows / 2 or is_cut_short:
        raise InputError(
            f"The model has learnt from {data.rows:,} rows up to {moment_text(data.end)}, and this table has "
            f"{f'only {old:,}' if old else 'none'} of them, and {len(timeline) - old:,} later ones. "
            "Give the history so far, old rows included. To learn from this table alone, train a new model."
        )
    if absent := rows.absent_classes():
        raise InputError(f"No row has the class {listing(absent)}. Give the whole history.")
    is_new = np.zeros(len(rows.features), dtype=bool)
    is_new[timeline.rows[old:]] = True
    rows = _as_decided_by(model, recipe, rows)
    # The rows that share the model's last moment may have grown by a few.
    is_same = not is_new[rows.timeline.rows].any() and 0 <= len(rows.labels) - data.rows < _FEW * data.rows
    if is_same and any(own.kind in ("one_sided_stretch", "immature_labels") for own in rows.findings):
        return replace(
            model, data=data.without("one_sided_stretch", "immature_labels").with_remarks(rows.findings)
        ), rows
    return updated(model, recipe, rows, is_new, n_jobs, progress), rows


def _as_decided_by(model: TrainedModel, recipe: Recipe, rows: LabelledRows) -> LabelledRows:
    """Account for the rows with no label. The model shows how the new ones were decided."""
    if rows.everyone is None or not np.array_equal(recipe.classes, model.recipe.classes):
        return rows
    learnt = np.isin(rows.everyone.rows, rows.timeline.rows[: rows.timeline.after(model.data.end)])
    new = rows.everyone.take(slice(np.flatnonzero(learnt).max(initial=-1) + 1, None))
    decisions, watched = model.decide(inputs_at(model, rows, new)), recipe.costs.watched
    share = (model.forecast and model.forecast.flagged.value) or 0.0
    newest = NewRows(decisions.codes, decisions.probabilities[:, watched].sum(axis=1), share)
    return accounted_for(recipe, rows, newest, has_sound_past=not model.data.one_sided)


def refitted(model: TrainedModel, recipe: Recipe, rows: LabelledRows, n_jobs: int | None) -> TrainedModel:
    return train(_study(model, recipe, rows), n_jobs)


def updated(
    model: TrainedModel,
    recipe: Recipe,
    rows: LabelledRows,
    is_new: Mask,
    n_jobs: int | None,
    progress: Progress | None = None,
) -> TrainedModel:
    """`is_new` says of each row, in the order given, whether the model has yet to see it.

    The blend's predictions for those are true forward tests. They extend the record, from which the policy and the
    forecast are made as in a full fit. Then the blend is fitted once.
    """
    study = _study(model, recipe, rows)
    is_new = is_new[study.timeline.rows]
    if not (model.record and model.forecast and _can_go_on(model, model.record, study, is_new)):
        return train(study, n_jobs, progress)
    backtest = Backtest(study, n_jobs, progress)
    old, added = np.flatnonzero(~is_new), np.flatnonzero(is_new)
    record = model.record.shifted(float(study.weights[old].sum()) - model.record.known.rows)
    forward = ForwardTests(backtest, record.lineup)
    if not len(new := study.apart_from(added, old)):
        return _with_same_record(
            model, forward, replace(record, known=forward.known_now, updates=record.updates + 1)
        )

    # A candidate with no weight has no model, so one is fitted on the earlier rows. Else it could never return.
    # With a gap all are, since the blend knows labels that had not arrived when the new rows were decided.
    gap, ready = study.recipe.settings.gap, {}
    history: Ints = old[old < study.timeline.back(int(new[0]), gap)] if gap.length else old
    if not gap.length:
        each = model.probabilities_by_member(inputs_at(model, rows, study.timeline.take(new)))
        ready = {
            record.lineup.candidates[part.candidate]: found
            for part, found in zip(model.blend, each, strict=True)
        }
    if not len(history):
        return train(study, n_jobs, progress)
    choice = choose(
        record.extended(forward.tested([(history, new)], ready)[0], forward.known_now), study.recipe.objective
    )
    # Only a full fit looks into a change. One that it has seen is looked at again once it is twice as old.
    trouble = start_of_trouble(choice)
    if trouble is not None and choice.record.added >= (study.data.volume - trouble) / 2:
        return train(study, n_jobs, progress)
    if study.recipe.limits and choice.point.threshold is None:  # the record has no row to set it by
        return train(study, n_jobs, progress)
    forecast = replace(
        forecast_from(choice, forward),
        random_loss=model.forecast.random_loss,
        shuffled=model.forecast.shuffled,
    )
    return built(backtest, Plan(choice, choice, forward.findings()), forecast, model.shelf_life)


def _with_same_record(model: TrainedModel, forward: ForwardTests, record: ForwardRecord) -> TrainedModel:
    """No row is a new test, so the weights and the forecast stand. Old rows may have changed, so it is fitted again."""
    backtest, study, policy = forward.backtest, forward.study, model.policy
    models = backtest.train(
        [forward.final_split(record.lineup.candidates[part.candidate]) for part in model.blend]
    )
    blend = tuple(replace(part, model=fitted) for part, fitted in zip(model.blend, models, strict=True))
    choice = choose(record, study.recipe.objective)
    if choice.point.flag_share is not None and (threshold := threshold_of(choice, blend, study)):
        policy = replace(
            policy, threshold=threshold.value, tie_share=threshold.tie_share
        )  # the tie has moved
    return replace(
        model,
        recipe=study.recipe,
        blend=blend,
        class_weights=study.class_weights,
        policy=policy,
        data=study.data.with_remarks(forward.findings(), backtest.notes(models)),
        record=record,
    )


def _can_go_on(model: TrainedModel, record: ForwardRecord, study: Study, is_new: Mask) -> bool:
    before, now = (
        {(column.name, column.kind) for column in side.recipe.schema.columns} for side in (model, study)
    )
    # Older rows may have come too.
    growth = max(float(study.weights @ is_new), study.data.volume - model.data.volume)
    return bool(
        before <= now
        and (study.timeline.unit, study.data.classes) == (model.data.span.unit, model.data.classes)
        and not (study.data.too_few or _sorted_rows(study.data))
        and record.updates < _MOST_UPDATES
        and record.added + growth <= _MOST_GROWTH * (model.data.volume - record.added)
        and study.weights @ ~is_new >= model.data.volume / 2
    )


def _sorted_rows(data: DataSummary) -> Finding | None:
    return next((finding for finding in data.findings if finding.kind == "sorted_rows"), None)


def _study(model: TrainedModel, recipe: Recipe, rows: LabelledRows) -> Study:
    if finding := _sorted_rows(model.data):
        rows = shuffled(rows, finding, recipe.settings.random_state)  # their order is still not time
    horizon, gap, unit = recipe.settings.horizon, recipe.settings.gap, rows.timeline.unit
    settings = replace(
        recipe.settings,
        horizon=horizon and model.data.as_measured(horizon, unit),
        gap=model.data.as_measured(gap, unit),
    )
    return Study.of(*with_dormant_columns(replace(recipe, settings=settings), rows))
