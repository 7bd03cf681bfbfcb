"""The status page. It has no script and fetches nothing."""

from bisect import bisect_right

from jinja2 import Environment, PackageLoader, StrictUndefined

from shelflife.data.frames import text_of
from shelflife.report.words import LossWords, percent, shortened
from shelflife.service.alerts import outage_alert, when
from shelflife.service.status import Outage, Status
from shelflife.service.status_words import CAUSES, STORE_DOWN, SWITCHES, figures, headline

PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'"
}
_MOST_COLUMNS = 12  # and all that have an alert
_LONGEST_NAME = 200  # names wrap, so only an absurd one is cut

_templates = Environment(
    loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True
)
_templates.filters |= {
    "percent": percent,
    "count": "{:,}".format,
    "moment": when,
    "short": lambda value: shortened(text_of(value), _LONGEST_NAME),
}


def status_page(status: Status) -> str:
    columns = sorted(
        status.columns, key=lambda c: (not c.alert, c.missing_in_training - c.missing - c.unseen)
    )
    highest = max((max(own.loss, own.high or 0) for own in status.periods), default=0)
    return _templates.get_template("status.html").render(
        status=status,
        headline=headline(status),
        figures=figures(status),
        loss=LossWords(status.loss_kind),
        marks=_marks(status),
        top=1.1 * highest or 1,
        columns=columns[: max(_MOST_COLUMNS, sum(bool(column.alert) for column in columns))],
        causes=CAUSES,
        switches=SWITCHES,
        alerts=status.alerts,
    )


def outage_page(outage: Outage) -> str:
    """For when the store cannot even be read."""
    return _templates.get_template("frame.html").render(
        headline=(STORE_DOWN, "bad"), alerts=[outage_alert(outage)]
    )


def _marks(status: Status) -> dict[int, str]:
    """For the chart: the switch, other than an update, that came just before a bar."""
    starts = [own.first_decision for own in status.periods]
    by_bar = {
        bisect_right(starts, own.after_decision): own
        for own in reversed(status.switches)
        if own.cause != "update"
    }
    return {bar: SWITCHES[own.cause].format(own.model) for bar, own in by_bar.items() if bar}
