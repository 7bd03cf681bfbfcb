"""Judge a model that is in service, from its log or on new rows."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from shelflife._support.arrays import Array, Floats
from shelflife._support.plain import INTERNAL
from shelflife.data.frames import columns_of, has_names
from shelflife.data.roles import columns_named
from shelflife.data.spans import Span, SpanLike
from shelflife.errors import InputError
from shelflife.questions.log_review import LogReview, review
from shelflife.report.log_review import log_summary
from shelflife.report.result import Reportable
from shelflife.report.summary import Summary
from shelflife.study.given import check_indexes
from shelflife.study.log import Log, Pricing, log_of
from shelflife.study.log_checks import checked
from shelflife.study.log_rows import Labelling
from shelflife.study.recipe import checked_gap


@dataclass(frozen=True, repr=False, kw_only=True)
class EvaluateResult(Reportable, LogReview):
    """What `evaluate` found. It prints, and has `to_dict()` and `to_html(path)`.

    Attributes
    ----------
    decayed : bool
        The verdict. It means nothing unless `can_tell`.
    can_tell : bool
        Whether there are enough labelled rows, both flagged and passed. If one side has none, the figures that
        need it have no value, and the loss is None.
    since : float, datetime or None
        When the decay began. For a `model` that falls short of its forecast throughout, the time of the first row.
    cause : {"ranking", "base_rate", "threshold"} or None
        Lost ranking needs retraining. For the others a new threshold may do.
    overall, before, after : Stretch
        The figures of all rows, and of each side of the break if there is one.
    periods : tuple of Stretch
        The figures of each period.
    new_threshold : NewThreshold or None
        The best threshold for the newest rows, and what it saves.
    baseline : Baseline or None
        The figures of present practice, and what the model saves on it.
    estimate : CostEstimate or None
        What to expect of the rows with no label yet.
    forecast : ForecastCheck or None
        What a `model` was forecast to do, and the `cause` if it clearly does worse.
    findings : tuple of Finding
        What is odd about the log, such as labels that are not mature.
    decisions : ndarray of shape (n_rows,) or None
        With `model`, its class for every row given, in their order. Not in `to_dict()`.
    probabilities : ndarray of shape (n_rows, n_classes) or None
        Likewise, with a column for each of `classes`.
    """

    decisions: Array | None = field(default=None, compare=False, metadata=INTERNAL)
    probabilities: Floats | None = field(default=None, compare=False, metadata=INTERNAL)

    def summary(self) -> Summary:
        return log_summary(self)


def evaluate(
    scores: Any,
    y: Any,
    time: Any = None,
    costs: Any = None,
    *,
    catch_at_least: Any = None,
    flag_at_most: Any = None,
    amounts: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
    silence: Any = None,
    gap: SpanLike | None = None,
    baseline: Any = None,
    threshold: float | str | None = None,
    watched: Any = None,
    period: SpanLike | None = None,
    model: Any = None,
) -> EvaluateResult:
    """Say how a model has done, whether and since when it has decayed, and why. Nothing is refitted.

    Parameters
    ----------
    scores : array, series or frame
        One model's output: the watched class's probabilities or any score that rises with it, a column for each
        class, decisions, or two columns with the decisions and the confidence in each. With `model`, the rows
        for it to decide.
    y : array or series
        The true classes. Rows with none yet, or too new to trust, get an `estimate` and count for nothing else.
    time : array, series or list of those, default=None
        Numbers or dates. By default an index of dates, else the row order.
    costs : dict or matrix, default=None
        `{"fraud": 10}` for missing a class, or `{(true, predicted): cost}`. Other errors cost 1.
    catch_at_least : dict, default=None
        In place of costs, the share of one class to catch, such as `{"defect": 0.98}`.
    flag_at_most : dict, default=None
        In place of costs, the share of all rows that may be flagged, such as `{"fraud": 0.05}`.
    amounts : array or series, default=None
        Each row's factor on the cost of a miss.
    groups : array or series, default=None
        Whose row it is, where one customer or part has several. Tests and intervals then allow for that.
    sample_weight : array or series, default=None
        How many rows each one stands for. Without it, a sample of labels is found and weighted by itself.
    silence : class, default=None
        The class of a row that has no label once the `gap` is over. By default a `model`'s own.
    gap : int, str or timedelta, default=None
        How late labels may come. One side's need not have come inside it.
    baseline : array, series or one class, default=None
        The decisions of present practice.
    threshold : float or str, default=None
        The score from which a row was given the `watched` class, such as 620 or "20%". By default probabilities
        get the decision of least expected cost. For other scores, or under a limit, one is set on the oldest
        30% of the rows.
    watched : class, default=None
        The class that the score rises with. By default that of the cost or limit, which the figures are always for.
    period : int, timedelta or str, default=None
        The length of each of `periods`, in rows or as a span such as "30d". By default there are up to ten.
    model : AdaptiveClassifier, default=None
        Fitted. It brings its own costs or limit, and is held to its own forecast. `y`, `time`, `amounts` and
        `groups` may then name columns.

    Returns
    -------
    EvaluateResult
        `decayed`, `since` and `cause` are the verdict. `overall` and each of `periods` have the figures.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> y = rng.random(4000) < 0.2
    >>> result = evaluate(rng.normal(size=4000) + y * np.where(np.arange(4000) < 3000, 2, 1), y)
    >>> result.decayed, result.cause
    (True, 'ranking')
    """
    length = None if period is None else Span.parse(period, "The period")
    others = {
        "y": y,
        "time": time,
        "amounts": amounts,
        "groups": groups,
        "baseline": baseline,
        "sample_weight": sample_weight,
    }
    check_indexes(scores, others, "scores")
    pricing = Pricing(costs=costs, catch_at_least=catch_at_least, flag_at_most=flag_at_most, watched=watched)
    if model is None:
        if any(isinstance(given, str) for given in (scores, y, time, amounts, groups, sample_weight)):
            raise InputError(
                "For a log, give columns, not their names, as in evaluate(log['score'], log['label'])."
            )
        by_calendar = length is not None and length.unit == "seconds"
        log = log_of(
            scores,
            y,
            Labelling(sample_weight, silence, checked_gap(gap, silence)),
            time,
            pricing,
            amounts,
            threshold,
            baseline,
            by_calendar=by_calendar,
        )
        _check_one_model(log)
    else:
        from shelflife.model.on_new_rows import log_of_model

        if not hasattr(model, "model_"):
            raise InputError("model= takes a fitted AdaptiveClassifier. For any other, give its scores.")
        if threshold is not None or any(value is not None for value in vars(pricing).values()):
            raise InputError(
                "A saved model brings its own costs or limit, and its own threshold. Leave those out."
            )
        settings = model.model_.recipe.settings
        silence = settings.silence if silence is None else silence
        gap = settings.gap if gap is None and (settings.gap.length or settings.silence is not None) else gap
        labelling = Labelling(sample_weight, silence, checked_gap(gap, silence))
        log = log_of_model(model.model_, model.inputs(scores), scores, y, labelling, time, amounts, baseline)
        if groups is None and has_names(scores) and model.model_.recipe.roles.group in columns_of(scores):
            groups = model.model_.recipe.roles.group
        groups = columns_named(scores, groups)
    rows = log.as_given
    log = checked(log, groups, len(y if rows is None else rows))
    return EvaluateResult(
        **vars(review(log, length)),
        decisions=None if rows is None else log.classes[rows.decisions],
        probabilities=None if rows is None else rows.probabilities,
    )


def _check_one_model(log: Log) -> None:
    """One model's scores for two classes move against each other. Those of two rivals move together."""
    if len(log.classes) != 2:
        return
    scores = log.predictions.probabilities
    if np.ptp(scores, axis=0).all() and np.cov(scores, rowvar=False)[0, 1] > 0:
        raise InputError(
            "The two columns of scores rise together, so they are not one model's scores for the two classes. "
            "If they are two models' scores, evaluate each alone."
        )
