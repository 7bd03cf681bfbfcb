"""The HTML report: one file that needs no network and runs no script."""

from html import escape
from importlib.metadata import version

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from shelflife._support.printable import printable
from shelflife.report import charts, words
from shelflife.report.summary import Summary

_TEMPLATES = Environment(
    loader=PackageLoader("shelflife.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    finalize=lambda value: printable(value) if type(value) is str else value,
)
_TEMPLATES.filters |= {word.__name__: word for word in (words.label, words.percent, words.shortened)}
_TEMPLATES.filters["svg"] = lambda chart: Markup(charts.svg(getattr(charts, chart.draw), *chart.arguments))


def render_report(summary: Summary) -> str:
    return _TEMPLATES.get_template("report.html").render(
        **vars(summary), **summary.context, version=version("shelflife")
    )


def framed(page: str) -> str:
    """The page for a notebook, in a frame so that its styles and the notebook's stay apart."""
    style = "width:100%;height:46rem;border:0;background:white"
    return f'<iframe title="shelflife report" sandbox style="{style}" srcdoc="{escape(page)}"></iframe>'
