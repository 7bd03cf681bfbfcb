"""A closer look at the newest rows.

No forward test trains on the last tenth, so none can show what to do about a change within it. If the newest
predictions went badly wrong, or a class is new, the tests are run again inside that stretch.
"""

import numpy as np

from shelflife.backtest.engine import Backtest
from shelflife.backtest.forward import ForwardTests
from shelflife.backtest.policy import PolicySearch
from shelflife.data.timeline import moment_text
from shelflife.evaluation.predictions import Predictions
from shelflife.evaluation.statistics import Paired
from shelflife.history.findings import Finding

_NEWEST = 0.25  # of the rows: the ordinary tests follow a change that is older
_FEWEST_ROWS, _FEWEST_OF_A_CLASS, _FEWEST_CHANGES = 40, 10, 12
_WORSE, _STANDARD_ERRORS = 1.4, 4
_LEAST_GAIN, _LEVEL, _BLOCKS = 0.25, 0.01, 12


def best_search(backtest: Backtest) -> PolicySearch:
    """The search over the whole history, or the one after a recent change if its policy does clearly better there."""
    study, search = backtest.study, PolicySearch(ForwardTests(backtest))
    if study.too_few or len(search.forward.trials) < 3:
        return search
    new_class = _start_of_a_new_class(search)
    if not (start := new_class or _start_of_trouble(search)):
        return search
    if np.count_nonzero(np.diff(study.labels[start:])) < _FEWEST_CHANGES:  # a few long runs prove no new rule
        return search
    closer = PolicySearch(ForwardTests(backtest, since=start))
    if not (trials := closer.forward.trials):
        return search
    shares = dict(zip(search.forward.memories, search.final.mix, strict=True))
    usual, own = (
        Predictions.joined([trial.blended(mix) for trial in trials])
        for mix in (np.array([shares.get(memory, 0) for memory in closer.forward.memories]), closer.final.mix)
    )
    gains = usual.scores - own.scores
    share = usual.mean(gains) / max(usual.mean(usual.scores), 1e-12)
    if new_class:  # the tests have even fewer of its rows to learn from than the model will, so less is asked
        is_better = share > -_LEAST_GAIN and gains[~np.isin(usual.labels, study.labels[:start])].sum() > 0
    else:
        is_better = share > _LEAST_GAIN and Paired(usual.block_means(gains, _BLOCKS)).p_value < _LEVEL
    if not is_better:
        return search
    span, rows = (
        study.timeline.between(start, len(study)),
        round(study.weights(np.arange(start, len(study))).sum()),
    )
    what = "A new class began" if new_class else "The relation to the label changed"
    when = (
        f"row {study.timeline.rows[start] + 1:,}"
        if span.unit == "rows"
        else moment_text(study.timeline.moment(start))
    )
    message = f"{what} at about {when}. The policy and the forecast rest on the {rows:,} rows since then."
    study.findings.append(Finding("recent_change", "warning", message, rows, span=span))
    return closer


def _start_of_a_new_class(search: PolicySearch) -> int:
    """Where a class is first seen, if that is late."""
    labels, n_rows = search.study.labels, len(search.study)
    _, firsts, counts = np.unique(labels, return_index=True, return_counts=True)
    is_new = (
        (firsts > (1 - _NEWEST) * n_rows) & (counts >= _FEWEST_OF_A_CLASS) & (firsts <= n_rows - _FEWEST_ROWS)
    )
    return search.study.timeline.edge_before(int(firsts[is_new].min())) if is_new.any() else 0


def _start_of_trouble(search: PolicySearch) -> int:
    """The likeliest start of a rise in the forward scores that lasts to the end, and has no like in the past."""
    forward, n_rows = search.forward, len(search.study)
    stops = [*forward.origins[1:], n_rows]
    tests = [choice.predictions(trial) for trial, choice in zip(forward.blocks, search.choices, strict=True)]
    tested = Predictions.joined(tests)
    lengths = np.arange(_FEWEST_ROWS, min(int(_NEWEST * n_rows), len(tested) // 2))
    if not len(lengths):
        return 0
    recent = tested[-2 * lengths[-1] - 2 :]
    sums, masses = (recent.scores * recent.weights)[::-1].cumsum(), recent.weights[::-1].cumsum()
    after = sums[lengths - 1] / masses[lengths - 1]
    before = (sums[-1] - sums[lengths - 1]) / (masses[-1] - masses[lengths - 1])
    noise = (
        np.std(recent.scores * recent.weights)
        / recent.weights.mean()
        * np.sqrt(1 / lengths + 1 / (len(recent) - lengths))
    )
    best = int(np.argmax(rises := (after - before) / (noise + 1e-12)))
    start = n_rows - int(lengths[best])
    earlier = [test.mean(test.scores) for test, stop in zip(tests, stops, strict=True) if stop <= start][1:]
    is_trouble = rises[best] > _STANDARD_ERRORS and after[best] > _WORSE * max([before[best], *earlier])
    return search.study.timeline.edge_near(start) % n_rows if is_trouble else 0
