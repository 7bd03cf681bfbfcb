"""Prometheus metrics: this process's traffic, and the store's status as it is when scraped."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import get_args

from prometheus_client import CollectorRegistry, Histogram, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from shelflife.data.frames import text_of
from shelflife.service.errors import Unavailable
from shelflife.service.status import AlertKind, Status

_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)


class Metrics:
    """No label value comes from a request, so that clients cannot multiply the series."""

    def __init__(self, status: Callable[[], Status]) -> None:
        self.unseen = Counter[str]()
        self._status, self._metrics = status, CollectorRegistry()
        seconds = Histogram(
            "shelflife_request_seconds",
            "Time to answer a request.",
            ["route", "status"],
            buckets=_BUCKETS,
            registry=self._metrics,
        )
        self.seconds = cache(seconds.labels)
        self._metrics.register(self)

    def text(self) -> bytes:
        return generate_latest(self._metrics)

    def collect(self) -> Iterator[Metric]:
        unseen = CounterMetricFamily(
            "shelflife_unseen_values", "Categories answered that training never saw.", labels=["column"]
        )
        for column, count in dict(self.unseen).items():
            unseen.add_metric([column], count)
        yield unseen
        try:
            status = self._status()
        except Unavailable:
            status = None
        is_up = status is not None and not (status.outage and not status.outage.until)
        yield _gauge("store_up", "Whether the store could be read, and took the last decision.", is_up)
        if status:
            yield from _of_status(status)


def _of_status(status: Status) -> Iterator[Metric]:
    cost, age, classes, columns = status.cost, status.age, status.classes, status.columns
    yield CounterMetricFamily("shelflife_decisions", "Decisions in the store.", status.decisions)
    yield CounterMetricFamily("shelflife_labels", "Labels in the store, corrections included.", status.labels)
    yield _gauge("model_version", "The active version.", status.model)
    yield _gauge("loss", "Mean cost per row of the newest labelled decisions.", cost.loss)
    bounds = [("low", cost.low), ("mean", cost.forecast), ("high", cost.high)]
    yield _gauges("forecast_loss", "The forecast and its 90% band.", "bound", bounds)
    if own := status.estimate:
        bounds = [("low", own.low), ("mean", own.loss), ("high", own.high)]
        yield _gauges(
            "estimated_loss", "Of recent decisions with no label yet, and its 90% band.", "bound", bounds
        )
    yield _gauges(
        "limit_share",
        "The share caught or flagged, beside its limit.",
        "kind",
        ((own.kind, own.share) for own in status.limits),
    )
    caught = status.figures.caught.value if status.figures else None
    yield _gauge("caught_share", "Share of the watched class caught among those decisions.", caught)
    yield _gauge(
        "flagged_share",
        "Share of the newest decisions flagged.",
        status.flagged.share if status.flagged else None,
    )
    yield _gauge(
        "decisions_since_label", "Decisions since the last label came.", status.label_flow.decisions_since
    )
    moments = {
        "decision": status.last_decision_at,
        "label": status.label_flow.last_label_at,
        "switch": status.active_since,
    }
    seconds = ((event, moment.timestamp()) for event, moment in moments.items() if moment)
    yield _gauges(
        "last_timestamp_seconds", "When the last decision, label and switch came.", "event", seconds
    )
    yield _gauges("model_age", "Age of the active version.", "unit", [(age.unit, age.age)])
    yield _gauges("shelf_life", "Shelf life of the active version.", "unit", [(age.unit, age.shelf_life)])
    rates = ((text_of(item.label), item.base_rate) for item in classes)
    yield _gauges("base_rate", "Share of a class among recent labels.", "class", rates)
    shares = ((text_of(item.label), item.labelled / item.decided) for item in classes if item.decided)
    yield _gauges("labelled_share", "Share of recent decisions that have a label.", "decision", shares)
    missing = ((column.name, column.missing) for column in columns)
    yield _gauges("missing_share", "Share of recent rows that lack a feature.", "column", missing)
    unseen = ((column.name, column.unseen) for column in columns)
    yield _gauges("unseen_share", "Share of recent rows with an unseen category.", "column", unseen)
    alerts = Counter(alert.kind for alert in status.alerts)
    yield _gauges(
        "alerts", "Alerts on the status page.", "kind", ((kind, alerts[kind]) for kind in get_args(AlertKind))
    )
    running = any(run.state == "running" for run in status.retrainings)
    yield _gauge("retraining", "Whether a retraining is under way.", running)


def _gauge(name: str, meaning: str, value: float | None) -> Metric:
    return GaugeMetricFamily(f"shelflife_{name}", meaning, value)


def _gauges(name: str, meaning: str, label: str, values: Iterable[tuple[str, float | None]]) -> Metric:
    family = GaugeMetricFamily(f"shelflife_{name}", meaning, labels=[label])
    for key, value in values:
        if value is not None:
            family.add_metric([key], value)
    return family
