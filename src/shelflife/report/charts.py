"""The report's charts, as SVG. They hold no text of the user's: names stand in the page round them."""

import io
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

import numpy as np
from matplotlib import dates, style, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from shelflife.data.spans import Span, natural_unit
from shelflife.evaluation.figures import Figures
from shelflife.evaluation.roc import TradeOff
from shelflife.questions.comparison import Contender
from shelflife.questions.drift import Drift
from shelflife.questions.forecast import Forecast
from shelflife.questions.learning_curve import LearningCurve
from shelflife.questions.log_review import LogReview, Stretch
from shelflife.questions.retraining import RetrainingPlan
from shelflife.questions.shelf_life import ShelfLife
from shelflife.questions.window import WindowAdvice
from shelflife.report.words import LossWords
from shelflife.study.summary import DataSummary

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


def _percent(value: float, _: object) -> str:
    return f"{round(100 * value, 9) + 0:,.6g}%"  # adding 0 turns -0 into 0


def svg(draw: Callable[..., None], *arguments: Any) -> str:
    with style.context(["default", _STYLE, {"svg.hashsalt": draw.__name__}]):
        figure = Figure(figsize=(4.6, 3.1))
        # Margins by rule, because a layout engine would draw everything twice.
        axes = figure.add_axes((0.15, 0.16, 0.81, 0.69))
        draw(axes, *arguments)
        ticks = axes.yaxis.get_major_formatter().format_ticks(list(axes.get_yticks()))
        widest = max((len(line) for tick in ticks for line in tick.splitlines()), default=0)
        left = min(0.03 + 0.055 * bool(axes.get_ylabel()) + 0.019 * widest, 0.5)
        axes.set_position((left, 0.16, 0.95 - left, 0.69))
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


def trade_off(axes: Axes, curve: TradeOff, figures: Figures) -> None:
    flagged, caught = figures.flagged.value or 0, figures.caught.value or 0
    widest = min(1, max(4 * flagged, 1.3 * np.interp(0.9, curve.caught, curve.flagged), 1e-6))
    axes.plot([0, 1], [0, 1], ":", color=_SHUFFLED, label="At random")
    axes.plot(curve.flagged, curve.caught, color=_REAL, label="This model")
    axes.plot(flagged, caught, "o", color=_AHEAD, markersize=8, clip_on=False, label="As it decides")
    axes.set(xlim=(0, widest), ylim=(0, 1.02), xlabel="Share of rows flagged", ylabel="Caught")
    axes.grid(axis="y")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set(major_locator=ticker.MaxNLocator(5, steps=[1, 2, 5, 10]), major_formatter=_percent)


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
    _time_axis(axes, is_dated, data.span.unit)
    _loss_axis(axes, loss)


def loss_by_period(axes: Axes, log: LogReview, loss: LossWords) -> None:
    _by_period(axes, log, lambda own: own.loss)
    _loss_axis(axes, loss)


def limit_by_period(axes: Axes, log: LogReview) -> None:
    limit = log.limits[0]
    _by_period(axes, log, lambda own: (own.caught if limit.is_catch else own.flagged).value)
    axes.axhline(limit.share, color=_INK, linestyle=":", label="The limit")
    _loss_axis(axes, LossWords(log.loss_kind))
    axes.set_ylabel("Share caught" if limit.is_catch else "Share flagged")


def ranking_by_period(axes: Axes, log: LogReview) -> None:
    middles = _by_period(axes, log, lambda own: own.roc_auc.value)
    ends = [
        (own.roc_auc.low, own.roc_auc.high) if own.roc_auc.value is not None else (np.nan,) * 2
        for own in log.periods
    ]
    axes.fill_between(middles, *np.array(ends).T, color=_REAL, alpha=0.15, linewidth=0)
    axes.set_ylabel("ROC AUC")
    axes.grid(axis="y")


def intervals(axes: Axes, plan: RetrainingPlan) -> None:
    word, scale = _unit_of(plan.intervals[-1].every)
    every, paid, lost = np.array(
        [(own.every.length / scale, own.retraining_cost, own.decay_cost) for own in plan.intervals]
    ).T
    axes.plot(every, paid, "--", color=_SHUFFLED, label="Retraining")
    axes.plot(every, lost, ":", color=_INK, label="Decay")
    axes.plot(every, paid + lost, color=_REAL, label="Both")
    if plan.every:
        axes.axvline(plan.every.length / scale, color=_AHEAD, label="Least")
    axes.set(xlabel=f"Interval in {word}s", ylabel="Cost", xlim=(0, None), ylim=(0, 3 * plan.total_cost or 1))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set(major_locator=ticker.MaxNLocator(5), major_formatter=_THOUSANDS)


