"""The five answers and the advice, in plain sentences. The terminal and the report both show these."""

from dataclasses import dataclass, replace
from typing import Literal

from shelflife.backtest.policy import Policy
from shelflife.data.spans import Span
from shelflife.questions.answers import Unanswered
from shelflife.questions.drift import MATERIAL_GAP, Drift
from shelflife.questions.forecast import Forecast
from shelflife.questions.learning_curve import LearningCurve
from shelflife.questions.results import Results
from shelflife.questions.shelf_life import ShelfLife
from shelflife.questions.window import WindowAdvice
from shelflife.report.words import LossWords, joined, label, number, p_value, percent

Tone = Literal["good", "warning", "bad", "plain"]

QUESTION_TEXTS = {
    "drift": "Is random cross-validation too hopeful?",
    "forecast": "What will errors cost next?",
    "shelf_life": "How long does a model keep?",
    "learning_curve": "Would more labels help?",
    "window": "What history should it train on?",
}
_BARELY_BETTER = 0.95
_CRITICAL = {
    "leak": "Check for a leak before you trust any figure",
    "sorted_rows": "The order of the rows is not time",
}


@dataclass(frozen=True)
class Answer:
    headline: str
    detail: str
    tone: Tone = "plain"
    advice: str | None = None


def answers_of(results: Results) -> dict[str, Answer]:
    """An answer for each question that was asked."""
    loss = LossWords.of(results.data)
    found = {name: getattr(results, name) for name in QUESTION_TEXTS}
    answers = {name: answer_to(answer, loss) for name, answer in found.items() if answer is not None}
    if (too_few := results.data.too_few) and results.drift and not results.drift.detected:
        answers["drift"] = Answer("Too few to tell", too_few.reason)
    if results.drift and results.drift.matters and results.shelf_life and results.shelf_life.keeps is None:
        detail = (
            f"{answers['shelf_life'].detail} The periods differ, but a fresh model suffers "
            "from that about as much as an old one."
        )
        answers["shelf_life"] = replace(answers["shelf_life"], detail=detail, tone="plain")
    return answers


def advice_of(results: Results) -> list[str]:
    steps = [
        f"Leave out {joined([label(name) for name in finding.columns[:5]])} unless known when the decision is made."
        for finding in results.findings
        if finding.kind == "leak"
    ]
    steps += [answer.advice for answer in answers_of(results).values() if answer.advice]
    if results.changes and (changed := results.changes.relation_changed):
        names = joined([label(change.feature) for change in changed])
        steps.append(
            f"Find out what happened to {names}. A column that mostly tells the date is better left out."
        )
    return steps


def answer_to(
    found: Drift | Forecast | ShelfLife | LearningCurve | WindowAdvice | Unanswered, loss: LossWords
) -> Answer:
    match found:
        case Drift():
            return _drift(found, loss)
        case Forecast():
            return _forecast(found, loss)
        case ShelfLife():
            return _shelf_life(found, loss)
        case LearningCurve():
            return _learning_curve(found, loss)
        case WindowAdvice():
            return _window(found, loss)
    return Answer("Too few to tell" if "too few" in found.reason else "Cannot tell", found.reason)


def verdict_of(results: Results) -> Answer:
    """What to read if nothing else is. The findings about the history come with it, and the gravest lead."""
    verdict, found = _verdict_of_figures(results), " ".join(finding.message for finding in results.findings)
    gravest = next((finding for finding in results.findings if finding.severity == "critical"), None)
    if gravest:
        return Answer(
            _CRITICAL[gravest.kind],
            f"{found} As the table stands: {verdict.headline[0].lower()}{verdict.headline[1:]}.",
            "bad",
        )
    if not found:
        return verdict
    return Answer(
        verdict.headline, f"{verdict.detail} {found}", "warning" if verdict.tone == "good" else verdict.tone
    )


