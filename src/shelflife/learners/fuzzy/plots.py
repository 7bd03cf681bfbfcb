"""Pictures of fuzzy sets."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from shelflife.data.column import Column
from shelflife.errors import InputError, suggestion
from shelflife.learners.fuzzy.classifier import FuzzyRuleClassifier
from shelflife.learners.fuzzy.discretizer import EntropyDiscretizer
from shelflife.learners.fuzzy.rules import Edge, Range, moment, quoted
from shelflife.learners.fuzzy.sets import memberships, term_names

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_PANELS = 24


def plot_sets(
    model: FuzzyRuleClassifier | EntropyDiscretizer, columns: Sequence[str] | None = None
) -> Figure:
    """Draw each column's fuzzy sets.

    A threshold that was edited in, and so lies on none of the sets, is a dashed line.

    Parameters
    ----------
    model : FuzzyRuleClassifier or EntropyDiscretizer
        A fitted estimator.
    columns : sequence of str, default=None
        At most 24 number or date columns. None draws the first 24 of those that are in use.

    Returns
    -------
    matplotlib.figure.Figure
        A panel for each column.

    Examples
    --------
    >>> from shelflife.learners.fuzzy import FuzzyRuleClassifier, plot_sets
    >>> model = FuzzyRuleClassifier().fit([[x] for x in range(100)], ["ok"] * 80 + ["fraud"] * 20)
    >>> [panel.get_title("left") for panel in plot_sets(model).axes]
    ['x0']
    """
    from matplotlib.figure import Figure

    check_is_fitted(model)
    ranges: list[Range] = []
    if isinstance(model, FuzzyRuleClassifier):
        edges = {sets.column.name: sets.edges for sets in model.rule_base_.sets}
        ranges = [c for rule in model.rules_ for c in rule.conditions if isinstance(c, Range)]
        usual = list(dict.fromkeys(condition.column for condition in ranges))
    else:
        edges = dict(zip(model.schema_.names, model.edges_, strict=True))
        usual = [name for name in edges if edges[name]]
    names = usual[:MAX_PANELS] if columns is None else list(columns)
    numeric = [column.name for column in model.schema_.columns if column.kind != "category"]
    for name in set(names) - set(numeric):
        raise InputError(f"There is no number or date column {name!r}. {suggestion(name, numeric)}")
    if len(names) > MAX_PANELS:
        raise InputError(
            f"A figure holds at most {MAX_PANELS} columns, got {len(names)}. Draw several figures."
        )
    across = min(max(len(names), 1), 2)
    down = max(-(-len(names) // across), 1)
    figure = Figure(figsize=(5.5 * across, 2.3 * down), layout="constrained")
    if not names:
        figure.text(0.5, 0.5, "No number or date column is in use.", ha="center")
    for panel, name in enumerate(names, 1):
        tested = {edge for r in ranges if r.column == name for edge in (r.low, r.high) if edge}
        axes = figure.add_subplot(down, across, panel)
        _draw(axes, model.schema_.by_name[name], edges[name], sorted(tested - set(edges[name])), model.shape)
    return figure


def _draw(axes: Any, column: Column, edges: tuple[Edge, ...], written: list[Edge], shape: str) -> None:
    from matplotlib.dates import ConciseDateFormatter

    def placed(value: float) -> Any:
        return moment(value) if column.kind == "date" else value

    knots = [edge.at + side * edge.spread for edge in (*edges, *written) for side in (-1, 1)] or [0.0]
    margin = (max(knots) - min(knots)) / 6 or 1.0
    values = np.union1d(np.linspace(min(knots) - margin, max(knots) + margin, 200), knots)
    places = [placed(value) for value in values.tolist()]
    terms = term_names(len(edges) + 1, column.kind)
    for term, degrees in zip(terms, memberships(values, edges, shape).T, strict=True):
        axes.plot(places, degrees, label=term)
        axes.fill_between(places, degrees, alpha=0.12)
    for edge in written:
        axes.axvline(placed(edge.at), color="black", linestyle="--", linewidth=1)
    if column.kind == "date":
        formatter = ConciseDateFormatter(axes.xaxis.get_major_locator())  # type: ignore[no-untyped-call]
        axes.xaxis.set_major_formatter(formatter)
    axes.set_title(quoted(column.name)[:60], loc="left", parse_math=False)
    axes.set(ylim=(0, 1.05), yticks=(0, 0.5, 1), ylabel="membership")
    axes.margins(x=0)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, fontsize="small")
