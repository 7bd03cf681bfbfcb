"""Judge a model that is in service, from its log or on new rows."""

from dataclasses import dataclass
from typing import Any

from shelflife.data.spans import Span, SpanLike
from shelflife.errors import InputError
from shelflife.questions.log_review import LogReview, review
from shelflife.report.log_review import log_summary
from shelflife.report.result import Reportable
from shelflife.report.summary import Summary
from shelflife.study.given import check_indexes
from shelflife.study.log import Pricing, log_of


@dataclass(frozen=True, repr=False, kw_only=True)
class EvaluateResult(Reportable, LogReview):
    """`decayed`, `since` and `cause` are the verdict. `overall` and each of `periods` have the figures."""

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
        The watched class's probabilities or any score that rises with it, a column for each class, or decisions.
        With `model`, the rows for it to decide.
    y : array or series
        The true classes. Rows with none yet get an `estimate`, and count for nothing else.
    time, costs, catch_at_least, flag_at_most, amounts
        As for `audit`.
    baseline : array, series or one class, optional
        The decisions of present practice.
    threshold : float, optional
        The score from which a row was flagged. By default probabilities get the decision of least expected cost.
    watched : class, optional
        Whose score it is, if no cost or limit says so.
    period : row count or duration, optional
        The length of each of `periods`. By default there are ten.
    model : AdaptiveClassifier, optional
        Fitted. It brings its own costs or limit, and `y`, `time` and `amounts` may then name columns.

    Returns
    -------
    EvaluateResult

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
        log = log_of(scores, y, time, pricing, amounts, threshold, baseline)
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
