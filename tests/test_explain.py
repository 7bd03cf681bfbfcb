import lightgbm
import numpy as np
import polars as pl
import pytest
from scipy.special import logit
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from shelflife import AdaptiveClassifier, FuzzyRuleClassifier, InputError
from shelflife.learners.forest import Forest
from tests.learners.test_forest import booster_for, table
from tests.streams import bookings, stream

pytestmark = pytest.mark.usefixtures("few_blocks")

LEARNERS = [
    "auto",
    "boost",
    "logistic",
    "fuzzy",
    "svm",
    FuzzyRuleClassifier(inference="max-min"),
    GaussianNB(),
]


def orders(rows, classes, seed=0):
    rng = np.random.default_rng(seed)
    size, shop = rng.normal(50, 10, rows).round(1), rng.choice(["web", "till", "phone"], rows)
    risk = (size - 50) / 5 + 2 * (shop == "web") + rng.normal(size=rows) / 2
    frame = pl.DataFrame({"noise": rng.normal(size=rows), "size": size, "shop": shop})
    return frame, np.array(["low", "high", "top"])[np.digitize(risk, [1.5, 3.5][: classes - 1])]


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("estimator", LEARNERS, ids=str)
def test_contributions_add_up_to_the_score_and_name_what_matters(estimator, classes):
    X, y = orders(700, classes)
    model = AdaptiveClassifier(estimator, {"high": 2}, n_jobs=1).fit(X, y)
    new = orders(200, classes, 1)[0]
    whole, chances = model.explain(new, top=None), model.predict_proba(new)
    totals = [sum(reason.contribution for reason in reasons) for reasons in whole]
    assert whole.base + totals == pytest.approx(whole.scores)
    is_unsure = chances.min(axis=1) > 1e-6
    if classes == 2:
        assert whole.scores[is_unsure] == pytest.approx(logit(chances[is_unsure, 0]))
        assert len(set(whole.base[np.array(totals) != 0].round(9))) == 1
        assert all((own.contribution > 0) == (own.label == "high") for reasons in whole for own in reasons)
    top = model.explain(new, top=2)
    assert top[:] == [reasons[:2] for reasons in whole]
    assert all(abs(own[0].contribution) >= abs(own[-1].contribution) for own in whole if own)
    assert np.mean(["noise" in own[0].text for own in top if own]) < 0.1


@pytest.mark.parametrize("classes", [2, 5])
def test_trees_start_and_end_where_lightgbms_own_contributions_do(classes):
    booster, X = booster_for(0, classes, 3000, 0.1), table(np.random.default_rng(1), 500, 0.1)
    theirs = booster.predict(X, pred_contrib=True).reshape(500, -1, 6)
    forest = Forest.parse(booster.model_to_string())
    ours = forest.contributions(X, np.ones(500, int), np.zeros(500, int))
    assert forest.paths.usual(forest.n_outputs) == pytest.approx(theirs[0, :, -1])
    theirs = theirs[:, 0] if classes == 2 else theirs[:, 1] - theirs[:, 0]
    assert ours.sum(axis=1) == pytest.approx(theirs[:, :-1].sum(axis=1))


def test_they_are_lightgbms_own_for_stumps_and_close_to_them_for_deep_trees():
    X, y = stream(3000, turn=1)
    for leaves in (2, 16):
        settings = {"objective": "binary", "num_leaves": leaves, "num_threads": 1, "verbose": -1}
        booster = lightgbm.train(settings, lightgbm.Dataset(X, y), 40)
        theirs = booster.predict(X, pred_contrib=True)[:, :-1]
        ours = Forest.parse(booster.model_to_string()).contributions(
            X, np.ones(3000, int), np.zeros(3000, int)
        )
        assert leaves > 2 or ours == pytest.approx(theirs)
        assert np.mean(np.abs(ours).argmax(axis=1) == np.abs(theirs).argmax(axis=1)) > 0.9


def test_the_default_blend_is_a_plain_sum_of_its_parts():
    X, y = orders(1500, 2)
    model = AdaptiveClassifier().fit(X, y)
    whole, inputs = model.explain(X, top=None), model.inputs(X)
    for member in model.model_.members:
        contributions = member.contributions(inputs, whole.contrast)
        own = whole.contrast.log_odds(member.probabilities(inputs)) - whole.contrast.log_odds(
            contributions.usual[None]
        )
        assert contributions.values.sum(axis=1) == pytest.approx(own, abs=1e-4)


def test_values_are_in_the_users_words_and_units():
    X, y = bookings(1500)
    model = AdaptiveClassifier().fit(X, y, time="visit")
    row = pl.DataFrame({"visit": ["2024-06-02 03:15"], "booked": ["2024-05-14 03:15"], "age": [None]})
    texts = {reason.text for reason in model.explain(row, top=None)[0]}
    assert texts >= {"booked is 19 days earlier", "hour is 03:15", "weekday is Sunday"}
    assert texts <= {"booked is 19 days earlier", "hour is 03:15", "weekday is Sunday", "age is missing"}


def test_what_cannot_be_explained_is_refused():
    X, y = orders(300, 2)
    own = make_pipeline(make_column_transformer((OneHotEncoder(), ["shop"])), LogisticRegression())
    with pytest.raises(InputError, match="cannot explain"):
        AdaptiveClassifier(own, n_jobs=1).fit(X, y).explain(X)
    model = AdaptiveClassifier("logistic", n_jobs=1).fit(X, y)
    with pytest.raises(InputError, match="from 1 up"):
        model.explain(X, top=0)
    assert list(model.explain(X[:0])) == []
