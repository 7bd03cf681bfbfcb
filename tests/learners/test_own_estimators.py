"""Any scikit-learn classifier, with the real libraries as people configure them."""

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from catboost import CatBoostClassifier
from imblearn.ensemble import BalancedRandomForestClassifier
from imblearn.over_sampling import SMOTE, SMOTENC
from imblearn.pipeline import make_pipeline as sampling_pipeline
from imblearn.under_sampling import RandomUnderSampler
from lightgbm import LGBMClassifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, LinearSVC
from xgboost import XGBClassifier
from xgboost.callback import EarlyStopping

from shelflife import AdaptiveClassifier, InputError, audit, load, save
from shelflife.data.schema import Features
from shelflife.learners.base import Examples, Inputs
from shelflife.learners.estimator import EstimatorLearner
from tests.streams import stream

FAST = {"iterations": 12, "learning_rate": 0.5, "depth": 3}


def shops(rows=2400, library="pandas", count=60):
    """The label follows from a column with more categories than indicators would cover."""
    rng = np.random.default_rng(0)
    shop = rng.integers(count, size=rows)
    X = pd.DataFrame(
        {"t": np.arange(rows), "plant": 1, "a": rng.normal(size=rows), "shop": [f"s{at}" for at in shop]}
    )
    X = {"pandas": X, "category": X.astype({"shop": "category"}), "polars": pl.DataFrame(X.to_dict("list"))}[
        library
    ]
    return X, np.where(shop % 2, "bad", "good")


def fit(estimator, X, y, **settings):
    return AdaptiveClassifier(estimator, n_jobs=1, **settings).fit(
        X, y, time="t" if hasattr(X, "columns") else None
    )


def reopened(model, path):
    save(model, path)
    try:
        return load(path)
    except InputError as refusal:
        return load(path, str(refusal).split("trusted=", 1)[1].split("'")[1::2])


