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
from shelflife.evaluation.limits import Threshold
from shelflife.evaluation.recalibration import pooled, reweighted
from shelflife.model.trained import Component, TrainedModel
from shelflife.questions.answers import Unanswered
from shelflife.questions.forecast import Forecast, make_forecast, track_record_of
from shelflife.questions.leak_cost import priced_leaks
from shelflife.questions.shelf_life import ShelfLife, assess_shelf_life
from shelflife.study.study import Study

_NEWEST = 0.5  # of the rows, whose scores turn a share to flag into a threshold


def train(study: Study, n_jobs: int | None, progress: Progress | None = None) -> TrainedModel:
    backtest = Backtest(study, n_jobs, progress)
    kfolds = KFolds.of(backtest)
    backtest.foresee(kfolds.shuffled(0))
    plan = best_plan(backtest)
    plan = replace(plan, findings=[*plan.findings, *priced_leaks(backtest)])
    return built(
        backtest, plan, make_forecast(plan.tested, kfolds), assess_shelf_life(ForwardTests(backtest))
    )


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
    newest = np.arange(study.position_after((1 - _NEWEST) * study.data.rows), len(study))
    inputs = study.stage.examples(study.recipe.derived).inputs[newest]
    each = (
        (part.weight, reweighted(part.model.probabilities(inputs), study.class_weights)) for part in blend
    )
    return choice.point.threshold_for(study.predictions(newest, pooled(each, choice.record.lineup.pooling)))
