import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

from shelflife import AdaptiveClassifier, InputError, audit
from shelflife.simulation import inspection_line
from tests.streams import stream

LINE = inspection_line(1200)
X, Y = LINE.drop("verdict"), LINE["verdict"]


def test_the_audit_and_the_classifier_agree():
    options = {"costs": {"defect": 10}, "horizon": "20d", "gap": "3d"}
    result = audit(X, Y, "inspected_at", "logistic", **options)
    model = AdaptiveClassifier("logistic", **options).fit(X, Y, time="inspected_at")
    assert (model.forecast_, model.policy_, model.shelf_life_) == (
        result.forecast,
        result.window.policy,
        result.shelf_life,
    )


def test_row_order_and_frame_library_change_nothing():
    expected = audit(X, Y, "inspected_at", "logistic").to_dict()
    shuffled = pd.DataFrame(
        LINE.sample(fraction=1, shuffle=True, seed=0).to_dict(as_series=False), index=[1] * len(LINE)
    )
    assert (
        audit(shuffled.drop(columns="verdict"), shuffled["verdict"], "inspected_at", "logistic").to_dict()
        == expected
    )


def test_the_dict_mirrors_the_attributes_and_is_strict_json():
    result = audit(X, Y, "inspected_at", "logistic", questions=["drift", "forecast"])
    data = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert data["drift"]["p_value"] == result.drift.p_value
    assert data["forecast"]["high"] == result.forecast.high
    assert data["window"] is result.window is None


@pytest.mark.parametrize(
    "estimator", [LinearSVC(), RidgeClassifier(), make_pipeline(StandardScaler(), KNeighborsClassifier(15))]
)
@pytest.mark.usefixtures("few_blocks")
def test_any_classifier_gets_text_and_missing_values_as_numbers(estimator):
    features, y = stream(500)
    frame = pd.DataFrame({"a": features[:, 0], "shop": np.where(features[:, 1] > 0, "x", None)})
    frame.loc[::9, "a"] = np.nan
    assert audit(frame, y, estimator=estimator, questions=["forecast"]).forecast.loss < 0.3


@pytest.mark.usefixtures("few_blocks")
def test_a_pipeline_that_picks_its_columns_gets_the_frame_itself():
    y = np.random.default_rng(0).integers(2, size=300)
    frame = pd.DataFrame(
        {
            "note": [f"claim {row} {'odd' if label else 'fine'}" for row, label in enumerate(y)],
            "day": range(300),
        }
    )
    pipeline = make_pipeline(make_column_transformer((CountVectorizer(), "note")), LogisticRegression())
    assert audit(frame, y, "day", pipeline, questions=["forecast"]).forecast.loss < 0.02


@pytest.mark.usefixtures("few_blocks")
def test_what_is_left_out_is_listed_and_a_giveaway_is_pointed_out():
    frame = LINE.with_columns(
        serial=pl.format("J{}", pl.int_range(1200)),
        counter=pl.int_range(1200).shuffle(0),
        plant=pl.lit("A"),
        day=pl.col("inspected_at").dt.ordinal_day(),
        blank=None,
        reworked=pl.col("verdict") == "defect",
        verdict=pl.when(pl.int_range(1200) >= 3).then("verdict"),
        inspected_at=pl.when(pl.int_range(1200) != 9).then("inspected_at"),
    )
    data = audit(frame, frame["verdict"], "inspected_at", "logistic", questions=["forecast"]).data
    assert set(data.left_out) == {"inspected_at", "verdict", "serial", "counter", "plant", "blank", "day"}
    assert (data.rows, data.rows_without_label, data.rows_without_time) == (1196, 3, 1)
    assert [note.split()[1] for note in data.notes] == ["'reworked'"]


def test_a_question_that_cannot_be_answered_says_why():
    result = audit(*stream(40), estimator="logistic")
    assert not result.learning_curve
    assert result.learning_curve.reason in result.to_html()


def test_groups_that_span_the_history_still_leave_a_past_to_train_on():
    features, y = stream(1500, turn=2.5)
    result = audit(features, y, estimator="logistic", groups=np.arange(1500) % 30)
    assert result.drift.detected and len(result.forecast.periods) == 9


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"y": ["ok"] * 1200}, "only one class"),
        ({"y": np.linspace(0, 1, 1200)}, "continuous"),
        ({"y": np.arange(1200)}, "limit is 200 classes"),
        ({"y": Y[:5]}, "1,200 rows but 5 labels"),
        ({"X": X[:9], "y": [0, 1, 0] * 3}, "too few rows"),
        ({"time": np.arange(1200) % 3}, "too few distinct times: 3"),
        ({"time": "inspected"}, "Did you mean 'inspected_at'"),
        ({"X": X[["inspected_at"]], "time": "inspected_at"}, "No column is left"),
        ({"amounts": -np.ones(1200)}, "zero or more"),
        ({"amounts": "package"}, "must be numbers"),
        ({"estimator": "bost"}, "Did you mean 'boost'"),
        ({"estimator": LinearRegression()}, "not a scikit-learn classifier"),
        ({"questions": ["drft"]}, "Did you mean 'drift'"),
        ({"horizon": 1000}, "more than half"),
        ({"label_price": 1}, "both"),
        ({"folds": 1}, "number of folds"),
    ],
)
def test_bad_input_is_named(options, words):
    with pytest.raises(InputError, match=words):
        audit(**{"X": X, "y": Y} | options)


def test_the_label_may_be_a_column_name_or_a_one_column_frame():
    ask = {"time": "inspected_at", "estimator": "logistic", "questions": ["forecast"]}
    assert (
        audit(LINE, "verdict", **ask).forecast
        == audit(X, Y.to_frame(), **ask).forecast
        == audit(X, Y, **ask).forecast
    )


def test_a_model_that_beats_nothing_gets_no_all_clear():
    rng = np.random.default_rng(0)
    result = audit(rng.normal(size=(1000, 3)), rng.random(1000) < 0.1, estimator="logistic")
    assert str(result).startswith("This model does little or no better than no model")


def test_a_forgotten_time_column_is_pointed_out():
    assert (
        "Did you mean 'inspected_at'"
        in audit(X, Y, estimator="logistic", questions=["forecast"]).data.notes[0]
    )


@pytest.mark.usefixtures("few_blocks")
def test_a_pipeline_keeps_the_group_column_and_is_told_about_unknown_categories():
    pipeline = make_pipeline(make_column_transformer((OneHotEncoder(), ["package"])), LogisticRegression())
    frame = pd.DataFrame(X.to_dict(as_series=False))  # a ColumnTransformer reads Polars 2 only from 1.9 on
    result = audit(frame, Y, "inspected_at", pipeline, groups="package", questions=["forecast"])
    assert "package" in result.data.features
    late = frame.assign(package=frame["package"].where(frame.index <= 1150, "new"))
    with pytest.raises(InputError, match="handle_unknown"):
        audit(late, Y, "inspected_at", pipeline, questions=["forecast"])
