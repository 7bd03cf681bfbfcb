"""The summary of a model's time in service."""

from dataclasses import replace
from datetime import datetime
from math import isfinite

from shelflife.data.timeline import moment_text
from shelflife.errors import argument
from shelflife.evaluation.decay import FEWEST_RARE, FEWEST_ROWS
from shelflife.evaluation.limits import Threshold
from shelflife.evaluation.one_sided import OneSided
from shelflife.evaluation.roc import BACKWARDS_AUC
from shelflife.history.one_sided import way_out
from shelflife.questions.log_review import Baseline, LogReview, NewThreshold, Stretch
from shelflife.report.estimate import estimate_answer
from shelflife.report.figures import (
    TITLES,
    class_tables,
    counts_sentence,
    figures_table,
    spoken,
    trade_off_charts,
)
from shelflife.report.one_sided import checks_sentence, known_sentence
from shelflife.report.summary import Answer, Chart, Section, Summary, Table, Verdict
from shelflife.report.words import (
    BARELY_BETTER,
    DECAY_CAUSES,
    LossWords,
    counted,
    label,
    limits_sentence,
    order_words,
    percent,
)

_RETRAIN = "Retrain it on recent rows."
_BY_PERIOD = ("caught", "false_alarms", "roc_auc")


def log_summary(log: LogReview) -> Summary:
    if log.one_sided:
        return _one_sided_summary(log, log.one_sided)
    loss = LossWords(log.loss_kind)
    answers = {"decay": ("Has it decayed?", _decay(log, loss))}
    if log.limits:
        answers["limit"] = "Does it keep to the limit?", _limits(log.after or log.overall)
    if log.new_threshold:
        answers["threshold"] = (
            "What would a new threshold do?",
            _threshold(log.new_threshold, loss, bool(log.limits), log.flags_below),
        )
        if log.is_saved_model:  # whose threshold moves only by retraining
            question, answer = answers["threshold"]
            answers["threshold"] = question, replace(answer, advice=answer.advice and _RETRAIN)
    if log.baseline:
        answers["baseline"] = (
            "What does it save on present practice?",
            _baseline(log.baseline, log, loss),
        )
    if log.estimate:
        answers["estimate"] = (
            "What of the rows with no label yet?",
            estimate_answer(log.estimate, loss, log.classes, "these {} rows"),
        )
    columns = {
        "All rows": log.overall,
        "Before": log.before,
        "Since": log.after,
        "Present practice": log.baseline.figures if log.baseline else None,
        "No label yet (estimate)": log.estimate,
    }
    periods = [
        [
            _when(own.start, log),
            f"{own.rows:,}",
            spoken("base_rate", own.base_rate, with_range=False),
            *(spoken(name, getattr(own, name), with_range=False) for name in _BY_PERIOD),
            spoken("flagged", own.flagged, with_range=False) if log.limits else loss(own.loss),
        ]
        for own in log.periods
    ]
    last = TITLES["flagged"] if log.limits else loss.noun.capitalize()
    header = ["From", "Rows", "Base rate", *(TITLES[name] for name in _BY_PERIOD), last]
    marked = " The dashed lines are the levels before and since." * bool(log.before)
    over_time = [
        Chart("Ranking over time", f"The band is the 90% interval.{marked}", "ranking_by_period", (log,)),
        Chart(
            f"{loss.noun.capitalize()} over time",
            f"Each dot is one period.{marked}",
            "loss_by_period",
            (log, loss),
        ),
    ]
    if log.limits:
        over_time.insert(
            0, Chart("The limit over time", f"Each dot is one period.{marked}", "limit_by_period", (log,))
        )
    order = order_words(log.time_unit, log.overall.start, log.overall.end)
    threshold = ""
    if log.threshold is not None:
        side = "below" if log.flags_below else "from"
        threshold = f"Rows are flagged {side} a score of {log.threshold:.4g}."
        threshold = (
            threshold if isfinite(log.threshold) else f"It flags {_extreme(log.threshold, log.flags_below)}."
        )
    facts = [
        f"{counted(log.overall.rows, 'labelled row' if log.labels == log.overall.rows else 'row')} {order}"
        + f", of which {log.labels:,} have a label" * (log.labels != log.overall.rows)
        + ".",
        limits_sentence(log.limits, log.classes),
        threshold,
    ]
    verdict, warnings = _verdict(log, answers), [finding.message for finding in log.findings]
    return Summary(
        command="evaluate",
        verdict=replace(verdict, warning=" ".join(filter(None, [verdict.warning, *warnings]))),
        facts=" ".join(filter(None, facts)),
        answers=answers,
        advice=[],
        notes=list(log.notes),
        sections=[
            Section("Period by period", over_time, [Table("By period", header, periods, in_text=True)]),
            Section(
                "What has it done?",
                trade_off_charts(log.trade_off, log.overall, "on all rows"),
                [figures_table(columns), *class_tables(log.overall, log.classes)],
            ),
        ],
    )


