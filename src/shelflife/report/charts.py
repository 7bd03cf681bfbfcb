"""The report's charts, as SVG. They hold no text of the user's: names stand in the page round them."""

import io
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

import numpy as np
from matplotlib import dates, style, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from shelflife.data.spans import natural_unit
from shelflife.questions.drift import Drift
from shelflife.questions.forecast import Forecast
from shelflife.questions.learning_curve import LearningCurve
from shelflife.questions.shelf_life import ShelfLife
from shelflife.questions.window import WindowAdvice
from shelflife.report.words import LossWords
from shelflife.study.study import DataSummary

# Told apart in grey print and by colour-blind readers too.
_REAL, _SHUFFLED, _AHEAD, _INK, _FAINT = "#c2410c", "#8593a6", "#1d4ed8", "#334155", "#e2e8f0"
_STYLE: Any = {
    "svg.fonttype": "none",
    "font.size": 10,
    "text.color": _INK,
    "axes.labelcolor": _INK,
    "axes.edgecolor": _SHUFFLED,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.axisbelow": True,
    "grid.color": _FAINT,
    "xtick.color": _INK,
    "ytick.color": _INK,
    "ytick.major.size": 0,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "lines.markersize": 5,
}
_THOUSANDS = "{x:,.12g}"


def svg(draw: Callable[..., None], *arguments: Any) -> str:
    with style.context(["default", _STYLE, {"svg.hashsalt": draw.__name__}]):
        figure = Figure(figsize=(4.6, 3.1))
        # Fixed margins, because a layout engine would draw everything twice.
        axes = figure.add_axes((0.15, 0.16, 0.81, 0.69))
        draw(axes, *arguments)
        if axes.get_legend_handles_labels()[0]:
            axes.legend(
                loc="lower left", bbox_to_anchor=(-0.02, 1), ncols=2, columnspacing=1.2, borderaxespad=0.1
            )
        text = io.StringIO()
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return text.getvalue()[text.getvalue().index("<svg") :]


def repeats(axes: Axes, drift: Drift, loss: LossWords) -> None:
    count = len(drift.repeat_losses)
    axes.bar([0, 1], [drift.random_loss, drift.ordered_loss], 0.55, color=[_SHUFFLED, _REAL])
    axes.plot(
        np.linspace(-0.2, 0.2, count + 2)[1:-1], drift.repeat_losses, "o", color=_INK, label="One shuffle"
    )
    tops = max(drift.repeat_losses), drift.ordered_loss
    for place, (top, value) in enumerate(zip(tops, (drift.random_loss, drift.ordered_loss), strict=True)):
        axes.annotate(
            loss(value), (place, top), (0, 6), textcoords="offset points", ha="center", weight="bold"
        )
    axes.set_xticks([0, 1], ["Shuffled rows", "Whole periods held out"])
    axes.set_xlim(-0.6, 1.6)
    _loss_axis(axes, loss, headroom=1.15)


def folds(axes: Axes, drift: Drift, loss: LossWords) -> None:
    places = np.arange(1, len(drift.ordered_fold_losses) + 1)
    axes.bar(places - 0.18, drift.random_fold_losses, 0.34, color=_SHUFFLED, label="Shuffled rows")
    axes.bar(places + 0.18, drift.ordered_fold_losses, 0.34, color=_REAL, label="Period held out")
    axes.xaxis.set_major_locator(ticker.MaxNLocator(10, integer=True))
    axes.set(xlabel="Period, oldest first", xlim=(0.4, len(places) + 0.6))
    _loss_axis(axes, loss)


def roc(axes: Axes, drift: Drift) -> None:
    axes.plot([0, 1], [0, 1], ":", color=_SHUFFLED, linewidth=1)
    for curve, colour, name in (
        (drift.random_roc, _SHUFFLED, "Shuffled"),
        (drift.ordered_roc, _REAL, "Held out"),
    ):
        if curve:
            axes.plot(
                curve.false_alarm_rates,
                curve.catch_rates,
                color=colour,
                label=f"{name} (AUC {curve.auc:.3f})",
            )
            axes.plot(
                curve.false_alarm_rate, curve.catch_rate, "o", color=colour, markersize=8, clip_on=False
            )
    axes.set(xlim=(0, 1), ylim=(0, 1.02), xlabel="False alarms", ylabel="Caught")
    axes.grid(axis="y")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(ticker.PercentFormatter(1))


