"""The audit's answers in plain sentences, each made from the figures that its chart shows."""

from collections.abc import Mapping
from typing import Any

from shelflife.errors import argument
from shelflife.questions.drift import MATERIAL_GAP, Drift
from shelflife.questions.forecast import Forecast
from shelflife.questions.learning_curve import LearningCurve
from shelflife.questions.retraining import RetrainingPlan
from shelflife.questions.shelf_life import ShelfLife
from shelflife.questions.window import PolicyResult, WindowAdvice
from shelflife.report.blend import memory_words
from shelflife.report.summary import Answer
from shelflife.report.words import BARELY_BETTER, LossWords, change, label, number, p_value, percent
from shelflife.study.summary import DataSummary

QUESTIONS = {
    "drift": "Is random cross-validation too hopeful?",
    "forecast": "What will errors cost next?",
    "shelf_life": "How long does a model keep?",
    "learning_curve": "Would more labels help?",
    "window": "What history should it train on?",
}


def answers_of(results: Mapping[str, Any], data: DataSummary) -> dict[str, tuple[str, Answer]]:
    """Each question that was asked, with its answer."""
    loss = LossWords.of(data)
    forecast = results.get("forecast") or None
    life = results.get("shelf_life") or None

    def answer_to(found: Any) -> Answer:
        match found:
            case Drift() if data.too_few and not found.detected:
                return Answer("Too few to tell", data.too_few.reason)
            case Drift():
                return _drift(found, loss, forecast, life)
            case Forecast():
                return _forecast(found, loss, life, data)
            case ShelfLife():
                return _shelf_life(found, ageing_noun(found, data))
            case LearningCurve():
                return _learning_curve(found, loss)
            case WindowAdvice():
                return _window(found, loss)
        return Answer("Too few to tell" if data.too_few else "Cannot tell", found.reason)

    questions = QUESTIONS | ({"forecast": "What will the limit cost?"} if data.limits else {})
    return {name: (questions[name], answer_to(found)) for name, found in results.items() if found is not None}


def beats_no_model(forecast: Forecast) -> bool:
    # A small share can only catch so much, so what counts is whether the flagged rows are clearly richer.
    if forecast.promises and forecast.promises[0].kind == "flag_at_most":
        tested = forecast.forward or forecast
        return forecast.loss < forecast.constant_loss and tested.precision.low > tested.base_rate.high
    return forecast.loss < BARELY_BETTER * forecast.constant_loss


def no_model_words(forecast: Forecast) -> str:
    return (
        "flagging at random" if forecast.promises else f"calling every row {label(forecast.constant_label)}"
    )


def limit_sentence(forecast: Forecast) -> str:
    promise = forecast.promises[0]
    share = f"{100 * promise.share:g}%"
    name = label(promise.label)
    is_catch = promise.kind == "catch_at_least"
    price = forecast.false_alarms if is_catch else forecast.caught
    value, likely = percent(price.value), f"likely {percent(price.low)} to {percent(price.high)}"
    if is_catch:
        return f"To catch {share} of {name} you flag {value} of the other rows, {likely}"
    return f"Flagging at most {share} catches {value} of {name}, {likely}"


def ageing_noun(life: ShelfLife, data: DataSummary) -> str:
    if life.measure == "limit":
        return "share missed" if data.limits[0].is_catch else "share flagged"
    return LossWords.of(data).noun


def retraining(plan: RetrainingPlan) -> Answer:
    longest = plan.intervals[-1]
    terms = f"at {number(plan.retrain_cost)} a retraining and {plan.volume:,.0f} decisions in {plan.horizon}"
    if plan.every is None:
        return Answer(f"Not within {longest.every}", f"No shorter interval earns its price, {terms}.", "good")
    detail = (
        f"Retraining and decay then add {number(plan.total_cost)} to the cost of {plan.horizon}, against "
        f"{number(longest.total)} if it waits {longest.every}. That is {terms}."
    )
    return Answer(f"Every {plan.every}", detail, "warning", f"Retrain every {plan.every}.")


