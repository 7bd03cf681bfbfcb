"""The status page. It has no script and fetches nothing."""

from itertools import groupby

from jinja2 import Environment, PackageLoader, StrictUndefined

from shelflife.data.frames import text_of
from shelflife.report.words import LossWords, percent, shortened
from shelflife.service.status import Status
from shelflife.service.status_words import CAUSES, figures, headline

PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'"
}
_MOST_COLUMNS = 12  # and all that have an alert

_templates = Environment(
    loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True
)
_templates.filters |= {
    "percent": percent,
    "count": "{:,}".format,
    "moment": "{:%Y-%m-%d %H:%M}".format,
    "short": lambda value: shortened(text_of(value)),
}


def status_page(status: Status) -> str:
    columns = sorted(
        status.columns, key=lambda c: (not c.alert, c.missing_in_training - c.missing - c.unseen)
    )
    highest = max([status.cost.high or 0, *(period.loss for period in status.periods)])
    return _templates.get_template("status.html").render(
        status=status,
        headline=headline(status),
        figures=figures(status),
        loss=LossWords(status.loss_name),
        stretches=[(model, list(periods)) for model, periods in groupby(status.periods, lambda p: p.model)],
        top=1.1 * highest or 1,
        columns=columns[: max(_MOST_COLUMNS, sum(bool(column.alert) for column in columns))],
        causes=CAUSES,
    )