def _verdict_of_figures(results: Results) -> Answer:
    drift, forecast = results.drift, results.forecast
    verdict = (
        _drift_verdict(drift, forecast) if drift else Answer("Part of an audit", "Drift was not asked about.")
    )
    if (too_few := results.data.too_few) and not (drift and drift.matters):
        return Answer("Too few to tell", too_few.reason, "warning")
    if not forecast or _beats_no_model(forecast):
        return verdict
    if verdict.tone == "bad":
        return replace(verdict, detail=f"{verdict.detail} And it does little or no better than no model.")
    return Answer("This model does little or no better than no model", f"{verdict.headline}.", "bad")


def _beats_no_model(forecast: Forecast) -> bool:
    return forecast.loss < _BARELY_BETTER * forecast.constant_loss


def _drift_verdict(drift: Drift, forecast: Forecast | None) -> Answer:
    if drift.matters:
        return Answer(
            "Your data drift: random cross-validation is too hopeful",
            "A model does worse on rows from another time than shuffled tests promise.",
            "bad",
        )
    if forecast and forecast.low > forecast.random_loss * (1 + MATERIAL_GAP):
        return Answer(
            "Recent rows cost more than cross-validation promises",
            "Over the whole history the gap is small, but the latest periods are clearly worse than the average.",
            "warning",
        )
    if drift.detected:
        return Answer(
            "Your data drift, but it has cost little so far",
            "The order of the rows matters, yet the decisions are about as good as shuffled tests promise.",
            "warning",
        )
    return Answer(
        "No harmful drift was found",
        "On this history, random cross-validation gives a fair estimate.",
        "good",
    )


def policy_words(policy: Policy) -> str:
    if policy.kind != "blend":
        return memory_words(policy.kind, policy.members[0].span)
    return "a blend of " + joined(
        [f"{memory_words(m.kind, m.span)} ({m.weight:.0%})" for m in policy.members]
    )


def memory_words(kind: str, span: Span | None) -> str:
    return {
        "all": "all history",
        "decay": f"history that fades by half every {span}",
        "window": f"the last {span}",
    }[kind]


def _drift(drift: Drift, loss: LossWords) -> Answer:
    figures = (
        f"The {loss.noun} is {loss(drift.random_loss)} with shuffled rows and {loss(drift.ordered_loss)} when "
        "whole periods are held out."
    )
    evidence = f"p-value {p_value(drift.p_value)}"
    if drift.matters:
        gap = drift.relative_gap
        size = (
            "higher"
            if gap is None
            else f"{number(1 + gap, 2)} times as high"
            if gap >= 1
            else f"{percent(gap)} higher"
        )
        advice = "Judge models on time-ordered splits, not on shuffled ones."
        return Answer(
            f"Yes: in time order the {loss.noun} is {size}",
            f"{figures} Chance does not explain it ({evidence}).",
            "bad",
            advice,
        )
    if drift.detected:
        return Answer(
            "Only slightly",
            f"{figures} The drift is real ({evidence}) but hardly changes the decisions.",
            "warning",
        )
    return Answer(
        "No sign of it",
        f"{figures} Judged by the models' probabilities, which vary less, chance can explain that ({evidence}).",
        "good",
    )


def _forecast(forecast: Forecast, loss: LossWords) -> Answer:
    headline = f"{loss(forecast.loss)} of rows wrong" if loss.is_rate else f"{loss(forecast.loss)} per row"
    headline += f" over the next {forecast.horizon}"
    detail = (
        f"Likely {loss(forecast.low)} to {loss(forecast.high)} (90% interval). With no model, calling every row "
        f"{label(forecast.constant_label)} gives {loss(forecast.constant_loss)}."
    )
    if forecast.plain_loss and forecast.plain_loss > 1.1 * max(forecast.loss, forecast.forward_loss or 0):
        detail += f" This is for a model trained as advised; a plain one has lately had {loss(forecast.plain_loss)}."
    if forecast.forward_loss is None:
        detail += (
            " The history allowed no forward test, so this rests on shuffled rows and may be too hopeful."
        )
    if _beats_no_model(forecast):
        return Answer(headline, detail)
    constant = label(forecast.constant_label)
    advice = f"Do not rely on this model yet: it does little or no better than calling every row {constant}."
    if loss.is_rate:
        advice += " If some errors are worse than others, give their costs and audit again."
    return Answer(headline, detail, "bad", advice)


