"""Files as a nightly job meets them."""

import json

import polars as pl
import pytest

from shelflife import load
from tests.service.test_batches import day

pytestmark = pytest.mark.usefixtures("few_blocks")


@pytest.fixture
def cron(shelflife, tmp_path, monkeypatch):
    def run(command, status=0):
        code, output, notes = shelflife(*command.split())
        assert code == status, notes
        return output + notes

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SHELFLIFE_STORE", "m.db")
    return run


def days(*numbers):
    return pl.concat([day(number, 300 if number else 900) for number in numbers]).rename({"label": "truth"})


def start(cron, options="--time at"):
    """Trains on day 0, and decides day 1."""
    days(0).write_csv("past.csv")
    days(1).write_csv("new.csv")
    cron(f"train past.csv --label truth --ignore id --model logistic --n-jobs 1 --output m.shelf {options}")
    cron("predict m.shelf new.csv --id id --output out.csv")


def rows_learnt(cron):
    cron(f"export --model {json.loads(cron('status --json'))['model']} --output active.shelf")
    return load("active.shelf").data_.rows


def test_the_models_own_decisions_are_not_taken_for_labels(cron):
    start(cron)
    assert "own decisions" in cron("labels out.csv", 2)
    decided = pl.read_csv("out.csv", infer_schema=False)
    decided.with_columns(days(1)["truth"]).write_csv("joined.csv")
    assert "300 added" in cron("labels joined.csv")
    decided.with_columns(label=days(1)["truth"]).write_csv("reviewed.csv")
    assert "300 unchanged" in cron("labels reviewed.csv")


def test_labels_that_have_not_come_are_no_fault(cron, tmp_path):
    start(cron)
    (tmp_path / "none.csv").write_text("id,truth\n")
    assert "0 added" in cron("labels none.csv")
    (tmp_path / "some.csv").write_text("id,truth\n001000,NULL\n001001,\\N\n001002,ok\n")
    assert "1 added" in cron("labels some.csv")
    said = cron("retrain --if-due")
    assert "there are 1." in said and "Without --history" in said


def test_privileged_columns_are_found_and_may_come_one_by_one(cron, tmp_path):
    start(cron, "--time at --privileged amount --privileged shop")
    (tmp_path / "a.csv").write_text("id,truth,Amount\n001000,fraud,7.5\n")
    (tmp_path / "b.csv").write_text("id,truth,amount,shop\n001000,fraud,,kiosk\n")
    cron("labels a.csv")
    cron("labels b.csv")
    row = pl.read_csv(cron("export").encode()).row(0, named=True)
    assert (row["amount"], row["shop"]) == (7.5, "kiosk")


@pytest.mark.parametrize("options", ["--time at", "--ignore at"])
def test_a_row_in_both_the_history_and_the_store_counts_once(cron, options):
    start(cron, options)
    cron("predict m.shelf past.csv --id id --output out.csv")
    cron("labels past.csv new.csv")
    days(0, 1).write_csv("so_far.csv")
    assert "with 300 new labels" in cron("retrain --if-due --history so_far.csv --n-jobs 1")
    assert rows_learnt(cron) == 1200


def test_the_parts_of_a_date_are_no_unseen_categories(cron):
    at = pl.datetime(2020, 1, 1) + pl.duration(days=pl.int_range(1200))
    table = days(0, 1).drop("at").with_columns(year=at.dt.year(), month=at.dt.strftime("%B"), day=at.dt.day())
    table = table.with_columns(booked=at - pl.duration(days=(10 * pl.col("amount")).round()))
    table[:900].write_csv("past.csv")
    table[900:].write_csv("new.csv")
    options = "--time year --time month --time day --ignore id --model logistic --n-jobs 1"
    cron(f"train past.csv --label truth {options} --output m.shelf")
    cron("predict m.shelf new.csv --id id --output out.csv")
    columns = json.loads(cron("status --json"))["columns"]
    assert {own["name"]: own["unseen"] for own in columns}["month"] == 0


def test_a_file_can_be_decided_again_after_a_feature_is_dropped(cron):
    start(cron)
    cron(
        "train past.csv --label truth --time at --ignore id --ignore shop --model logistic --n-jobs 1 --output m.shelf"
    )
    cron("promote m.shelf")
    assert "Version 2" in cron("predict m.shelf new.csv --id id --output again.csv")
    assert pl.read_csv("again.csv").equals(pl.read_csv("out.csv"))
    days(1).with_columns(score=0.5).write_csv("new.csv")
    assert "other features" in cron("predict m.shelf new.csv --id id --output again.csv", 2)
    cron("forget --before 2999-01-01")
    assert "no decisions" in cron("export --output log.csv", 2)
    assert json.loads(cron("status --json"))["label_flow"]["decisions_since"] == 0


def test_labels_that_come_out_of_order_are_learnt(cron):
    start(cron)
    for half, rows in [(days(1)[150:], 1050), (days(1)[:150], 1200)]:
        half.write_csv("labels.csv")
        cron("labels labels.csv")
        assert "with 150 new labels" in cron("retrain --if-due --history past.csv --n-jobs 1")
        assert rows_learnt(cron) == rows


def test_a_model_trained_on_an_export_with_its_history_takes_over(cron):
    start(cron)
    cron("labels new.csv")
    cron("export --history past.csv --output all.parquet")
    table = pl.read_parquet("all.parquet")
    assert table.equals(days(0, 1).select(table.columns))
    cron("train all.parquet --label truth --time at --model logistic --n-jobs 1 --output n.shelf")
    days(2).write_csv("new.csv")
    cron("promote n.shelf")
    assert "Version 2" in cron("predict n.shelf new.csv --id id --output out.csv")
    cron("labels new.csv")
    cron("retrain --if-due --history all.parquet --n-jobs 1")
    assert rows_learnt(cron) == 1500