def standings(axes: Axes, models: tuple[Contender, ...], loss: LossWords) -> None:
    points = [(own.loss, own.high - own.behind) for own in models]
    _against_the_first(axes, [f"Model {at}" for at in range(1, len(models) + 1)], points, loss)


def ages(axes: Axes, life: ShelfLife, noun: str) -> None:
    word, scale = _unit_of(life.observed)
    x, excess, low, high = np.array(
        [(0, 0, 0, 0), *((a.age.length / scale, a.excess, a.low, a.high) for a in life.ages)]
    ).T
    axes.fill_between(x, low, high, color=_REAL, alpha=0.15, linewidth=0)
    axes.plot(x, excess, "o-", color=_REAL, label="Older models")
    axes.axhline(life.tolerance, color=_SHUFFLED, linestyle="--", label="Tolerated rise")
    if life.keeps:
        axes.axvline(life.keeps.length / scale, color=_AHEAD, label="Shelf life")
    axes.set(xlabel=f"Age of the model in {word}s", ylabel=f"Change in {noun}", xlim=(0, None))
    axes.xaxis.set(major_locator=ticker.MaxNLocator(5), major_formatter=_THOUSANDS)
    axes.yaxis.set_major_formatter(_percent)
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
    names = {
        "all": "All history",
        "decay": "Fading by half\nin {}",
        "window": "The last\n{}",
        "blend": "A blend",
    }
    points = [(own.loss, own.high - own.change) for own in window.policies]
    _against_the_first(axes, [names[own.kind].format(own.span) for own in window.policies], points, loss)


def _against_the_first(
    axes: Axes, names: list[str], points: list[tuple[float, float]], loss: LossWords
) -> None:
    """Each point is a loss, and the margin of its difference from the first."""
    losses, margins = np.array(points).T
    axes.axvline(losses[0], color=_SHUFFLED, linestyle="--")
    axes.errorbar(losses, range(len(names)), xerr=margins, fmt="o", color=_REAL, capsize=3)
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel=f"{loss.noun.capitalize()} going forward", ylim=(len(names) - 0.5, -0.5))
    axes.xaxis.set(major_locator=ticker.MaxNLocator(4), major_formatter=_loss_format(loss))
    axes.grid(axis="x")


def _by_period(axes: Axes, log: LogReview, value: Callable[[Stretch], float | None]) -> Any:
    middles: Any = [own.start + (own.end - own.start) / 2 for own in log.periods]  # type: ignore[operator]
    axes.plot(middles, np.array(list(map(value, log.periods)), dtype=float), "o-", color=_REAL)
    for own in filter(None, (log.before, log.after)):
        ends: Any = [own.start, own.end]
        axes.plot(ends, np.array([value(own)] * 2, dtype=float), "--", color=_AHEAD)
    _time_axis(axes, isinstance(log.overall.end, datetime), log.time_unit)
    return middles


def _time_axis(axes: Axes, is_dated: bool, unit: str) -> None:
    if is_dated:
        locator = dates.AutoDateLocator(minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
        axes.xaxis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    else:
        axes.xaxis.set(major_locator=ticker.MaxNLocator(4), major_formatter=_THOUSANDS)
        axes.set_xlabel("Row" if unit == "rows" else "Time")


def _unit_of(span: Span) -> tuple[str, int]:
    return {"rows": ("row", 1), "units": ("time unit", 1)}.get(span.unit) or natural_unit(span.length)


def _loss_axis(axes: Axes, loss: LossWords, headroom: float = 1.03) -> None:
    axes.set(ylim=(0, axes.get_ylim()[1] * headroom), ylabel=loss.noun.capitalize())
    axes.yaxis.set(
        major_locator=ticker.MaxNLocator(5, steps=[1, 2, 5, 10]), major_formatter=_loss_format(loss)
    )
    axes.grid(axis="y")


def _loss_format(loss: LossWords) -> ticker.Formatter:
    return ticker.FuncFormatter(
        _percent if loss.is_rate else lambda value, _: f"{round(value, 12) + 0:,.10g}"
    )


def _size_axis(axes: Axes) -> None:
    axes.set(xscale="log", xlabel="Labelled rows trained on")
    axes.xaxis.set(
        major_locator=ticker.LogLocator(subs=(1, 3)),
        minor_locator=ticker.NullLocator(),
        major_formatter=_THOUSANDS,
    )