@pytest.mark.parametrize(
    ("estimator", "library"),
    [
        (XGBClassifier(n_estimators=8, enable_categorical=True, monotone_constraints={"a": 1}), "category"),
        (XGBClassifier(n_estimators=8, enable_categorical=True, early_stopping_rounds=3), "polars"),
        (LGBMClassifier(n_estimators=9, min_data_per_group=5, monotone_constraints=[0, 1, 0]), "pandas"),
        (
            LGBMClassifier(
                n_estimators=9, min_data_per_group=5, early_stopping_round=3, class_weight={"bad": 2}
            ),
            "polars",
        ),
        (CatBoostClassifier(**FAST, cat_features=["shop"], class_weights={"bad": 2, "good": 1}), "pandas"),
        (make_pipeline(CatBoostClassifier(**FAST, cat_features=[2], early_stopping_rounds=3)), "polars"),
        (HistGradientBoostingClassifier(max_iter=8, min_samples_leaf=5, learning_rate=0.5), "pandas"),
        (  # XGBoost's default splits off one category at a time, and four trees would not reach them all
            CalibratedClassifierCV(
                XGBClassifier(n_estimators=4, enable_categorical=True, max_cat_to_onehot=4), cv=2
            ),
            "pandas",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
@pytest.mark.usefixtures("few_blocks")
def test_libraries_that_read_categories_get_the_users_own_columns(
    estimator, library, tmp_path, monkeypatch, capfd
):
    monkeypatch.chdir(tmp_path)
    X, y = shops(library=library)
    model = fit(estimator, X[:2000], y[:2000])
    assert model.data_.features == ("plant", "a", "shop")
    assert model.score(X[2000:], y[2000:]) > 0.97
    assert not any("failed" in note for note in model.data_.notes)
    assert (capfd.readouterr().out, list(tmp_path.iterdir())) == ("", [])
    new = pl.DataFrame({"a": [0.0, None, 0.0], "plant": 1, "shop": [" S1", None, "new"]})
    with pytest.warns(UserWarning, match="'shop'"):
        assert np.array_equal(reopened(model, tmp_path / "m").predict_proba(new), model.predict_proba(new))
        assert model.predict(new)[0] == "bad"


@pytest.mark.usefixtures("few_blocks")
def test_the_model_that_is_audited_is_the_users_own():
    X, y = shops(900, "category")
    own = XGBClassifier(n_estimators=3, enable_categorical=True, n_jobs=1)
    (member,) = fit(own, X, y).model_.members
    own.fit(X.drop(columns="t"), y == "good")
    assert member.estimator.get_booster().get_dump() == own.get_booster().get_dump()


@pytest.mark.parametrize(
    "estimator",
    [
        XGBClassifier(n_estimators=6),
        XGBClassifier(n_estimators=6, objective="multi:softprob", num_class=3),
        CatBoostClassifier(**FAST),
        CatBoostClassifier(**FAST, class_names=["2", "10", "1"]),
        SVC(decision_function_shape="ovo"),
        sampling_pipeline(SMOTE(), StandardScaler(), LogisticRegression()),
        sampling_pipeline(RandomUnderSampler(), XGBClassifier(n_estimators=6)),
        BalancedRandomForestClassifier(5),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
@pytest.mark.usefixtures("few_blocks")
def test_text_labels_that_sort_oddly_and_a_class_that_comes_late(estimator):
    a = np.random.default_rng(0).normal(size=900)
    a[:200] = np.where(np.abs(a[:200]) < 0.5, 1, a[:200])
    X, y = (
        pd.DataFrame({"t": np.arange(900), "a": a}),
        np.array(["1", "10", "2"])[np.digitize(a, [-0.5, 0.5])],
    )
    assert fit(estimator, X, y).score(X, y) > 0.93


def used_callback():
    """As a fit on a training and a validation set leaves it, with a score that later fits cannot beat."""
    X, callback = np.arange(200.0)[:, None], EarlyStopping(rounds=5, data_name="validation_1")
    y = X[:, 0] > 99
    XGBClassifier(callbacks=[callback], n_jobs=1).fit(X, y, eval_set=[(X, y)] * 2, verbose=False)
    return callback


def boosters_that_stop_early():
    for alias in ("early_stopping_round", "early_stopping_rounds", "early_stopping", "n_iter_no_change"):
        yield LGBMClassifier(n_estimators=300, num_leaves=8, **{alias: 5})
    for callback in (EarlyStopping(rounds=5), used_callback()):
        yield XGBClassifier(n_estimators=300, max_depth=3, learning_rate=0.1, callbacks=[callback])
    for detector in ({"od_wait": 5}, {"od_type": "Iter"}, {"od_pval": 0.01}):
        yield CatBoostClassifier(iterations=300, depth=3, learning_rate=0.1, **detector)
    booster = LGBMClassifier(n_estimators=300, num_leaves=8, n_iter_no_change=5)
    yield make_pipeline(StandardScaler(), booster)
    yield make_pipeline(StandardScaler(), make_pipeline(booster))
    yield sampling_pipeline(StandardScaler(), SMOTE(), booster)
    yield make_pipeline(
        StandardScaler(), XGBClassifier(n_estimators=300, learning_rate=0.05, early_stopping_rounds=5)
    )


@pytest.mark.filterwarnings("error:.*eval_set")
@pytest.mark.parametrize(
    "estimator", list(boosters_that_stop_early()), ids=lambda estimator: type(estimator).__name__
)
@pytest.mark.parametrize("classes", [["bad", "good"], [1, 2]], ids=str)
def test_early_stopping_ends_when_the_signal_is_learnt(estimator, classes):
    """Validation rows that were left unscaled, or whose labels were miscoded, would stop it in the first rounds."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 3))
    codes = (2 * X[:, 0] + rng.logistic(size=1000) > 0).astype(int)
    features = Features.of(100 + X)
    examples, learner = (
        Examples(Inputs(features), codes, np.array(classes), np.ones(2)),
        EstimatorLearner(estimator),
    )
    model = learner.fit(examples, learner.prepare(examples), np.arange(1000), None, 0)
    booster = model.estimator
    while hasattr(booster, "steps"):
        booster = booster[-1]
    rounds = booster.best_iteration if isinstance(booster, XGBClassifier) else booster.best_iteration_
    assert 8 < rounds < 150
    assert np.mean(model.probabilities(examples.inputs).argmax(axis=1) == codes) > 0.75


@pytest.mark.parametrize(
    ("estimator", "name"),
    [
        (FixedThresholdClassifier(LogisticRegression(), threshold=0.1), "FixedThresholdClassifier"),
        (
            make_pipeline(
                StandardScaler(), TunedThresholdClassifierCV(LogisticRegression(), cv=2, thresholds=3)
            ),
            "TunedThresholdClassifierCV",
        ),
        (AdaptiveClassifier("logistic", costs={1: 9}), "AdaptiveClassifier"),
        (make_pipeline(AdaptiveClassifier("logistic", flag_at_most={1: 0.1})), "AdaptiveClassifier"),
        (AdaptiveClassifier("logistic"), None),
        (LogisticRegression(), None),
    ],
)
def test_a_note_says_that_an_estimators_threshold_is_not_used(estimator, name):
    notes = EstimatorLearner(estimator).notes
    assert len(notes) == bool(name)
    assert all(name in note and "evaluate" in note for note in notes)


@pytest.mark.usefixtures("few_blocks")
def test_the_note_on_a_threshold_reaches_the_result():
    estimator = FixedThresholdClassifier(LogisticRegression(), threshold=0.1)
    notes = audit(*stream(300), estimator=estimator, questions=["forecast"], n_jobs=1).data.notes
    assert any("threshold of FixedThresholdClassifier" in note for note in notes)


class Backwards(RidgeClassifier):
    """Lists its classes, and so its scores, in falling order."""

    def fit(self, X, y):
        self.inner_ = RidgeClassifier().fit(X, y)
        self.classes_ = self.inner_.classes_[::-1]
        return self

    def decision_function(self, X):
        scores = self.inner_.decision_function(X)
        return -scores if scores.ndim == 1 else scores[:, ::-1]


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.usefixtures("few_blocks")
def test_scores_follow_the_estimators_own_order_of_classes(classes):
    X = np.random.default_rng(0).normal(size=(600, classes))
    assert fit(Backwards(), X, X.argmax(axis=1)).score(X, X.argmax(axis=1)) > 0.9


@pytest.mark.parametrize(
    "balanced",
    [LogisticRegression(class_weight="balanced"), sampling_pipeline(SMOTE(), LogisticRegression())],
)
def test_an_estimator_that_balances_its_classes_is_not_tilted_twice(balanced):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(13_000, 2))
    y = (X @ [[0, 1.5, 0], [0, 0, 1.5]] + [3, 0, 0] + rng.gumbel(size=(13_000, 3))).argmax(axis=1)
    plain, got = (
        np.mean(
            (fit(own, X[:3000], y[:3000], costs={1: 8, 2: 8}).predict(X[3000:]) != y[3000:])
            * np.where(y[3000:], 8, 1)
        )
        for own in (LogisticRegression(), balanced)
    )
    assert got < 1.03 * plain


@pytest.mark.usefixtures("few_blocks")
def test_pipelines_that_need_pandas_work_on_a_polars_frame():
    X, y = shops(600, "polars", count=6)
    text = (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude="number"))
    pipeline = sampling_pipeline(SMOTENC(["shop"]), make_column_transformer(text), LogisticRegression())
    assert fit(pipeline, X, y).score(X, y) == 1


@pytest.mark.parametrize(
    "estimator", [LogisticRegression(), RandomForestClassifier(5, max_depth=3, max_features=None)]
)
@pytest.mark.usefixtures("few_blocks")
def test_codes_are_not_passed_off_as_numbers(estimator):
    code = np.arange(600) % 6
    X = pd.DataFrame({"t": np.arange(600), "code": code})
    model = fit(estimator, X, code % 2, categorical=["code"])
    assert model.model_.recipe.form is None and model.score(X, code % 2) == 1


@pytest.mark.usefixtures("few_blocks")
def test_a_threaded_cluster_gives_liblinears_own_result():
    from distributed import Client

    X, y = stream(300, features=30)
    ask = {"estimator": LinearSVC(dual=True, max_iter=20), "questions": ["forecast"]}
    options = {
        "n_workers": 1,
        "threads_per_worker": 4,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with Client(**options), joblib.parallel_config(backend="dask"):
        threaded = audit(X, y, **ask).forecast
    assert threaded == audit(X, y, n_jobs=1, **ask).forecast
