"""The HTML report: one file that needs no network and runs no script."""

from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from importlib.metadata import version

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from shelflife._support.printable import printable
from shelflife.data.timeline import moment_text
from shelflife.questions.results import Results
from shelflife.report import charts, words
from shelflife.report.answers import QUESTION_TEXTS, advice_of, answers_of, verdict_of

_TEMPLATES = Environment(
    loader=PackageLoader("shelflife.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    finalize=lambda value: printable(value) if type(value) is str else value,
)
_TEMPLATES.filters |= {
    word.__name__: word for word in (words.label, words.p_value, words.percent, words.shortened)
} | {"moment": moment_text}


@dataclass(frozen=True)
class Chart:
    question: str
    title: str
    caption: str
    svg: Markup


def render_report(results: Results) -> str:
    return _TEMPLATES.get_template("report.html").render(
        **vars(results),
        verdict=verdict_of(results),
        answers=answers_of(results),
        advice=advice_of(results),
        questions=QUESTION_TEXTS,
        charts=[
            Chart(question, title, caption, Markup(svg)) for question, title, caption, svg in _charts(results)
        ],
        loss=words.LossWords.of(results.data),
        table_sentence=words.table_sentence(results.data),
        costs_sentence=words.costs_sentence(results.data),
        notes=words.data_notes(results.data),
        version=version("shelflife"),
    )


def framed(page: str) -> str:
    """The page for a notebook, in a frame so that its styles and the notebook's stay apart."""
    style = "width:100%;height:46rem;border:0;background:white"
    return f'<iframe title="shelflife audit" sandbox style="{style}" srcdoc="{escape(page)}"></iframe>'


def _charts(results: Results) -> Iterator[tuple[str, str, str, str]]:
    loss, svg = words.LossWords.of(results.data), charts.svg
    if drift := results.drift:
        caption = "Without drift, the right bar is near the dots. With few errors, chance alone can lift it above them."
        yield "drift", "The promise and the test in time order", caption, svg(charts.repeats, drift, loss)
        caption = "The same rows, scored by models that have and have not seen their period."
        yield "drift", "Period by period", caption, svg(charts.folds, drift, loss)
        if drift.ordered_roc:
            title = f"Catching {words.label(results.data.watched[0])}"
            caption = (
                "Each curve covers every threshold; higher is better. Its dot is the threshold of least cost."
            )
            yield "drift", title, caption, svg(charts.roc, drift)
    if (ahead := results.forecast) and ahead.periods:
        caption = (
            "Each dot is a model trained only on what was known before it. The band is the 90% interval."
        )
        yield (
            "forecast",
            "How it would have gone, and what comes next",
            caption,
            svg(charts.forecast, ahead, results.data, loss),
        )
    if life := results.shelf_life:
        caption = "Old against fresh models, on the same rows and with equally many to learn from."
        yield "shelf_life", "How models age", caption, svg(charts.ages, life, loss)
    if curve := results.learning_curve:
        caption = "Where the curve is flat, more labels of the same kind will not help."
        yield "learning_curve", "More labels", caption, svg(charts.curve, curve, loss)
        caption = "Scored on the latest period. A gap between the lines is what freshness is worth."
        yield "learning_curve", "Fresher labels", caption, svg(charts.freshness, curve, loss)
    if window := results.window:
        caption = (
            "Further left is better. A bar clear of the dashed line is a clear difference from all history."
        )
        yield "window", "Ways to use history", caption, svg(charts.policies, window, loss)
