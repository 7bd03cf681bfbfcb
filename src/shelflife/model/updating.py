"""Take in new labels without running the forward tests again."""

from dataclasses import replace
from functools import partial

import numpy as np

from shelflife._support.arrays import Floats, Ints, Mask
from shelflife._support.progress import Progress
from shelflife.backtest.engine import Backtest
from shelflife.backtest.evidence import CarriedTests, Evidence
from shelflife.backtest.kfold import KFolds
from shelflife.backtest.policy import PolicySearch
from shelflife.data.frames import only
from shelflife.data.timeline import moment_text
from shelflife.errors import InputError, argument
from shelflife.model.trained import TrainedModel
from shelflife.questions.forecast import renewed_forecast, track_record_of
from shelflife.study.dates import stated_days
from shelflife.study.dormant import awakened
from shelflife.study.row_order import shuffled
from shelflife.study.rows import LabelledRows
from shelflife.study.study import Study


def updated_on_history(
    model: TrainedModel, rows: LabelledRows, n_jobs: int | None, progress: Progress | None = None
) -> TrainedModel:
    """The rows that are later than the model's last are new."""
    if finding := next((own for own in model.data.findings if own.kind == "sorted_rows"), None):
        # Their order is still not time. Shuffled, the new rows are no test, so this is a full fit.
        rows = shuffled(rows, finding, model.recipe.settings.random_state)
        model = replace(model, evidence=None)
    data, timeline = model.data, rows.timeline
    if (timeline.unit, timeline.dated) != (data.span.unit, model.recipe.dated):
        ways = {"rows": "the order of the rows", "units": "numbers", "seconds": "dates"}
        raise InputError(
            f"The model's time was {ways[data.span.unit]}, and this table's is {ways[timeline.unit]}. "
            f"Give {argument('time')} as in training."
        )
    old = timeline.after(data.end)
    if not old or (len(timeline) < data.rows and old == len(timeline)):
        raise InputError(
            f"The model has learnt from {data.rows:,} rows up to {moment_text(data.end)}, and this table has "
            f"{'none of them' if not old else f'only {old:,} and none that is later'}. "
            "Give the history so far, old rows included."
        )
    recipe, rows = awakened(model.recipe, rows)
    study = Study.of(recipe, rows)
    return updated(
        model, study, rows, np.arange(len(study)) >= study.timeline.after(data.end), n_jobs, progress
    )


def updated(
    model: TrainedModel,
    study: Study,
    rows: LabelledRows,
    is_new: Mask,
    n_jobs: int | None,
    progress: Progress | None = None,
) -> TrainedModel:
    """`study` is of the `rows`, and `is_new` says of each of its positions whether the model has yet to see it.

    The members' predictions for those are true forward tests. They reweigh the blend, move the operating point and
    renew the forecast. Then the members are fitted once. Where that cannot do, this is a full fit.
    """
    old, now = (
        {(own.name, own.kind) for own in recipe.schema.columns} for recipe in (model.recipe, study.recipe)
    )
    is_alike = old <= now and study.timeline.unit == model.data.span.unit
    if not (model.evidence and model.forecast and is_alike) or study.too_few:
        return TrainedModel.train(study, n_jobs, progress)
    backtest = Backtest(study, n_jobs, progress)
    tests = CarriedTests(backtest, model.evidence, is_new, partial(_predicted, model, study, rows))
    if tests.show_trouble:  # only a full fit looks for the start of a change
        return TrainedModel.train(study, n_jobs, progress)
    search = PolicySearch(tests)
    evidence = Evidence.of(search)
    return replace(
        model,
        recipe=study.recipe,
        members=tuple(search.train()),
        class_weights=study.class_weights,
        policy=search.policy,
        forecast=renewed_forecast(search, model.forecast),
        data=study.summary(),
        track_record=track_record_of(search, KFolds.of(backtest)),
        evidence=evidence
        and replace(evidence, fitted_rows=model.evidence.fitted_rows, updates=model.evidence.updates + 1),
    )


def _predicted(model: TrainedModel, study: Study, rows: LabelledRows, new: Ints) -> list[Floats]:
    timeline = study.timeline.take(new)
    table = only(rows.features, model.recipe.schema.names)[timeline.rows]
    return model.probabilities_by_member(model.inputs(table, days=stated_days(rows, timeline)))
