import multiprocessing

import numpy as np
import pandas as pd
import polars as pl
import pytest

from shelflife import AdaptiveClassifier, InputError, audit, read_table
from tests.streams import stream

VALUES, Y = stream(1000, features=3)
FRAME = pd.DataFrame(VALUES.round(3), columns=["a", "b", "c"])


def fit(X, y=Y, **roles):
    return AdaptiveClassifier("logistic", n_jobs=1).fit(X, y, **roles)


def test_a_frame_of_text_is_typed_as_its_file_is(tmp_path):
    text = FRAME.astype(str).assign(
        a=lambda own: own["a"].mask(own.index % 50 == 0, " "),
        b=lambda own: own["b"].str.replace(".", ",").mask(own.index == 3, "n/a"),
        day=(pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(1000) * 37 % 90, "D")).strftime(
            "%d/%m/%Y"
        ),
        shop=np.where(np.arange(1000) == 7, "web ", np.where(Y, "Web", "till")),
    )
    text.to_csv(tmp_path / "t.csv", index=False)
    model, table = fit(text), read_table(tmp_path / "t.csv")
    assert [column.kind for column in model.model_.recipe.schema.columns] == ["number"] * 3 + [
        "date",
        "category",
    ]
    assert np.array_equal(model.predict_proba(text), fit(table).predict_proba(table))


def test_a_word_among_numbers_is_named_and_codes_made_text_on_purpose_stay_codes():
    with pytest.raises(InputError, match=r"row 9, column 'a': 'about 4'.*categorical="):
        fit(FRAME.assign(a=FRAME["a"].astype(str).mask(FRAME.index == 9, "about 4")))
    code = np.arange(1000) % 20
    assert fit(FRAME.assign(code=code.astype(str)), code % 2).score(FRAME.assign(code=code), code % 2) == 1


@pytest.mark.parametrize(
    "names", [[0, 1, 2], [2019, 7, 1], pd.MultiIndex.from_tuples([("x", 1), ("x", 2), ("y", 1)])]
)
def test_columns_with_numbers_or_tuples_for_names_go_by_name(names):
    X = FRAME.set_axis(names, axis=1)
    model = fit(X)
    for same in (X.iloc[:, ::-1], X.to_numpy()):
        assert np.array_equal(model.predict_proba(same), model.predict_proba(X))


def test_an_amount_known_only_afterwards_is_priced_alike_by_name_and_by_value():
    whole = FRAME.assign(lost=20.0 * Y)
    by_name = fit(whole, amounts="lost", privileged="lost")
    for privileged in (whole[["lost"]], whole["lost"], whole[["lost"]].to_numpy()):
        by_value = AdaptiveClassifier("logistic").fit(
            FRAME, Y, amounts=whole["lost"].to_numpy(), privileged=privileged
        )
        assert by_value.forecast_ == by_name.forecast_


@pytest.mark.parametrize(
    "absurd", [{"costs": {1: 1e300}}, {"amounts": np.where(np.arange(1000) == 5, 1e300, 1)}]
)
def test_absurd_costs_and_amounts_are_refused(absurd):
    with pytest.raises(InputError, match=r"at most 1e\+15"):
        audit(FRAME, Y, **absurd)


def test_many_classes_are_thinned_or_refused():
    from shelflife.study.thinning import checked_limit, usual_limit

    assert usual_limit(200_000, 200) == 10_000
    with pytest.raises(InputError, match="200,000 rows"):
        checked_limit(10**6, np.full(200, 5000))


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_forked_worker_predicts_and_refuses_to_train(library):
    frame = FRAME.assign(shop=np.where(Y, "web", "till"), b=FRAME["b"].astype(str), day=pd.Timestamp(0))
    X = frame if library == "pandas" else pl.DataFrame(frame.to_dict("list"))
    model, context = fit(X), multiprocessing.get_context("fork")
    results = context.SimpleQueue()

    def work():
        results.put(model.predict_proba(X).sum(axis=0))
        with pytest.raises(RuntimeError, match="spawn"):
            fit(X)
        with pytest.raises(RuntimeError, match="spawn"):
            read_table(__file__)

    (child := context.Process(target=work)).start()
    child.join(30)
    child.kill()
    assert child.exitcode == 0 and np.allclose(results.get(), model.predict_proba(X).sum(axis=0))
