"""Judge a model that is in service, from its log or on new rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from shelflife.data.spans import Span, SpanLike
from shelflife.errors import InputError, argument
from shelflife.questions.log_review import LogReview, review
from shelflife.report.log_review import log_summary
from shelflife.report.result import Reportable
from shelflife.report.summary import Summary
from shelflife.study.given import check_indexes
from shelflife.study.log import Log, Pricing, log_of


@dataclass(frozen=True, repr=False, kw_only=True)
class EvaluateResult(Reportable, LogReview):
    """What `evaluate` found. It prints, and has `to_dict()` and `to_html(path)`.

    Attributes
    ----------
    decayed : bool
        The verdict. It means nothing unless `can_tell`.
    can_tell : bool
        Whether there are enough labelled rows.
    since : float, datetime or None
        When the decay began.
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
    """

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
    baseline: Any = None,
    threshold: float | None = None,
    watched: Any = None,
    period: SpanLike | None = None,
    model: Any = None,
) -> EvaluateResult:
    """Say how a model has done, whether and since when it has decayed, and why. Nothing is refitted.

    Parameters
    ----------
    scores : array, series or frame
        One model's output: the watched class's probabilities or any score that rises with it, a column for each
        class, or decisions. With `model`, the rows for it to decide.
    y : array or series
        The true classes. Rows with none yet get an `estimate`, and count for nothing else.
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
    baseline : array, series or one class, default=None
        The decisions of present practice.
    threshold : float, default=None
        The score from which a row was flagged. By default probabilities get the decision of least expected cost.
        For other scores, or under a limit, one is set on the oldest 30% of the rows.
    watched : class, default=None
        Whose score it is, if no cost or limit says so.
    period : int, timedelta or str, default=None
        The length of each of `periods`, in rows or as a span such as "30d". By default there are up to ten.
    model : AdaptiveClassifier, default=None
        Fitted. It brings its own costs or limit, and `y`, `time` and `amounts` may then name columns.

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
    check_indexes(scores, {"y": y, "time": time, "amounts": amounts, "baseline": baseline}, "scores")
    pricing = Pricing(costs=costs, catch_at_least=catch_at_least, flag_at_most=flag_at_most, watched=watched)
    if model is None:
        if any(isinstance(given, str) for given in (scores, y, time, amounts)):
            raise InputError(
                "For a log, give columns, not their names, as in evaluate(log['score'], log['label'])."
            )
        log = log_of(scores, y, time, pricing, amounts, threshold, baseline)
        _check_one_model(log)
        if threshold is not None and not log.has_scores:
            raise InputError(
                "These are decisions, which no threshold can change. "
                f"Leave out {argument('threshold')}, or give scores."
            )
    else:
        from shelflife.model.on_new_rows import log_of_model

        if not hasattr(model, "model_"):
            raise InputError("model= takes a fitted AdaptiveClassifier. For any other, give its scores.")
        if threshold is not None or any(value is not None for value in vars(pricing).values()):
            raise InputError(
                "A saved model brings its own costs or limit, and its own threshold. Leave those out."
            )
        log = log_of_model(model.model_, model.inputs(scores), scores, y, time, amounts, baseline)
    return EvaluateResult(**vars(review(log, length)))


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
