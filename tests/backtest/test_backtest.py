import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier

from shelflife import InputError, audit
from shelflife.backtest import engine as backtest
from shelflife.backtest.engine import Backtest, Split
from shelflife.data.spans import Span
from shelflife.study.given import GivenRoles
from shelflife.study.intake import resolve
from shelflife.study.recipe import Settings
from shelflife.study.study import Study
from tests.streams import spied_on, stream


def engine(X, y, estimator="logistic", max_rows=None, gap=0, **options):
    settings = Settings(estimator, None, None, Span(gap, "rows"), 0, (), 0.1, max_rows)
    return Backtest(Study.of(*resolve(X, y, GivenRoles(), settings)), 1, **options)


@pytest.mark.usefixtures("few_blocks")
@pytest.mark.parametrize("estimator", ["logistic", "boost", "fuzzy", "svm", ExtraTreesClassifier(3)])
def test_the_result_does_not_depend_on_n_jobs(estimator, monkeypatch):
    monkeypatch.setattr(backtest, "_WORTH_PROCESSES", 0)
    X, y = stream(400, turn=1)
    asked = {} if estimator == "logistic" else {"questions": ["forecast"]}
    one, two = (audit(X, y, estimator=estimator, n_jobs=n_jobs, **asked).to_dict() for n_jobs in (1, 2))
    assert one == two


@pytest.mark.parametrize("estimator", ["boost", "logistic", "fuzzy", "svm"])
def test_probability_columns_line_up_when_a_class_is_absent_from_training(estimator):
    y = np.repeat(["a", "c", "b"], 60)
    X = (np.repeat([0.0, 10.0, 5.0], 60) + np.tile(np.linspace(0, 1, 60), 3))[:, None]
    probabilities = (
        engine(X, y, estimator).predict([Split(np.arange(120), np.array([30, 90]))], "")[0].probabilities
    )
    assert probabilities.argmax(axis=1).tolist() == [0, 2]
    assert probabilities[:, 1].max() < 0.01


def test_each_distinct_split_is_fitted_once_and_progress_is_told():
    told = []
    fitter = engine(*stream(100), progress=lambda *step: told.append(step))
    splits = [Split(np.arange(stop), np.arange(80, 100)) for stop in (50, 60, 50)]
    first, again = fitter.predict(splits, "q"), fitter.predict(splits[:1], "q")
    assert told == [("q", 1, 2), ("q", 2, 2)]
    assert np.array_equal(first[2].probabilities, again[0].probabilities)


def test_thinning_keeps_the_rare_class_and_its_odds():
    X, y = stream(60_000, offset=-8)
    whole, thinned = engine(X, y), engine(X, y, max_rows=5000)
    assert len(thinned.study) == 5000
    assert thinned.study.labels.sum() == y.sum()
    rows = np.arange(5000)
    (own,) = thinned.predict([Split(rows, rows)], "")
    assert own.mean(own.probabilities[:, 1]) == pytest.approx(y.mean(), rel=0.15)
    assert thinned.study.size(rows) == len(whole.study)


def test_forward_fits_see_only_labels_that_had_arrived():
    rng = np.random.default_rng(0)
    time = rng.permutation(600) // 3
    log = spied_on(
        lambda spy: audit(
            time[:, None] * 1.0,
            rng.integers(2, size=600),
            time,
            spy,
            gap="7 units",
            questions=["shelf_life"],
            n_jobs=1,
        )
    )
    assert log and all(fit["train"].max() + 7 < fit["test"].min() for fit in log)


def test_no_fit_parts_a_group():
    boards = np.repeat(np.arange(90), 7)
    y = np.random.default_rng(0).integers(2, size=630)
    log = spied_on(lambda spy: audit(boards[:, None] * 1.0, y, None, spy, groups=boards, n_jobs=1))
    assert len(log) > 100
    assert not any(set(fit["train"]) & set(fit["test"]) for fit in log)


def test_groups_and_privileged_features_follow_their_rows():
    rng = np.random.default_rng(0)
    ids = np.arange(300.0)
    options = {"time": rng.permutation(300), "correcting_groups": ids % 3, "privileged": -ids, "n_jobs": 1}
    log = spied_on(lambda spy: audit(ids[:, None], rng.integers(2, size=300), estimator=spy, **options))
    for fit in log:
        assert fit["width"] == 1
        assert np.array_equal(fit["groups"], fit["train"] % 3)
        assert np.array_equal(fit["privileged"][:, 0], -fit["train"])


@pytest.mark.parametrize(
    ("options", "words"), [({"n_jobs": "2"}, "n_jobs= cannot be '2'"), ({"costs": [[0, 1], [1]]}, "2 by 2")]
)
def test_bad_settings_are_named(options, words):
    with pytest.raises(InputError, match=words):
        audit(*stream(100), estimator="logistic", **options)
