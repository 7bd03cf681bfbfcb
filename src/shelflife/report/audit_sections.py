"""The charts and tables behind an audit's answers."""

from shelflife.data.timeline import moment_text
from shelflife.questions.drift import Drift
from shelflife.questions.forecast import Forecast
from shelflife.questions.learning_curve import LearningCurve
from shelflife.questions.results import Results
from shelflife.questions.shelf_life import ShelfLife
from shelflife.questions.window import WindowAdvice
from shelflife.report.answers import QUESTIONS, ageing_noun
from shelflife.report.blend import blend_sections
from shelflife.report.figures import class_tables, figures_table, trade_off_charts
from shelflife.report.summary import Chart, Section, Table
from shelflife.report.words import LossWords, change, p_value
from shelflife.study.summary import DataSummary

_OUTCOMES = {"better": "a window helps", "no better": "no gain", "worse": "window too small"}


def sections_of(results: Results, loss: LossWords) -> list[Section]:
    sections = []
    if forecast := results.forecast:
        sections.append(forecast_section(forecast, results.data, loss))
    if results.drift:
        sections.append(_drift(results.drift, loss))
    if results.changes:
        sections.append(Section("What changed", template="changes.html"))
    if life := results.shelf_life:
        sections.append(_shelf_life(life, ageing_noun(life, results.data)))
        if plan := results.retraining:
            caption = f"What retraining and the decay in between add to the cost of {plan.horizon}."
            sections[-1].charts.append(Chart("How often to retrain", caption, "intervals", (plan,)))
    if results.learning_curve:
        sections.append(_learning_curve(results.learning_curve, loss))
    if results.window:
        sections += [_window(results.window, loss), *blend_sections(results.window.policy, loss)]
    return [*sections, Section("The data as read", template="data.html")]


def forecast_section(forecast: Forecast, data: DataSummary, loss: LossWords) -> Section:
    charts = trade_off_charts(forecast.trade_off, forecast, "in the tests that the forecast rests on")
    tables = []
    if forecast.confusion:  # the first release's models have no figures
        columns = {"Forecast": forecast, "Forward tests": forecast.forward, "Shuffled": forecast.shuffled}
        caption = (
            "The forecast leans on the newest forward tests. Shuffled is a plain model's cross-validation."
        )
        tables += [figures_table(columns, caption), *class_tables(forecast, data.classes)]
    if forecast.periods:
        caption = (
            "Each dot is a model trained only on earlier rows, with today's blend and threshold. "
            "The band is the 90% interval. The shuffled promise takes each fold's threshold from the other folds, "
            "so it differs from the drift answer's figure."
        )
        charts.append(
            Chart("How it would have gone, and what comes next", caption, "forecast", (forecast, data, loss))
        )
        rows = [
            [moment_text(own.start), f"{own.rows:,}", loss(own.loss), loss(own.constant_loss)]
            for own in forecast.periods
        ]
        caption = f"The first {forecast.unscored_rows:,} rows are only trained on."
        tables.append(Table("The forward tests", ["From", "Rows", "Model", "No model"], rows, caption))
    return Section("What will it do next?", charts, tables)


def _drift(drift: Drift, loss: LossWords) -> Section:
    repeats = drift.repeat_losses
    rows = [
        ["Shuffled rows", loss(drift.random_loss)],
        [f"Range of {len(repeats)} shuffles", f"{loss(min(repeats))} to {loss(max(repeats))}"],
        ["Whole periods held out", loss(drift.ordered_loss)],
        *([["p-value against the shuffles", p_value(drift.p_value)]] if drift.test == "permutation" else []),
        ["p-value block by block", p_value(drift.paired_p_value)],
    ]
    caption = (
        "These are for a plain model on all history, each at its best threshold in hindsight. They show the drift, "
        "and are no forecast. The p-values judge the probabilities, not the count of errors."
    )
    first = (
        "Without drift, the right bar is near the dots. With few errors, chance alone can lift it above them."
    )
    second = "The same rows, scored by models that have and have not seen their period."
    charts = [
        Chart("The promise and the test in time order", first, "repeats", (drift, loss)),
        Chart("Period by period", second, "folds", (drift, loss)),
    ]
    return Section(QUESTIONS["drift"], charts, [Table("In figures", [], rows, caption)])


def _shelf_life(life: ShelfLife, noun: str) -> Section:
    caption = "Old against fresh models, on the same rows and with equally many to learn from."
    rows = [
        [str(age.age), change(age.excess), f"{change(age.low)} to {change(age.high)}"] for age in life.ages
    ]
    table = Table("By age", ["Age", f"Change in {noun}", "Likely"], rows)
    return Section(QUESTIONS["shelf_life"], [Chart("How models age", caption, "ages", (life, noun))], [table])


def _learning_curve(curve: LearningCurve, loss: LossWords) -> Section:
    sizes = {int(curve.size * times): " (now)" * (times == 1) for times in (0.5, 1, 2, 4)}
    estimates = {f"{size:,}{mark}": curve.loss_at(size) for size, mark in sizes.items()}
    rows = [[size, loss(own.loss), f"{loss(own.low)} to {loss(own.high)}"] for size, own in estimates.items()]
    worth = (
        "The gap is what freshness is worth."
        if curve.fresher_labels_help
        else "The newest rows are not clearly better."
    )
    charts = [
        Chart(
            "More labels",
            "Where the curve is flat, more labels of the same kind will not help.",
            "curve",
            (curve, loss),
        ),
        Chart(
            "Fresher labels",
            f"Scored on the latest period; lower is better. {worth}",
            "freshness",
            (curve, loss),
        ),
    ]
    table = Table(
        "A plain model, by the labels that it has", ["Labelled rows", loss.noun.capitalize(), "Likely"], rows
    )
    return Section(QUESTIONS["learning_curve"], charts, [table])


def _window(window: WindowAdvice, loss: LossWords) -> Section:
    tables = [
        Table(
            title,
            ["", "Window", "All history"],
            [
                [
                    f"{own.window}: {_OUTCOMES.get(own.outcome, own.outcome)}",
                    loss(own.loss),
                    loss(own.all_history_loss),
                ]
                for own in checks
            ],
            "Here “all history” also learns from later rows, so the advice rests on the chart.",
        )
        for title, checks in (
            ("Tested within each block", window.within_blocks),
            ("Tested on the next block", window.next_block),
        )
        if checks
    ]
    caption = "Further left is better. A bar clear of the dashed line is a clear difference from all history."
    return Section(
        QUESTIONS["window"], [Chart("Ways to use history", caption, "policies", (window, loss))], tables
    )