def _one_sided_summary(log: LogReview, found: OneSided) -> Summary:
    overall, (cause, *others) = log.overall, log.findings
    watched = "of a watched class" if overall.label is None else label(overall.label)
    flags = f"It flags {spoken('flagged', overall.flagged)} of the rows." * (
        overall.flagged.value is not None
    )
    outcome = f"{flags} {known_sentence(found, watched)}".strip()
    step = way_out(found.unseen)
    if not found.unseen.is_bad_news:
        step += " " + checks_sentence(found.checks_wanted, "passed" if found.unseen.passed else "flagged")
    verdict = Verdict(
        "What this model catches cannot be known from these labels",
        "warning",
        " ".join(own.message for own in (cause, *others)),
        outcome,
        step,
    )
    answers = {
        "decay": (
            "Has it decayed?",
            Answer("Cannot tell", "That takes labels for both flagged and passed rows."),
        )
    }
    if log.limits:
        answers["limit"] = "Does it keep to the limit?", _limits(overall)
    if any(check.is_broken for check in overall.limit_checks):
        verdict = replace(verdict, headline="This model does not keep to the limit", tone="bad")
    facts = [
        f"{counted(overall.rows, 'row')} {order_words(log.time_unit, overall.start, overall.end)}.",
        limits_sentence(log.limits, log.classes),
    ]
    return Summary(
        command="evaluate",
        verdict=verdict,
        facts=" ".join(filter(None, facts)),
        answers=answers,
        advice=[],
        notes=list(log.notes),
        sections=[],
    )


def _verdict(log: LogReview, answers: dict[str, tuple[str, Answer]]) -> Verdict:
    rows = f"the {{}} rows since {_when(log.since, log)}" if log.since is not None else "{} rows"
    outcome = counts_sentence(log.after or log.overall, log.classes, rows, future=False)
    step = answers["threshold"][1].advice if "threshold" in answers else None
    if not log.can_tell:
        return Verdict(
            "Too few to tell", "warning", answers["decay"][1].detail, outcome, "Wait for more labels."
        )
    if any(finding.kind == "confidences" for finding in log.findings):
        return Verdict(
            "These scores cannot be judged as they are", "warning", "", "", "Check what the scores are."
        )
    if (log.before or log.overall).roc_auc.high < BACKWARDS_AUC and not (log.is_saved_model and log.cause):
        return Verdict("The scores point the wrong way", "bad", "", outcome, _turn_round(log))
    if log.cause:
        if step and step != _RETRAIN and log.cause == "ranking":
            step = f"{_RETRAIN} Until then, {step[0].lower()}{step[1:]}"
        return Verdict(
            f"This model has decayed: {DECAY_CAUSES[log.cause]}", "bad", "", outcome, step or _RETRAIN
        )
    if any(check.is_broken for check in (log.after or log.overall).limit_checks):
        return Verdict(
            "This model does not keep to the limit", "bad", "", outcome, step or "Set a new threshold."
        )
    if not log.limits and (log.overall.loss or 0) >= BARELY_BETTER * (log.constant_loss or 0):
        return Verdict(
            "This model does little or no better than no model",
            "bad",
            "",
            outcome,
            step or "Give the costs of errors or a limit, or replace it.",
        )
    if "baseline" in answers and answers["baseline"][1].tone == "bad":
        return Verdict(
            "Present practice does better than this model",
            "bad",
            "",
            outcome,
            step or "Keep to present practice.",
        )
    return Verdict(
        "Keep this model: no decay was found",
        "good",
        "",
        outcome,
        step if step and step != _RETRAIN else "Evaluate it again as labels come in.",
        approves=True,
    )


def _turn_round(log: LogReview) -> str:
    if log.is_saved_model:
        return "Check that the labels mean what they did in training."
    if log.flags_below:
        return f"They rise with {label(log.overall.label)}, so leave out {argument('watched')}."
    if len(log.classes) > 2:
        return "Check which class each column is for."
    other = next(own for own in log.classes if own != log.overall.label)
    return (
        f"If a high score means {label(other)}, give {argument('watched', other)}. "
        "If each class has a column, put the class in its name."
    )


