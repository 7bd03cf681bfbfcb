import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score, log_loss
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_validate
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from shelflife import InputError, SVMPlusClassifier
from shelflife.learners.svm import workers
from shelflife.learners.svm.fitted import FittedMachines
from tests.svm import oracle

X, y, groups, privileged = oracle.sample(120)


@parametrize_with_checks(
    [
        SVMPlusClassifier(),
        SVMPlusClassifier(multi_class="ovr"),
        *(
            SVMPlusClassifier(form=form, **settings)
            for form in ("regularized", "matrix")
            for settings in (
                {"correcting_gamma": 0.5},
                {"correcting_gamma": 0.5, "max_weight": None},
                {"n_groups": 2, "cluster_label_weight": 10},
                {"correcting_kernel": "identity"},
            )
        ),
        SVMPlusClassifier(form="matrix"),
    ]
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    "settings", [{}, {"class_weight": "balanced"}, {"class_weight": {1: 5}}, {"kernel": "linear"}]
)
def test_without_side_information_it_is_the_ordinary_svm(classes, settings):
    X, y, _, _ = oracle.sample(1000, classes=classes)
    y[:200] = 0
    ours, theirs = SVMPlusClassifier(**settings).fit(X, y), SVC(tol=1e-5, **settings).fit(X, y)
    assert ours.form_ == "plain"
    # A vote flips where a duel is drawn to within the tolerance.
    assert np.quantile(np.abs(ours.decision_function(X) - theirs.decision_function(X)), 0.99) < 0.01


def test_one_against_the_rest():
    X, y, _, _ = oracle.sample(200, classes=3)
    right = OneVsRestClassifier(SVC()).fit(X, y).decision_function(X)
    assert SVMPlusClassifier(multi_class="ovr").fit(X, y).decision_function(X) == pytest.approx(
        right, abs=0.01
    )


@pytest.mark.parametrize("form", ["matrix", "regularized"])
def test_each_duel_is_the_machine_for_its_two_classes(form):
    X, y, groups, privileged = oracle.sample(150, classes=3)
    model = SVMPlusClassifier(form=form, gamma=0.3, correcting_gamma=0.5, scale_privileged=False)
    biases = [
        clone(model).fit(X[y != out], y[y != out], None, groups[y != out], privileged[y != out]).intercept_[0]
        for out in (2, 1, 0)
    ]
    assert model.fit(X, y, None, groups, privileged).intercept_ == pytest.approx(biases, abs=0.01)


def test_privileged_features_lower_the_error():
    def error(seed, informed):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(1100, 20))
        signal = X.sum(axis=1) / 20**0.5
        y = np.sign(signal + 0.5 * rng.normal(size=1100))
        model = SVMPlusClassifier(kernel="linear", correcting_penalty=0.01 if informed else 1.0)
        return 1 - model.fit(X[:100], y[:100], privileged=(y * signal)[:100] if informed else None).score(
            X[100:], y[100:]
        )

    assert np.mean([error(seed, False) - error(seed, True) for seed in range(8)]) > 0.02


def test_privileged_units_do_not_matter():
    one, other = (
        SVMPlusClassifier().fit(X, y, privileged=privileged * unit + 7) for unit in (1, [1e6, 1e-3])
    )
    assert one.decision_function(X) == pytest.approx(other.decision_function(X), abs=0.01)


@pytest.mark.parametrize(
    "labels",
    [
        [("line", int(group)) for group in groups],
        [[None, "b", 3][group] for group in groups],
        np.array([np.nan, 1.5, 2.5])[groups],
        np.array(["NaT", "2024-01", "2024-02"], "datetime64[M]")[groups],
        pd.Series(np.array([pd.NA, "b", "c"], object)[groups], index=np.zeros(120), dtype="string"),
        pl.Series([[None, "b", "c"][group] for group in groups]),
        pd.DataFrame({"line": groups}),
    ],
)
def test_groups_are_any_labels(labels):
    assert adjusted_rand_score(SVMPlusClassifier().fit(X, y, groups=labels).groups_, groups) == 1


@pytest.mark.parametrize("method", ["kmeans", "kmedoids", "hierarchical"])
def test_clustering_finds_the_groups(method):
    model = SVMPlusClassifier(n_groups=3, clustering=method)
    assert adjusted_rand_score(model.fit(X + 20 * groups[:, None], y).groups_, groups) == 1
    assert adjusted_rand_score(model.fit(X, y, privileged=groups).groups_, groups) == 1
    assert (
        adjusted_rand_score(model.set_params(n_groups=2, cluster_label_weight=10).fit(X, y).groups_, y) == 1
    )


