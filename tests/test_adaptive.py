import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

from shelflife import AdaptiveClassifier, InputError, SVMPlusClassifier, TimeOrderedKFold
from shelflife.simulation import inspection_line
from tests.streams import stream

LINE = inspection_line(1500)


@pytest.fixture(scope="module")
def model():
    return AdaptiveClassifier(costs={"defect": 10}).fit(
        LINE.drop("verdict"), LINE["verdict"], time="inspected_at"
    )


@parametrize_with_checks(
    [AdaptiveClassifier(n_jobs=1)],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": "It shuffles the rows, and their order is time."
    },
)
@pytest.mark.usefixtures("few_blocks")
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_columns_go_by_name_and_results_come_in_the_users_order(model):
    expected = model.predict_proba(LINE)
    assert np.array_equal(model.predict_proba(LINE[::-1, ::-1].drop("inspected_at"))[::-1], expected)
    with pytest.raises(InputError, match="lacks 'void_pct'"):
        model.predict(LINE.drop("void_pct"))


def test_an_unseen_category_counts_as_missing(model):
    unseen, missing = (LINE[:20].with_columns(package=pl.lit(value, pl.String)) for value in ("SOT-23", None))
    assert np.array_equal(model.predict_proba(unseen), model.predict_proba(missing))


def test_decisions_follow_the_probabilities_and_the_costs(model):
    assert np.array_equal(model.predict(LINE) == "defect", model.predict_proba(LINE)[:, 0] >= 1 / 11)
    assert np.sum(model.predict(LINE, margin=0.5) == "defect") > np.sum(model.predict(LINE) == "defect")


def test_amounts_come_from_their_column():
    X, y = stream(1500, offset=-3)
    frame = pd.DataFrame({"risk": X[:, 0], "amount": np.exp(X[:, 3] + 2)})
    model = AdaptiveClassifier("logistic", costs={(0, 1): 5}).fit(frame, y, amounts="amount")
    chances = model.predict_proba(frame)[:, 1]
    assert np.array_equal(model.predict(frame), chances * frame["amount"] > 5 * (1 - chances))
    assert model.predict(frame, amounts=np.zeros(1500)).sum() == 0


def test_the_operating_point_corrects_a_biased_estimator():
    X, y = stream(9000, offset=-4)
    biased = LogisticRegression(class_weight="balanced")
    plain, fair = (
        estimator.fit(X[:6000], y[:6000]).score(X[6000:], y[6000:])
        for estimator in (biased, LogisticRegression())
    )
    adapted = AdaptiveClassifier(biased, n_jobs=1).fit(X[:6000], y[:6000]).score(X[6000:], y[6000:])
    assert adapted > fair - 0.1 * (fair - plain)


@pytest.mark.parametrize("estimator", ["svm", "boost", SVMPlusClassifier()])
@pytest.mark.usefixtures("few_blocks")
def test_privileged_columns_are_never_features(estimator):
    X, y = stream(300)
    frame = pl.DataFrame({"a": X[:, 0], "teardown": (2 * y - 1) * X[:, 0], "site": X[:, 2] > 0})
    model = AdaptiveClassifier(estimator).fit(frame, y, privileged=["teardown"], correcting_groups="site")
    assert model.data_.features == ("a",)
    assert model.score(frame[["a"]], y) > 0.75


@pytest.mark.usefixtures("few_blocks")
def test_it_can_be_tuned_in_a_grid_search():
    X, y = stream(300)
    search = GridSearchCV(
        AdaptiveClassifier(LogisticRegression(), n_jobs=1),
        {"estimator__alpha": [1.0]},
        cv=TimeOrderedKFold(2),
    )
    assert search.fit(X, y, time=np.arange(300)).best_score_ > 0.75


@pytest.mark.parametrize("labels", [[False, True], [-1, 1], ["no", "yes"], [0.0, 1.0]])
@pytest.mark.usefixtures("few_blocks")
def test_labels_keep_their_type(labels):
    X, y = stream(200)
    for y_given in (
        np.array(labels)[y],
        pd.Series(np.array(labels)[y], dtype="category"),
        pl.Series(np.array(labels)[y]),
    ):
        model = AdaptiveClassifier("logistic").fit(X, y_given)
        assert model.classes_.dtype.kind == np.array(labels).dtype.kind
        assert np.mean(model.predict(X) == np.array(labels)[y]) > 0.75


def test_irrelevant_privileged_features_do_not_harm_the_built_in_svm():
    X, y = stream(4400, features=10)
    noise = np.random.default_rng(1).normal(size=400)
    plain, helped = (
        AdaptiveClassifier("svm").fit(X[:400], y[:400], privileged=privileged).score(X[400:], y[400:])
        for privileged in (None, noise)
    )
    assert helped > plain - 0.02


def test_boosting_finds_a_rare_defect_in_the_tail_of_a_feature():
    X = np.random.default_rng(0).normal(size=(160_000, 2))
    y = X[:, 0] > 3.1
    model = AdaptiveClassifier(costs={True: 100}).fit(X[:60_000], y[:60_000])
    flagged = model.predict(X[60_000:])
    assert flagged[y[60_000:]].mean() > 0.95
    assert flagged.mean() < 2 * y.mean()


def test_an_amount_known_only_afterwards_does_not_flatter_the_forecast():
    X, y = stream(6000, offset=-3)
    frame = pd.DataFrame({"a": X[:, 0], "loss": 20.0 * y})
    model = AdaptiveClassifier("logistic").fit(frame[:4000], y[:4000], amounts="loss", privileged="loss")
    real = np.mean((model.predict(frame[["a"]][4000:]) != y[4000:]) * np.where(y[4000:], 20, 1))
    assert model.forecast_.low < real < model.forecast_.high


@pytest.mark.usefixtures("few_blocks")
def test_roles_given_as_slices_of_the_table_are_recognised():
    X, y = stream(300)
    frame = pd.DataFrame({"a": X[:, 0], "p": X[:, 1], "amount": np.abs(X[:, 2]), "y": y})
    roles = {"privileged": frame[["p"]].to_numpy(), "amounts": frame["amount"].to_numpy()}
    model = AdaptiveClassifier("logistic").fit(frame, frame[["y"]], **roles)
    assert (model.data_.features, model.model_.recipe.roles.amount) == (("a", "amount"), "amount")
    with pytest.warns(UserWarning, match="amounts="):
        AdaptiveClassifier("logistic").fit(X, y, amounts=frame["amount"]).predict(X)


def test_one_time_for_all_rows_keeps_the_features_and_says_that_no_forward_test_was_made():
    model = AdaptiveClassifier("logistic").fit(LINE.drop("inspected_at"), "verdict", time=np.zeros(len(LINE)))
    assert len(model.data_.features) == 5
    assert model.forecast_.forward_loss is None and not model.shelf_life_