def forecast(axes: Axes, ahead: Forecast, data: DataSummary, loss: LossWords) -> None:
    middles: Any = [period.start + (period.end - period.start) / 2 for period in ahead.periods]  # type: ignore[operator]
    length = data.in_time(ahead.horizon).length
    is_dated = isinstance(data.end, datetime)
    future: Any = [data.end, data.end + (timedelta(seconds=length) if is_dated else length)]  # type: ignore[operator]
    axes.plot(middles, [period.loss for period in ahead.periods], "o-", color=_REAL, label="Forward tests")
    axes.fill_between(future, ahead.low, ahead.high, color=_AHEAD, alpha=0.18, linewidth=0)
    axes.plot(future, [ahead.loss] * 2, color=_AHEAD, linewidth=2.5, label="Forecast")
    axes.axhline(ahead.random_loss, color=_SHUFFLED, linestyle="--", label="Shuffled promise")
    constant = [period.constant_loss for period in ahead.periods]
    if np.median(constant) < 4 * axes.get_ylim()[1]:  # or it would flatten all else
        axes.plot(middles, constant, ":", color=_INK, label="No model")
    if is_dated:
        locator = dates.AutoDateLocator(minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
        axes.xaxis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    else:
        axes.xaxis.set(major_locator=ticker.MaxNLocator(4), major_formatter=_THOUSANDS)
        axes.set_xlabel("Row" if data.span.unit == "rows" else "Time")
    _loss_axis(axes, loss)


def ages(axes: Axes, life: ShelfLife, loss: LossWords) -> None:
    word, scale = {"rows": ("row", 1), "units": ("time unit", 1)}.get(life.observed.unit) or natural_unit(
        life.observed.length
    )
    x, excess, low, high = np.array(
        [(0, 0, 0, 0), *((a.age.length / scale, a.excess, a.low, a.high) for a in life.ages)]
    ).T
    axes.fill_between(x, low, high, color=_REAL, alpha=0.15, linewidth=0)
    axes.plot(x, excess, "o-", color=_REAL, label="Older models")
    axes.axhline(life.tolerance, color=_SHUFFLED, linestyle="--", label="Tolerated rise")
    if life.keeps:
        axes.axvline(life.keeps.length / scale, color=_AHEAD, label="Shelf life")
    axes.set(xlabel=f"Age of the model in {word}s", ylabel=f"Rise in {loss.noun}", xlim=(0, None))
    axes.xaxis.set(major_locator=ticker.MaxNLocator(5), major_formatter=_THOUSANDS)
    axes.yaxis.set_major_formatter(ticker.PercentFormatter(1, decimals=0))
    axes.grid(axis="y")


def curve(axes: Axes, found: LearningCurve, loss: LossWords) -> None:
    sizes = np.geomspace(found.points[0].size, 3 * found.size, 40)
    middle, low, high = np.array([list(vars(found.loss_at(size)).values()) for size in sizes]).T
    axes.fill_between(sizes, low, high, color=_AHEAD, alpha=0.15, linewidth=0)
    axes.plot(sizes, middle, color=_AHEAD, label="Fitted curve")
    for fitted, face, name in ((True, _REAL, "Measured"), (False, "white", "Measured further off in time")):
        if points := [(point.size, point.loss) for point in found.points if point.fitted == fitted]:
            axes.plot(*np.array(points).T, "o", color=_REAL, markerfacecolor=face, label=name)
    axes.axvline(found.size, color=_SHUFFLED, linestyle="--", label="Labels at hand")
    _size_axis(axes)
    _loss_axis(axes, loss)


def freshness(axes: Axes, found: LearningCurve, loss: LossWords) -> None:
    sizes, newest, spread = np.array([(p.size, p.newest_loss, p.spread_loss) for p in found.freshness]).T
    axes.plot(sizes, spread, "s--", color=_SHUFFLED, label="From all history")
    axes.plot(sizes, newest, "o-", color=_REAL, label="The newest rows")
    _size_axis(axes)
    _loss_axis(axes, loss)


def policies(axes: Axes, window: WindowAdvice, loss: LossWords) -> None:
    results = window.policies
    changes, margins = np.array([(result.change, result.high - result.change) for result in results]).T
    axes.set_position((0.3, 0.16, 0.66, 0.8))
    axes.axvline(results[0].loss, color=_SHUFFLED, linestyle="--")
    axes.errorbar(
        results[0].loss + changes, range(len(results)), xerr=margins, fmt="o", color=_REAL, capsize=3
    )
    names = {
        "all": "All history",
        "decay": "Fading by half\nin {}",
        "window": "The last\n{}",
        "blend": "A blend",
    }
    axes.set_yticks(range(len(results)), [names[result.kind].format(result.span) for result in results])
    axes.set(xlabel=f"{loss.noun.capitalize()} going forward", ylim=(len(results) - 0.5, -0.5))
    axes.xaxis.set(major_locator=ticker.MaxNLocator(4), major_formatter=_loss_format(loss))
    axes.grid(axis="x")


def _loss_axis(axes: Axes, loss: LossWords, headroom: float = 1.03) -> None:
    axes.set(ylim=(0, axes.get_ylim()[1] * headroom), ylabel=loss.noun.capitalize())
    axes.yaxis.set(
        major_locator=ticker.MaxNLocator(5, steps=[1, 2, 5, 10]), major_formatter=_loss_format(loss)
    )
    axes.grid(axis="y")


def _loss_format(loss: LossWords) -> ticker.Formatter:
    return ticker.FuncFormatter(lambda value, _: f"{100 * value:.4g}%" if loss.is_rate else f"{value:,.6g}")


def _size_axis(axes: Axes) -> None:
    axes.set(xscale="log", xlabel="Labelled rows trained on")
    axes.xaxis.set(
        major_locator=ticker.LogLocator(subs=(1, 3)),
        minor_locator=ticker.NullLocator(),
        major_formatter=_THOUSANDS,
    )
