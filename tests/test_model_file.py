import io
import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

from shelflife import AdaptiveClassifier, FuzzyRuleClassifier, InputError, SVMPlusClassifier, load, save
from shelflife.cells.options import ReadOptions
from shelflife.data.schema import Records
from shelflife.files.reader import stream_table
from shelflife.model.file.archive import FORMAT_VERSION
from shelflife.simulation import inspection_line
from tests.streams import stream

pytestmark = pytest.mark.usefixtures("few_blocks")

LINE = inspection_line(500)
STORED = Path(__file__).parent / "stored_models"


class Homemade(GaussianNB):
    pass


def trained(estimator, frame=LINE):
    model = AdaptiveClassifier(estimator, {"defect": 4, ("good", "defect"): 2}, "10d", "1d", n_jobs=1)
    return model.fit(frame, frame["verdict"], time="inspected_at", amounts="void_pct")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.shelf"


def rewrite(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members["model.json"] = change(members["model.json"].decode())
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)


@pytest.mark.parametrize(
    "estimator",
    [
        "auto",
        "boost",
        "logistic",
        "svm",
        "fuzzy",
        FuzzyRuleClassifier(4, class_weight={"defect": 3}),
        SVMPlusClassifier(2),
    ],
)
def test_built_in_models_come_back_whole_as_plain_data(estimator, path, monkeypatch):
    model = trained(estimator)
    save(model, path)
    monkeypatch.setattr(sklearn, "__version__", "9.9.0")
    loaded = load(path)
    assert np.array_equal(loaded.predict_proba(LINE), model.predict_proba(LINE))
    assert np.array_equal(loaded.predict(LINE), model.predict(LINE))
    for name in ("forecast_", "shelf_life_", "policy_", "data_", "costs"):
        assert getattr(loaded, name) == getattr(model, name)
    assert repr(loaded.estimator) == repr(estimator)
    assert {Path(name).suffix for name in zipfile.ZipFile(path).namelist()} == {".json", ".npy"}


def test_a_loaded_model_trains_again_to_the_same_result(path):
    model = trained("logistic")
    save(model, path)
    again = sklearn.clone(load(path)).fit(LINE, LINE["verdict"], time="inspected_at", amounts="void_pct")
    assert again.forecast_ == model.forecast_


@pytest.mark.parametrize("estimator", [FuzzyRuleClassifier(), SVMPlusClassifier()])
def test_bare_classifiers_are_saved_too(estimator, path):
    X, y = stream(200)
    save(estimator.fit(X, y), path)
    assert np.array_equal(load(path).predict(X), estimator.predict(X))


def test_a_pandas_pipeline_answers_the_same_for_frames_and_json_rows(path):
    frame = pd.DataFrame(LINE.to_dict(as_series=False))
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["package"]), (SimpleImputer(), ["height_um"])
    )
    model = trained(make_pipeline(columns, LogisticRegression()), frame)
    save(model, path)
    for rows in (LINE, Records(LINE.drop("inspected_at", "verdict").to_dicts())):
        loaded = load(path).model_
        assert np.allclose(loaded.probabilities(loaded.inputs(rows)), model.predict_proba(frame))


def test_foreign_code_needs_explicit_trust(path):
    model = trained(Homemade())
    save(model, path)
    with pytest.raises(InputError, match=r"trusted=\[\S*Homemade"):
        load(path)
    assert np.array_equal(load(path, trusted=[f"{__name__}.Homemade"]).predict(LINE), model.predict(LINE))


def test_a_foreign_model_from_another_scikit_learn_names_both_versions(path):
    save(trained(GaussianNB()), path)
    rewrite(path, lambda text: text.replace(sklearn.__version__, "1.2.2"))
    with pytest.raises(InputError, match=rf"1\.2\.2.*{sklearn.__version__}"):
        load(path)


def test_a_model_that_could_not_be_loaded_is_not_saved(path):
    X, y = stream(100)
    model = AdaptiveClassifier(make_pipeline(FunctionTransformer(lambda X: X), GaussianNB()), n_jobs=1).fit(
        X, y
    )
    with pytest.raises(InputError, match="no lambdas"):
        save(model, path)
    assert not path.exists()


def test_truncated_foreign_newer_and_absent_files_are_named(path):
    with pytest.raises(InputError, match="No such file"):
        load(path)
    save(trained("logistic"), path)
    whole = path.read_bytes()
    for damaged in (b"", b"label,a\n", whole[:-30], whole[:200] + b"\0" * 9 + whole[209:]):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match="not a shelflife model file, or it is damaged"):
            load(path)
    path.write_bytes(whole)
    rewrite(path, lambda text: json.dumps(json.loads(text) | {"version": FORMAT_VERSION + 1}))
    with pytest.raises(InputError, match="Upgrade shelflife"):
        load(path)


