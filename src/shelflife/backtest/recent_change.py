"""A closer look at the newest rows.

No forward test trains on the last tenth, so none can show what to do about a change within it. If the newest
predictions went badly wrong, or a class is new, the tests are run again inside that stretch.
"""

from dataclasses import dataclass, replace

import numpy as np

from shelflife.backtest.choice import Choice, choose
from shelflife.backtest.engine import Backtest
from shelflife.backtest.forward import ForwardTests
from shelflife.backtest.kfold import KFolds
from shelflife.data.timeline import moment_text
from shelflife.evaluation.decay import find_late_rise
from shelflife.evaluation.predictions import Predictions
from shelflife.evaluation.statistics import Paired
from shelflife.history.findings import Finding
from shelflife.study.study import Study

_NEWEST = 0.25  # of the rows: the ordinary tests follow a change that is older
_FEWEST_ROWS, _FEWEST_OF_A_CLASS, _FEWEST_CHANGES = 40, 10, 12
_WORSE = 1.4  # times the score of any earlier test
_LEAST_GAIN, _LEVEL, _BLOCKS = 0.25, 0.01, 12


@dataclass(frozen=True, eq=False)
class Plan:
    """What to train, and what to forecast by. They differ only if a change is too recent for any forward test."""

    shipped: Choice
    tested: Choice
    findings: list[Finding]


def best_plan(backtest: Backtest) -> Plan:
    """From the whole history, or from the rows since a recent change if that does clearly better there."""
    study, forward = backtest.study, ForwardTests(backtest)
    objective, kfolds = study.recipe.objective, KFolds.of(backtest)
    usual = choose(forward.record(), objective, lambda: kfolds.at_random(range(1), "forecast")[0])
    plan = Plan(usual, usual, forward.findings())
    if study.data.too_few or len(usual.record.tests) < 3:
        return plan
    new_class = _start_of_a_new_class(study)
    start = new_class or study.edge_near(start_of_trouble(usual) or 0) % len(study)
    # Long runs of one label prove no rule.
    if not start or np.count_nonzero(np.diff(study.labels[start:])) < _FEWEST_CHANGES:
        return plan

    closer = ForwardTests(backtest, forward.lineup.with_change_at(float(study.passed[start])))
    span, rows = study.timeline.between(start, len(study)), round(study.passed[-1] - study.passed[start])
    when = moment_text(study.timeline.moment(start))
    when = f"row {study.timeline.rows[start] + 1:,}" if span.unit == "rows" else when
    began = f"{'A new class began' if new_class else 'The relation to the label changed'} at about {when}."

    def found(consequence: str) -> list[Finding]:
        return [
            *plan.findings,
            Finding("recent_change", "warning", f"{began} {consequence}", rows, span=span),
        ]

    if _is_better(choice := choose(closer.record(), objective), usual, study, new_class):
        return Plan(
            choice, choice, found(f"The policy and the forecast rest on the {rows:,} rows since then.")
        )
    if not study.recipe.settings.gap.length:
        return plan
    # The gap leaves forward tests too little of the stretch. Two halves of it can still choose, though not forecast.
    everything = np.arange(len(study))
    first, second, third, fourth = np.array_split(np.arange(start, len(study)), 4)
    halves = np.r_[first, fourth], np.r_[second, third]
    tests = closer.tested([(study.apart_from(np.delete(everything, half), half), half) for half in halves])
    if not _is_better(choice := choose(closer.record_of(tests), objective), usual, study, new_class):
        return plan
    consequence = (
        f"The model favours the {rows:,} rows since then. Labels come too late for a forward test of that yet, "
        "so the forecast is of a model that does not."
    )
    return Plan(choice, usual, found(consequence))


def start_of_trouble(choice: Choice) -> float | None:
    """The position from which the forward scores are worse to the end, in a way that has no like in the past."""
    record = choice.record
    tables, positions = list(map(choice.blended, record.blocks)), [test.positions for test in record.blocks]
    tested, position = Predictions.joined(tables), np.concatenate(positions)
    first = find_late_rise(tested, _FEWEST_ROWS, int(np.sum(position >= (1 - _NEWEST) * record.known.rows)))
    if first is None:
        return None
    before = [table for table, rows in zip(tables, positions, strict=True) if rows[-1] < position[first]]
    after, *earlier = (
        table.mean(table.scores) for table in (tested[first:], *(before[1:] or [tested[:first]]))
    )
    return float(position[first]) if after > _WORSE * max(earlier) else None


def _is_better(closer: Choice, usual: Choice, study: Study, new_class: int) -> bool:
    if not closer.record.tests or (usual.point.threshold and not closer.point.threshold):
        return False
    as_usual = replace(closer, mix=np.pad(usual.mix, (0, len(closer.mix) - len(usual.mix))))
    old, new = (
        Predictions.joined(list(map(choice.blended, closer.record.tests))) for choice in (as_usual, closer)
    )
    gains = old.scores - new.scores
    share = old.mean(gains) / max(old.mean(old.scores), 1e-12)
    if new_class:  # the tests have even fewer of its rows to learn from than the model will, so less is asked
        return bool(share > -_LEAST_GAIN and gains[~np.isin(old.labels, study.labels[:new_class])].sum() > 0)
    return share > _LEAST_GAIN and Paired(old.block_means(gains, _BLOCKS)).p_value < _LEVEL


def _start_of_a_new_class(study: Study) -> int:
    """Where a class is first seen, if that is late."""
    _, firsts, counts = np.unique(study.labels, return_index=True, return_counts=True)
    is_late = (study.passed[firsts] > (1 - _NEWEST) * study.data.volume) & (
        firsts <= len(study) - _FEWEST_ROWS
    )
    is_new = is_late & (counts >= _FEWEST_OF_A_CLASS)
    return study.timeline.edge_before(int(firsts[is_new].min())) if is_new.any() else 0
