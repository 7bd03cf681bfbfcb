"""Caught, missed and false alarms, in counts and in tables."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from shelflife.evaluation.figures import ClassFigures, Figure, Figures
from shelflife.evaluation.roc import TradeOff
from shelflife.report.summary import Chart, Table
from shelflife.report.words import label, percent

TITLES = {
    "caught": "Caught",
    "false_alarms": "False alarms",
    "precision": "Precision",
    "flagged": "Share flagged",
    "roc_auc": "ROC AUC",
    "average_precision": "Average precision",
}
_MOST_CLASSES, _MOST_IN_A_MATRIX = 40, 8


def counts_sentence(figures: Figures, classes: Sequence[Any], rows: str, *, future: bool) -> str:
    """`rows` names the rows, with {} for their number."""
    confusion, opening = whole_counts(figures), f"Of {rows.format(f'{figures.rows:,}')}"
    if figures.label is None:
        right = int(confusion.trace())
        verb = "will get about" if future else "got"
        return f"{opening}, it {verb} {right:,} right and {figures.rows - right:,} wrong."
    code = list(classes).index(figures.label)
    caught, own, flagged = confusion[code, code], confusion[code].sum(), confusion[:, code].sum()
    be, catch, miss, cause = (
        ("will be", "will catch", "miss", "raise") if future else ("were", "caught", "missed", "raised")
    )
    alarms = f"{flagged - caught:,} false alarm{'s' * int(flagged - caught != 1)}"
    return (
        f"{opening}, {'about ' * future}{own:,} {be} {label(figures.label)}. "
        f"It {catch} {caught:,} and {miss} {own - caught:,}, and {cause} {alarms}."
    )


def whole_counts(figures: Figures) -> Any:
    """The confusion matrix, rounded so that it still adds up to the rows."""
    exact = np.array(figures.confusion)
    counts = np.floor(exact).astype(int)
    counts.flat[np.argsort(counts - exact, axis=None, kind="stable")[: figures.rows - counts.sum()]] += 1
    return counts


def spoken(name: str, figure: Figure, *, with_range: bool = True) -> str:
    if figure.value is None:
        return "–"
    is_score = name in ("roc_auc", "average_precision")
    value, low, high = (
        f"{own:.3f}" if is_score else percent(own) for own in (figure.value, figure.low, figure.high)
    )
    return f"{value} ({low} to {high})" if with_range else value


def figures_table(columns: Mapping[str, ClassFigures | None], caption: str = "") -> Table:
    shown = {title: own for title, own in columns.items() if own}
    subject = next(iter(shown.values())).label
    rows = [
        [title, *(spoken(name, getattr(own, name)) for own in shown.values())]
        for name, title in TITLES.items()
    ]
    title = (
        "The figures, as means over the classes" if subject is None else f"The figures for {label(subject)}"
    )
    return Table(title, ["", *shown], rows, caption, in_text=True)


def class_tables(figures: Figures, classes: Sequence[Any]) -> list[Table]:
    """The confusion matrix if it is small, and each class's figures if there are more than two."""
    tables, names = [], list(map(label, classes))
    if len(classes) <= _MOST_IN_A_MATRIX:
        rows = [
            [f"Is {name}", *map("{:,}".format, row)]
            for name, row in zip(names, whole_counts(figures), strict=True)
        ]
        tables.append(
            Table(f"In {figures.rows:,} decisions", ["", *(f"Called {name}" for name in names)], rows)
        )
    if each := figures.by_class[:_MOST_CLASSES]:
        rows = [
            [label(own.label), *(spoken(name, getattr(own, name), with_range=False) for name in TITLES)]
            for own in each
        ]
        tables.append(Table("Each class against the rest", ["", *TITLES.values()], rows))
    return tables


def trade_off_charts(curve: TradeOff | None, figures: Figures, source: str) -> list[Chart]:
    if curve is None or figures.caught.value is None:
        return []
    point = (
        f"it flags {percent(figures.flagged.value)} of the rows and catches {percent(figures.caught.value)}"
    )
    caption = f"Every threshold, {source}. At the dot {point}."
    return [
        Chart(f"Catching {label(figures.label)} against flagging", caption, "trade_off", (curve, figures))
    ]