def _decay(log: LogReview, loss: LossWords) -> Answer:
    if not log.can_tell:
        return Answer(
            "Too few to tell",
            f"It takes {FEWEST_ROWS} labelled rows, {FEWEST_RARE} of them outside the commonest class.",
        )
    if log.forecast and log.forecast.cause and not log.before:
        promised, found = log.forecast, log.overall
        detail = (
            f"Its ROC AUC is {spoken('roc_auc', found.roc_auc)}, against its own forecast of "
            f"{spoken('roc_auc', promised.roc_auc)}."
        )
        if promised.has_same_units:
            detail += (
                f" Its {loss.noun} is {loss(found.loss)}, against {loss(promised.loss)} "
                f"({loss(promised.low)} to {loss(promised.high)})."
            )
        return Answer("Yes, before these rows began", detail, "bad")
    if not (log.before and log.after and log.since is not None):
        auc = spoken("roc_auc", log.overall.roc_auc)
        return Answer(
            "No sign of it",
            f"Neither its ROC AUC of {auc} nor its {loss.noun} of {loss(log.overall.loss)} has clearly worsened.",
            "good",
        )
    moves = [
        f"{title} from {spoken(name, getattr(log.before, name), with_range=False)} "
        f"to {spoken(name, getattr(log.after, name), with_range=False)}"
        for name, title in (
            ("roc_auc", "ROC AUC went"),
            ("base_rate", "the base rate"),
            ("caught", "the share caught"),
        )
    ]
    detail = (
        f"{', '.join(moves)}, and the {loss.noun} from {loss(log.before.loss)} to {loss(log.after.loss)}."
    )
    return Answer(
        f"Yes, {'gradually, and most since' if log.gradual else 'since'} {_when(log.since, log)}",
        detail,
        "bad",
    )


def _limits(rows: Stretch) -> Answer:
    detail = " ".join(
        "The share caught is not known."
        if check.share is None
        else f"It caught {spoken('caught', rows.caught)}, against {percent(check.limit.share)}."
        if check.limit.is_catch
        else f"It flagged {spoken('flagged', rows.flagged)}, against {percent(check.limit.share)}."
        for check in rows.limit_checks
    )
    if any(check.is_broken for check in rows.limit_checks):
        return Answer("No", detail, "bad")
    if any(check.share is None for check in rows.limit_checks):
        return Answer("Cannot tell", detail)
    if all(check.excess <= 0 for check in rows.limit_checks):
        return Answer("Yes", detail, "good")
    return Answer("Not quite, though chance could explain it", detail, "warning")


def _extreme(threshold: float, flags_below: bool) -> str:
    return "no row" if (threshold > 0) != flags_below else "every row"


def _threshold(new: NewThreshold, loss: LossWords, has_limit: bool, flags_below: bool) -> Answer:
    now, then, value = new.now, new.then, Threshold(new.threshold, new.tie_share)
    way = (
        f"a threshold of {value}"
        if isfinite(new.threshold)
        else f"flagging {_extreme(new.threshold, flags_below)}"
    )
    detail = (
        f"On the newest {now.rows:,} rows, {way} would have caught {percent(then.caught.value)} with "
        f"{percent(then.false_alarms.value)} false alarms, against {percent(now.caught.value)} with "
        f"{percent(now.false_alarms.value)}."
    )
    advice = f"Move the threshold to {value}." if isfinite(new.threshold) else None
    if has_limit:
        return Answer(
            f"{value if isfinite(new.threshold) else way.capitalize()} just meets the limit now",
            detail,
            "plain",
            advice
            if then.caught.low > (now.caught.value or 0) or then.flagged.high < (now.flagged.value or 0)
            else None,
        )
    if not new.saving.low > 0:
        return Answer("It would not clearly save anything", detail)
    likely = f"The saving is likely {loss(new.saving.low)} to {loss(new.saving.high)}."
    return Answer(
        f"Lower the {loss.noun} by {loss(new.saving.loss)}", f"{detail} {likely}", "warning", advice
    )


def _baseline(baseline: Baseline, log: LogReview, loss: LossWords) -> Answer:
    saving, old, overall = baseline.saving, baseline.figures, log.overall
    if log.limits and (kept := _limits(old)).tone == "bad":
        return Answer("Present practice does not keep to the limit", kept.detail)
    whose = "each class on average" if overall.label is None else label(overall.label)
    detail = (
        f"Its {loss.noun} is {loss(overall.loss)} against {loss(old.loss)}: "
        f"a saving of likely {loss(saving.low)} to {loss(saving.high)}. "
        f"It catches {percent(overall.caught.value)} of {whose}, against {percent(old.caught.value)}."
    )
    if saving.low > 0:
        return Answer(f"{percent(saving.loss / (old.loss or 1))} of the {loss.noun}", detail, "good")
    return (
        Answer("Nothing: it does worse", detail, "bad")
        if saving.high < 0
        else Answer("No clear difference", detail)
    )


def _when(moment: float | datetime, log: LogReview) -> str:
    return (
        f"row {moment + 1:,}" if log.time_unit == "rows" and isinstance(moment, int) else moment_text(moment)
    )