def _shelf_life(life: ShelfLife, loss: LossWords) -> Answer:
    rise = f"{100 * life.tolerance:g}%"
    if life.keeps is None:
        detail = f"Older models did not show a clear rise of {rise} in {loss.noun} over fresh ones."
        return Answer(f"No decay seen within {life.observed}", detail, "good")
    upper = life.high or f"more than {life.observed}"
    detail = f"By then its {loss.noun} is {rise} above a fresh model's. Likely from {life.low} to {upper}."
    if life.keeps.length < life.ages[0].age.length:
        detail += f" This is interpolated: the youngest age measured was {life.ages[0].age}."
    return Answer(f"About {life.keeps}", detail, "warning", f"Retrain every {life.keeps}.")


def _learning_curve(curve: LearningCurve, loss: LossWords) -> Answer:
    detail = (
        f"Twice the {curve.size:,} labels would lower the {loss.noun} by about {curve.doubling_gain:.0%} "
        f"(likely {curve.doubling_gain_low:.0%} to {curve.doubling_gain_high:.0%})."
    )
    if curve.doubling_gain_high < 0.01:
        detail = f"Twice the {curve.size:,} labels would lower the {loss.noun} by less than 1%."
    headline = {"yes": "Yes", "no": "Hardly", "cannot tell": "Cannot tell"}[curve.more_labels_help]
    advice = (
        "Label more rows, if labels are cheap next to errors." if curve.more_labels_help == "yes" else None
    )
    if curve.fresher_labels_help:
        headline = "Yes, fresh ones most of all" if advice else "Fresher labels would"
        detail += " The newest labels are worth more than the same number from all history."
        advice = "Spend labelling effort on new rows, not on old ones."
    if curve.unused_labels:
        detail += f" The table was thinned: it already has {curve.unused_labels:,} more."
        if curve.more_labels_help == "yes":
            advice = "Raise max_rows= to train on labels that you already have."
    if payoff := curve.payoff:
        word = {"yes": "They pay", "no": "They do not pay", "cannot tell": "They may or may not pay"}[
            payoff.pays
        ]
        detail += (
            f" {payoff.extra_labels:,} more would cost {number(payoff.price)} and save about {number(payoff.saving)} "
            f"({number(payoff.low)} to {number(payoff.high)}) over {payoff.volume:,.0f} decisions. {word}."
        )
        if payoff.pays == "yes" or not curve.fresher_labels_help:
            advice = f"Label about {payoff.extra_labels:,} more rows." if payoff.pays == "yes" else None
    return Answer(headline, detail, "plain", advice)


def _window(window: WindowAdvice, loss: LossWords) -> Answer:
    if window.advice == "all":
        return Answer(
            "Use all history",
            "Forgetting old rows did not help in the forward tests.",
            "good",
            "Train on all history.",
        )
    if window.advice == "cannot tell":
        detail = "The forward tests neither show nor rule out a gain from forgetting old rows."
        return Answer(
            "Cannot tell", detail, "plain", "Train on all history until there is evidence against it."
        )
    main = max(window.policy.members, key=lambda member: (member.kind != "all", member.weight))
    words = memory_words(main.kind, main.span)
    headline = f"Use {words}" if window.advice == "window" else "Favour recent rows"
    if window.advice == "blend":
        words = f"a blend of {len(window.policy.members)} models, {main.weight:.0%} of it on {words},"
    detail = f"In the forward tests, {words} predicted better than all history alone."
    return Answer(headline, detail, "warning", "Favour recent rows in training, as shelflife train does.")