def _drift(drift: Drift, loss: LossWords, forecast: Forecast | None, life: ShelfLife | None) -> Answer:
    figures = (
        f"A plain model's {loss.noun} is {loss(drift.random_loss)} with shuffled rows and "
        f"{loss(drift.ordered_loss)} when whole periods are held out.{loss.in_hindsight}"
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
        mended = (
            " The advised model does better than either."
            if forecast and forecast.loss < drift.random_loss
            else ""
        )
        advice = "Judge models on time-ordered splits, not on shuffled ones."
        return Answer(
            f"Yes: in time order the {loss.noun} is {size}",
            f"{figures} Chance does not explain it ({evidence}).{mended}",
            "bad",
            advice,
        )
    if drift.detected:
        return Answer(
            "Only slightly",
            f"{figures} The drift is real ({evidence}) but adds under {MATERIAL_GAP:.0%} to that.",
            "warning",
        )
    return Answer(
        "Not on average, though models age" if life and life.keeps else "No sign of it",
        f"{figures} Judged by the models' probabilities, which vary less, chance can explain that ({evidence}).",
        "plain" if life and life.keeps else "good",
    )


def _forecast(forecast: Forecast, loss: LossWords, life: ShelfLife | None, data: DataSummary) -> Answer:
    ahead = f"over the next {forecast.horizon}"
    unmodelled = f"With no model, {no_model_words(forecast)} gives {loss(forecast.constant_loss)}."
    if forecast.promises:
        headline = f"A {loss.noun} of {loss(forecast.loss)}"
        risks = (
            f"The chance of {'catching less' if own.kind == 'catch_at_least' else 'flagging more'} than "
            f"{100 * own.share:g}% {ahead} is {own.chance_broken:.0%}."
            for own in forecast.promises
        )
        detail = f"That includes a margin for chance and drift. {' '.join(risks)} {unmodelled}"
    else:
        headline = f"{loss(forecast.loss)} {'of rows wrong' if loss.is_rate else 'per row'} {ahead}"
        detail = f"Likely {loss(forecast.low)} to {loss(forecast.high)} (90% interval). {unmodelled}"
    if life and life.keeps and life.keeps.length < data.in_time(forecast.horizon).length:
        detail += " This is without retraining in that time."
    if forecast.forward_loss is None:
        detail += (
            " The history allowed no forward test, so this rests on shuffled rows and may be too hopeful."
        )
    return Answer(headline, detail, "plain" if beats_no_model(forecast) else "bad")


def _shelf_life(life: ShelfLife, noun: str) -> Answer:
    rise = f"{100 * life.tolerance:g}%"
    if life.keeps is None:
        least, most = (change(pick(age.excess for age in life.ages)) for pick in (min, max))
        seen = least if least == most else f"{least} to {most}"
        detail = f"Against a fresh model's, an older one's {noun} was {seen}"
        if not life.is_steady:
            why = "but not steadily with age, or its probabilities were not clearly worse"
            return Answer("Cannot tell", f"{detail}, {why}.")
        return Answer(
            f"No decay seen within {life.observed}", f"{detail}, with no clear rise of {rise}.", "good"
        )
    upper = life.high or f"more than {life.observed}"
    detail = f"By then its {noun} is {rise} above a fresh model's. Likely from {life.low} to {upper}."
    if life.keeps.length < life.ages[0].age.length:
        detail += f" This is interpolated: the youngest age measured was {life.ages[0].age}."
    return Answer(f"About {life.keeps}", detail, "warning", f"Retrain every {life.keeps}.")


def _learning_curve(curve: LearningCurve, loss: LossWords) -> Answer:
    gain = f"about {curve.doubling_gain:.0%}" if curve.doubling_gain >= 0.01 else "less than 1%"
    detail = (
        f"Twice the {curve.size:,} labels would lower the {loss.noun} by {gain} "
        f"(likely {abs(curve.doubling_gain_low):.0%} to {abs(curve.doubling_gain_high):.0%})."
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
            advice = f"Raise {argument('max_rows')} to train on labels that you already have."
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
    """The choice goes by the probabilities and the chart by the decisions, so the words give the chart's figures."""
    everything, *others = window.policies

    def against_all(own: PolicyResult) -> str:
        name = "a blend of memories" if own.kind == "blend" else memory_words(own.kind, own.span)
        return (
            f"In the forward tests the {loss.noun} was {loss(own.loss)} with {name}, "
            f"against {loss(everything.loss)} with all history"
        )

    if window.advice in ("all", "cannot tell"):
        best = min(others, key=lambda own: own.loss)
        why = (
            "but its probabilities were not clearly better"
            if best.change < 0
            else "and no other way did better"
        )
        detail = f"{against_all(best)}, {why}.{loss.in_hindsight}"
        if window.policy.members[0].part:
            detail += " The default blend keeps some short memories all the same, since unlike models' errors cancel."
        elif window.policy.kind == "blend":
            detail += (
                " Under a limit several memories are averaged all the same, which steadies the threshold."
            )
        if window.advice == "all":
            return Answer("Use all history", detail, "good")
        return Answer("Cannot tell", detail, "plain", "Keep all history until there is evidence against it.")
    member = window.policy.members[0]
    advised = next(
        own
        for own in others
        if own.kind == window.advice and (own.kind == "blend" or own.span == member.span)
    )
    headline = (
        f"Use {memory_words(member.kind, member.span)}" if window.advice == "window" else "Favour recent rows"
    )
    if advised.change >= 0:
        return Answer(
            f"{headline}, though it has saved nothing yet",
            f"{against_all(advised)}. Its probabilities were better.{loss.in_hindsight}",
        )
    chance = " Chance could explain that, but its probabilities were clearly better." * (advised.high >= 0)
    return Answer(
        headline,
        f"{against_all(advised)}.{chance}{loss.in_hindsight}",
        "warning",
        "Favour recent rows in training, as shelflife train does.",
    )