@pytest.mark.parametrize(("routing", "name"), [(True, "groups"), (False, "correcting_groups")])
def test_side_information_follows_its_rows_through_model_selection(routing, name):
    folds, side = KFold(3, shuffle=True, random_state=0), {name: groups, "privileged": privileged}

    def total(model, X, y):
        return model.decision_function(X).sum()

    right = [
        total(SVMPlusClassifier().fit(X[train], y[train], None, groups[train], privileged[train]), X[test], y)
        for train, test in folds.split(X)
    ]
    with sklearn.config_context(enable_metadata_routing=routing):
        scores = cross_validate(SVMPlusClassifier(), X, y, cv=folds, params=side, scoring=total)["test_score"]
        search = GridSearchCV(SVMPlusClassifier(), {"C": [1.0]}, cv=folds, scoring=total).fit(X, y, **side)
    assert scores == pytest.approx(right)
    assert search.best_score_ == pytest.approx(np.mean(right))


@pytest.mark.parametrize("routing", [True, False])
def test_the_splitter_can_have_other_groups(routing):
    with sklearn.config_context(enable_metadata_routing=routing):
        search = GridSearchCV(SVMPlusClassifier(), {"C": [1.0]}, cv=GroupKFold(3))
        search.fit(X, y, groups=np.arange(120) // 10, correcting_groups=groups)
    assert adjusted_rand_score(search.best_estimator_.groups_, groups) == 1


@pytest.mark.parametrize("classes", [2, 3])
def test_probabilities_are_calibrated_on_new_rows(classes):
    X, y, groups, _ = oracle.sample(4600, classes=classes)
    model = SVMPlusClassifier(probability=True).fit(X[:600], y[:600], groups=groups[:600])
    found = model.predict_proba(X[600:])
    assert found.max(axis=1).mean() == pytest.approx(np.mean(found.argmax(axis=1) == y[600:]), abs=0.04)
    assert log_loss(y[600:], found) < 0.9 * np.log(classes)
    assert not hasattr(SVMPlusClassifier(), "predict_proba")


def test_probabilities_with_a_class_of_one_row():
    found = SVMPlusClassifier(probability=True).fit(X, np.r_[2, y[1:]]).predict_proba(X)
    assert found.shape == (120, 3)
    assert 0 < found[:, 2].mean() < 0.05


@pytest.mark.parametrize(
    ("form", "classes", "features"), [("regularized", 2, 10), ("regularized", 2, 70), ("matrix", 3, 10)]
)
def test_threads_do_not_change_the_model(form, classes, features, monkeypatch):
    monkeypatch.setattr(workers, "_WORTH_A_THREAD", 1)
    X, y, groups, _ = oracle.sample(900, features, classes=classes)

    def values(n_jobs):
        return SVMPlusClassifier(form=form, n_jobs=n_jobs).fit(X, y, groups=groups).decision_function(X)

    with ThreadPoolExecutor(3) as pool:
        alone, *others = pool.map(values, [1, 1, 3])
    assert all(np.array_equal(alone, other) for other in others)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "settings",
    [
        {
            "probability": True,
            "class_weight": {"a": np.float64(2)},
            "correcting_gamma": {0: 1, 1: 2, 2: "scale"},
        },
        {"kernel": "linear"},
        {"kernel": "poly", "multi_class": "ovr"},
        {"kernel": "precomputed"},
    ],
)
def test_plain_data_round_trip(settings, classes):
    X, y, groups, privileged = oracle.sample(60, classes=classes)
    X = X @ X.T if settings.get("kernel") == "precomputed" else pd.DataFrame(X, columns=list("pqrs"))
    model = SVMPlusClassifier(**settings).fit(X, np.array(list("abc"))[y], None, groups, privileged)
    text = json.dumps(
        model.state().to_data(), default=lambda array: {"array": array.tolist(), "shape": array.shape}
    )
    data = json.loads(text, object_hook=lambda d: np.reshape(d["array"], d["shape"]) if "array" in d else d)
    for copy in (
        SVMPlusClassifier.from_state(FittedMachines.from_data(data)),
        pickle.loads(pickle.dumps(model)),
    ):
        assert copy.get_params() == model.get_params()
        for method in ["predict", "decision_function"] + ["predict_proba"] * model.probability:
            assert np.array_equal(getattr(copy, method)(X), getattr(model, method)(X))


