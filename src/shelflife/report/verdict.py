"""The decision that a report leads with: whether to use the model, what it will do, and the next step."""

from shelflife.data.spans import Span
from shelflife.errors import argument
from shelflife.evaluation.objective import LossKind
from shelflife.history.findings import Finding
from shelflife.questions.drift import MATERIAL_GAP, Drift
from shelflife.questions.forecast import Forecast
from shelflife.report.answers import beats_no_model, limit_sentence, no_model_words
from shelflife.report.figures import counts_sentence
from shelflife.report.summary import Tone, Verdict
from shelflife.report.words import LossWords, joined, label, percent
from shelflife.study.summary import DataSummary

_CRITICAL = {
    "leak": "Check for a leak before you trust any figure",
    "sorted_rows": "The order of the rows is not time",
    "one_sided_labels": "The labels cover only one kind of row",
    "one_sided_stretch": "The newest labels cover only one kind of row",
}


def verdict_of(
    data: DataSummary,
    forecast: Forecast | None,
    drift: Drift | None,
    every: Span | None,
    usual_step: str,
    *,
    ages: bool = False,
) -> Verdict:
    """`every` is how often to retrain. `usual_step` is the next step if nothing is wrong.

    A model that `ages` may still not be worth the price of retraining.
    """
    outcome = outcome_of(forecast, data) if forecast else ""
    drift_words = _drift_words(drift, forecast, ages or bool(every))
    reasons = " ".join(filter(None, [drift_words and f"{drift_words}.", *history_words(data)]))
    if verdict := blocked_by(data, outcome, reasons):
        return verdict
    if not forecast:
        tone: Tone = "warning" if drift and drift.detected else "plain"
        return Verdict(drift_words or "Part of an audit", tone, reasons=" ".join(history_words(data)))
    if not beats_no_model(forecast):
        step = f"Look for better features first: {no_model_words(forecast)} does about as well or better."
        if data.loss_kind == LossKind.ERROR_RATE:
            step += " If some errors are worse than others, give their costs or a limit."
        return Verdict("This model does little or no better than no model", "bad", "", outcome, step, reasons)
    if weak := next((promise for promise in forecast.promises if not promise.is_founded), None):
        step = "Label more rows, or loosen the limit."
        return Verdict("The limit cannot be promised yet", "warning", weak.doubt, outcome, step, reasons)
    is_calm = not (every or data.findings or (drift and drift.matters))
    headline = f"Use this model, and retrain it every {every}" if every else "Use this model"
    return Verdict(
        headline, "good" if is_calm else "warning", "", outcome, usual_step, reasons, approves=True
    )


def blocked_by(data: DataSummary, outcome: str, reasons: str) -> Verdict | None:
    """The verdict if the history allows none about models."""
    if critical := [finding for finding in data.findings if finding.severity == "critical"]:
        warning = " ".join(_priced(finding, LossWords.of(data)) for finding in critical)
        return Verdict(
            _CRITICAL[critical[0].kind],
            "bad",
            warning,
            "",
            _remedy(critical[0]),
            f"{outcome} {reasons}".strip(),
        )
    if data.too_few:
        return Verdict(
            "Too few to tell", "warning", data.too_few.reason, outcome, "Label more rows.", reasons
        )
    return None


def outcome_of(forecast: Forecast, data: DataSummary) -> str:
    counts = counts_sentence(forecast, data.classes, "the next {} rows", future=True)
    return f"{limit_sentence(forecast)}. {counts}" if forecast.promises else counts


def history_words(data: DataSummary) -> list[str]:
    words = [finding.message for finding in data.findings if finding.severity != "critical"]
    if (rate := data.base_rate) and rate.moved:
        first, *_, last = rate.shares
        moved = f"from {percent(first)} in the oldest fifth of the rows to {percent(last)} in the newest"
        words.insert(0, f"The share of {label(rate.label)} {'rose' if last > first else 'fell'} {moved}.")
    return words


def _priced(finding: Finding, loss: LossWords) -> str:
    if finding.loss_without is None:
        return finding.message
    them = "it" if len(finding.columns) == 1 else "them"
    return f"{finding.message} Without {them}, the forecast {loss.noun} is {loss(finding.loss_without)}."


def _remedy(finding: Finding) -> str:
    if finding.kind in ("one_sided_labels", "one_sided_stretch"):
        return "Add random checks, and run this again when they have labels."
    if finding.kind != "leak":
        return "Name the time column, if there is one."
    names = joined([label(name) for name in finding.columns[:5]])
    return (
        f"Leave out {names}, and run this again. "
        f"If it is known when the decision is made, say so with {argument('known')}."
    )


def _drift_words(drift: Drift | None, forecast: Forecast | None, ages: bool) -> str:
    if drift is None:
        return ""
    if drift.matters:
        is_mended = forecast and forecast.loss < drift.random_loss
        return (
            "Your data drift: random cross-validation is too hopeful"
            + " for a model that ignores time" * bool(is_mended)
        )
    if forecast and forecast.low > forecast.random_loss * (1 + MATERIAL_GAP):
        return "Recent rows cost more than cross-validation promises"
    if ages:
        return "Cross-validation is fair on average, but models do age"
    return (
        "Your data drift, but it has cost little so far" if drift.detected else "No harmful drift was found"
    )
