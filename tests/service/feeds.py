"""A simulated, dated feed, and a store that is run as from cron."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
from scipy.special import expit

from shelflife import AdaptiveClassifier, save
from shelflife.cells.options import ReadOptions
from shelflife.model.file import read_with_bytes
from shelflife.service.admission import recognise
from shelflife.service.alerts import gather_status
from shelflife.service.deciding import Decider
from shelflife.service.labelling import record_labels
from shelflife.service.messages import Case, Label
from shelflife.service.registry import Registry
from shelflife.service.retraining.attempt import retrain_if_due
from shelflife.service.retraining.labelled import History
from shelflife.service.store.database import Database
from tests.service.helpers import cases_of, labels_of

ROWS_A_DAY, HISTORY_DAYS = 300, 10


def day_of_loans(day, days=1):
    rng, rows = np.random.default_rng([7, day]), ROWS_A_DAY * days
    debt, years, noise = rng.normal(size=(3, rows))
    region = rng.choice(["north", "south", "west"], rows)
    is_bad = rng.random(rows) < expit(2.5 * debt - years + 2 * (region == "west") - 4)
    return pl.DataFrame(
        {
            "at": [datetime(2026, 3, 1) + timedelta(day + days * own) for own in np.sort(rng.random(rows))],
            "debt": (5000 * np.exp(0.3 * debt)).round(),
            "years": (10 + 2 * years).round(1),
            "noise": noise.round(2),
            "region": region,
            "label": np.where(is_bad, "bad", "good"),
        }
    )


def swapped(rows):
    return rows.with_columns(pl.col("label").replace({"bad": "good", "good": "bad"}))


def write_model(folder, name="model", without=(), miss=5):
    history = day_of_loans(0, HISTORY_DAYS)
    history.write_parquet(folder / "history.parquet")
    history = history.with_columns(pl.lit(0.0).alias(column) for column in without)
    model = AdaptiveClassifier("logistic", costs={"bad": miss}, n_jobs=1).fit(history, "label", time="at")
    save(model, path := folder / f"{name}.shelf")
    return path


class Feed:
    def __init__(self, model_file, store):
        self.store, self.registry = store, Registry(Database.open(store, create=True))
        self.history = History((str(model_file.parent / "history.parquet"),), ReadOptions())
        self.day = HISTORY_DAYS
        recognise(self.registry, *read_with_bytes(str(model_file), ()))

    def send(self, change=lambda rows: rows, *, labelled=True):
        rows, prefix = change(day_of_loans(self.day)), f"{self.day}-"
        self.day += 1
        Decider(self.registry).decide_all([Case(**own) for own in cases_of(rows, prefix)])
        if labelled:
            record_labels(self.registry, [Label(**own) for own in labels_of(rows, prefix)])

    def run(self, change=lambda rows: rows, **options):
        self.send(change)
        return retrain_if_due(self.registry, self.history, 1, **options)

    def status(self):
        return gather_status(self.registry)

    def alerts(self):
        return {alert.kind: alert.message for alert in self.status().alerts}

    def cost(self, change=lambda rows: rows):
        """Of the active model, on rows that it never meets."""
        rows, model = change(day_of_loans(100, 10)), self.registry.active().model
        flagged, is_bad = model.decide(model.inputs(rows)).codes == 0, rows["label"].to_numpy() == "bad"
        return np.mean(5 * (is_bad & ~flagged) + (flagged & ~is_bad))
