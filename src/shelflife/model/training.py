"""Train a model in full."""

from dataclasses import replace

import numpy as np

from shelflife._support.progress import Progress
from shelflife.backtest.choice import Choice
from shelflife.backtest.engine import Backtest
from shelflife.backtest.forward import ForwardTests
from shelflife.backtest.kfold import KFolds
from shelflife.backtest.policy import policy_of
from shelflife.backtest.recent_change import Plan, best_plan
from shelflife.data.frames import only
from shelflife.data.timeline import Timeline
from shelflife.evaluation.limits import Threshold
from shelflife.evaluation.recalibration import pooled, reweighted
from shelflife.learners.base import Inputs
from shelflife.model.trained import Component, TrainedModel
from shelflife.questions.answers import UNTESTABLE, Unanswered
from shelflife.questions.forecast import Forecast, Withheld, make_forecast, track_record_of
from shelflife.questions.leak_cost import priced_leaks
from shelflife.questions.shelf_life import ShelfLife, assess_shelf_life
from shelflife.study.dates import stated_days
from shelflife.study.rows import LabelledRows
from shelflife.study.study import Study

_NEWEST = 0.5  # of the rows, whose scores turn a share to flag into a threshold
_MOST_SCORED = 100_000


def train(study: Study, n_jobs: int | None, progress: Progress | None = None) -> TrainedModel:
    backtest = Backtest(study, n_jobs, progress)
    kfolds = KFolds.of(backtest)
    backtest.foresee(kfolds.shuffled(0))
    plan = best_plan(backtest)
    plan = replace(plan, findings=[*plan.findings, *priced_leaks(backtest)])
    forecast = make_forecast(plan.tested, kfolds)
    if study.one_sided:
        return _without_promises(built(backtest, plan, forecast, UNTESTABLE), study.one_sided)
    return built(backtest, plan, forecast, assess_shelf_life(ForwardTests(backtest)))


def built(
    backtest: Backtest, plan: Plan, forecast: Forecast, shelf_life: ShelfLife | Unanswered
) -> TrainedModel:
    """Fit the plan's blend on all rows."""
    study, choice, forward = backtest.study, plan.shipped, ForwardTests(backtest)
    chosen, record = np.flatnonzero(choice.mix).tolist(), choice.record
    models = backtest.train([forward.final_split(record.lineup.candidates[at]) for at in chosen])
    blend = tuple(
        Component(model, float(choice.mix[at]), at) for model, at in zip(models, chosen, strict=True)
    )
    can_go_on = choice is plan.tested and record.tests and not study.data.too_few
    return TrainedModel(
        recipe=study.recipe,
        blend=blend,
        class_weights=study.class_weights,
        policy=policy_of(choice, forward, threshold_of(choice, blend, study)),
        forecast=forecast,
        shelf_life=shelf_life,
        data=study.data.with_remarks(plan.findings, backtest.notes(models)),
        track_record=track_record_of(plan.tested, KFolds.of(backtest)),
        record=record.thinned() if can_go_on else None,
    )


def threshold_of(choice: Choice, blend: tuple[Component, ...], study: Study) -> Threshold | None:
    if choice.point.flag_share is None:
        return choice.point.threshold
    newest = np.arange(study.position_after((1 - _NEWEST) * study.data.volume), len(study))
    inputs = study.stage.examples(study.recipe.derived).inputs[newest]
    each = (
        (part.weight, reweighted(part.model.probabilities(inputs), study.class_weights)) for part in blend
    )
    return choice.point.threshold_for(study.predictions(newest, pooled(each, choice.record.lineup.pooling)))


def inputs_at(model: TrainedModel, rows: LabelledRows, timeline: Timeline) -> Inputs:
    """Some of the rows, as the model would have met them."""
    table = only(rows.features, model.recipe.schema.names)[timeline.rows]
    return model.inputs(table, days=stated_days(rows, timeline))


def _without_promises(model: TrainedModel, rows: LabelledRows) -> TrainedModel:
    """For one-sided labels. A share to flag can still be kept, since it needs none."""
    policy, limits = model.policy, model.recipe.limits
    if limits and not limits[0].is_catch and rows.whole:
        newest = rows.whole.take(slice(-min(round(_NEWEST * len(rows.whole)), _MOST_SCORED), None))
        scores = model.probabilities(inputs_at(model, rows, newest))[:, limits[0].code]
        threshold = limits[0].threshold(scores, np.ones(len(scores)))
        policy = replace(policy, threshold=threshold.value, tie_share=threshold.tie_share)
    return replace(model, policy=policy, forecast=Withheld(UNTESTABLE.reason), track_record=None, record=None)