def test_a_failed_write_leaves_the_good_file(path, monkeypatch):
    save(trained("logistic"), path)
    good = path.read_bytes()

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match="No space left"):
        save(trained("boost"), path)
    assert path.read_bytes() == good
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("file", sorted(STORED.glob("*.shelf")), ids=lambda file: file.stem)
def test_stored_files_decide_as_they_did_and_train_again(file, path):
    model, then = load(file), pl.read_csv(file.with_suffix(".csv"))
    rows = pl.read_csv(STORED / "rows.csv")
    if "inspected_at" in then.columns:
        rows = rows.with_columns(then["inspected_at"])
    if "bare" in file.stem:
        rows = rows.select("height_um", "void_pct")
        rows = rows.fill_null(9) if "svm" in file.stem else rows
    save(model, path)
    for opened in (model, load(path)):
        assert opened.predict(rows).tolist() == then["label"].to_list()
        assert opened.predict_proba(rows)[:, 0] == pytest.approx(
            then["probability_defect"].to_numpy(), abs=1e-6
        )
    if "bare" not in file.stem:
        is_edited, line = "edited" in file.stem, inspection_line(1500)
        if "three-classes" in file.stem:
            is_reworked = (pl.col("verdict") == "good") & (pl.col("void_pct") > 9.5)
            line = line.with_columns(verdict=pl.when(is_reworked).then(pl.lit("rework")).otherwise("verdict"))
        assert bool(model.estimate(rows)) == (not file.stem.startswith("1") and not is_edited)
        assert len(model.explain(rows)) == len(rows)
        assert is_edited or model.forecast_.low < model.forecast_.loss < model.forecast_.high
        again = sklearn.clone(model).fit(line[:200], "verdict", time="inspected_at").data_
        assert (again.limits or again.costs) == (model.data_.limits or model.data_.costs)
        assert model.update(line, "verdict").data_.rows == len(line)
        assert model.forecast_.low < model.forecast_.loss < model.forecast_.high


def test_every_format_version_has_stored_files():
    assert {int(file.stem.split("-")[0]) for file in STORED.glob("*.shelf")} == set(
        range(1, FORMAT_VERSION + 1)
    )


@pytest.mark.parametrize("name", ["auto", "logistic", "svm", "fuzzy"])
def test_a_file_whose_parts_are_nan_or_do_not_fit_is_refused(name, path):
    save(model := trained(name), path)
    expected = model.predict_proba(LINE)
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    for victim in (name for name in members if name.endswith(".npy")):
        array = np.load(io.BytesIO(members[victim]))
        for wrong in (
            [np.full_like(array, np.nan), np.repeat(array, 3, axis=-1)][array.dtype.kind != "f" :]
            if array.size
            else ()
        ):
            np.save(buffer := io.BytesIO(), wrong)
            with zipfile.ZipFile(path, "w") as archive:
                for member, data in (members | {victim: buffer.getvalue()}).items():
                    archive.writestr(member, data)
            try:
                assert np.array_equal(load(path).predict_proba(LINE), expected)  # where it takes no part
                assert not np.isnan(wrong).any()
            except InputError as refusal:
                assert "damaged" in str(refusal)


def spelled_out(frame):
    """Depends on every column's type, as users' own steps do."""
    columns = [
        frame["when"].dt.hour,
        frame["grade"].cat.codes,
        frame["member"].fillna(-1).astype(int),
        frame["code"].astype(str).str.len(),
    ]
    return np.column_stack(columns)


def test_a_pandas_pipeline_gets_its_own_types_back_from_a_file(path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "when": pd.date_range("2024-01-01", periods=200, freq="h", tz="Asia/Tokyo"),
            "grade": pd.Categorical(rng.choice([10, 2, 7], 200), categories=[10, 7, 2]),
            "member": pd.Series(rng.choice([True, False, None], 200)),
            "code": rng.choice([5, 50], 200),
        }
    )
    pipeline = make_pipeline(FunctionTransformer(spelled_out), LogisticRegression())
    model = AdaptiveClassifier(pipeline, categorical=["code"], n_jobs=1).fit(frame, rng.integers(2, size=200))
    save(model, path)
    frame.to_csv(path.with_suffix(".csv"), index=False)
    loaded = load(path, [f"{__name__}.spelled_out"]).model_
    (batch,) = stream_table(path.with_suffix(".csv"), ReadOptions(), loaded.recipe.schema)
    assert np.array_equal(spelled_out(loaded.inputs(batch).table), spelled_out(frame))


@pytest.mark.parametrize("name", ["auto", "boost", "logistic", "fuzzy", "svm"])
def test_predicting_by_command_loads_no_training_library(name):
    command = ["-m", "shelflife", "predict", STORED / f"2-{name}.shelf", STORED / "rows.csv"]
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *command], capture_output=True, text=True, check=True
    )
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "polars" in loaded and not loaded & {"sklearn", "lightgbm"}