def test_what_cannot_be_stored_or_loaded_is_refused():
    with pytest.raises(InputError, match="kernel is a function"):
        SVMPlusClassifier(kernel=lambda a, b: a @ b.T).fit(X, y).state().to_data()
    data = SVMPlusClassifier().fit(X, y).state().to_data()
    data["decision"]["vectors"] = data["decision"]["vectors"][:-1]
    with pytest.raises(InputError, match="damaged"):
        SVMPlusClassifier.from_state(FittedMachines.from_data(data))


@pytest.mark.parametrize(
    ("kernel", "part", "value"),
    [("rbf", "coefficients", np.nan), ("rbf", "vectors", np.inf), ("precomputed", "vectors", -1)],
)
def test_stored_numbers_that_would_give_wrong_decisions_are_refused(kernel, part, value):
    data = SVMPlusClassifier(kernel=kernel).fit(X @ X.T, y).state().to_data()
    data["decision"][part][0, 0] = value
    with pytest.raises(InputError, match="damaged"):
        SVMPlusClassifier.from_state(FittedMachines.from_data(data))


def spoiled(values):
    values = values.copy()
    values[7, 1] = np.nan
    return values


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ({"form": "matrix", "correcting_kernel": "linear"}, {}, "never negative"),
        ({}, {"groups": groups[1:]}, "groups has 119 rows, but X has 120"),
        ({}, {"groups": [[1]] * 120}, "hashable"),
        ({}, {"privileged": privileged[1:]}, "privileged has 119 rows"),
        ({}, {"privileged": ["text"] * 120}, "encode any text"),
        ({}, {"privileged": spoiled(privileged)}, "privileged holds NaN in row 7, column 1"),
        ({}, {"X": spoiled(X)}, "X holds NaN in row 7, column 1"),
        ({}, {"y": ["ok"] * 120}, "one class, 'ok'"),
        ({}, {"y": [None, *y[1:]]}, "missing labels"),
        ({"random_state": "seven"}, {}, "random_state must be"),
        ({"correcting_gamma": {0: -1}}, {}, "correcting_gamma must be 'scale' or 'auto' or a number above 0"),
        ({}, {"sample_weight": y}, "one class, 1"),
        ({}, {"sample_weight": -np.ones(120)}, "negative"),
        ({}, {"constraint_matrix": np.eye(119)}, "a column for each of the 120 rows"),
        ({}, {"constraint_matrix": np.eye(120)[1:]}, "Column 0 of constraint_matrix is all zero"),
        ({}, {"constraint_matrix": -np.eye(120)}, "negative"),
        ({"n_groups": 2}, {"groups": groups}, "Both groups and n_groups"),
        ({"correcting_gamma": {0: 1.0}}, {"groups": groups}, "no entry for group"),
        ({"kernel": "rfb"}, {}, "Did you mean 'rbf'"),
        ({"kernel": "exponential", "degree": 3}, {}, "2 or less"),
        ({"kernel": "poly", "gamma": 1e200}, {}, "overflows"),
        ({"kernel": "precomputed"}, {}, "must be square"),
        ({"kernel": lambda a, b: a[:, 0]}, {}, "matrix of all pairs"),
        ({"C": 0}, {}, "C must be a number above 0"),
        ({"class_weight": {"1": 2}}, {}, "class_weight names '1'"),
        ({"cache_size": 0.001}, {}, "cache_size of at least 1 MB"),
    ],
)
def test_bad_input_is_named(settings, arguments, message):
    with pytest.raises(InputError, match=message):
        SVMPlusClassifier(**settings).fit(**{"X": X, "y": y, **arguments})


def test_an_interior_point_that_cannot_fit_is_refused_at_once():
    X, y, _, _ = oracle.sample(50_000)
    with pytest.raises(InputError, match=r"50,000 rows need a cache_size.*solver='auto'"):
        SVMPlusClassifier(solver="interior").fit(X, y)


def test_prediction_refuses_bad_rows():
    model = SVMPlusClassifier().fit(X, y)
    with pytest.raises(InputError, match="NaN in row 7"):
        model.predict(spoiled(X))
    with pytest.raises(InputError, match="3 features"):
        model.predict(X[:, :3])
