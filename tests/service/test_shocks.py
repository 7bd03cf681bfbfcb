"""A bad day leaves no mark, and a real change is followed."""

import warnings

import polars as pl
import pytest

from shelflife import ShockWarning, load
from shelflife.service.labelling import record_labels
from shelflife.service.messages import Label
from shelflife.service.retraining.attempt import retrain_if_due
from tests.service.feeds import HISTORY_DAYS, ROWS_A_DAY, day_of_loans, swapped
from tests.service.helpers import labels_of


def with_columns(**columns):
    return lambda rows: rows.with_columns(**columns)


BAD_DAYS = {
    "all labels bad": with_columns(label=pl.lit("bad")),
    "thousands for units": with_columns(debt=pl.col("debt") / 1000),
    "a sensor stuck at a code": with_columns(years=pl.lit(-999.0)),
    "a column shuffled": with_columns(debt=pl.col("debt").shuffle(0)),
}


@pytest.mark.parametrize("fault", BAD_DAYS)
def test_a_bad_day_leaves_no_mark(feed, fault):
    before = feed.cost()
    assert feed.run(BAD_DAYS[fault]).state == "held"
    assert feed.status().model == 1 and "shock" in feed.alerts()
    assert feed.run().state == "switched"
    assert len(feed.status().set_aside) == 1 and not feed.status().shadow
    assert feed.cost() < 1.05 * before


@pytest.mark.parametrize("labels", [pl.lit("good"), pl.col("label").sort()], ids=["all good", "sorted apart"])
def test_a_bad_day_that_looks_like_late_labels_waits_too(feed, labels):
    before = feed.cost()
    assert feed.run(with_columns(label=labels)).state == "skipped"
    assert feed.status().model == 1 and feed.alerts()
    feed.run()
    assert feed.cost() < 1.05 * before


def test_a_sound_feed_is_learnt_at_once_and_raises_no_alert(feed):
    assert [feed.run().state for _ in range(4)] == ["switched"] * 4
    assert not feed.alerts()


def test_a_real_change_goes_live_on_its_second_day(feed):
    in_cents = with_columns(debt=pl.col("debt") * 100)
    sound = feed.cost()
    assert [feed.run(in_cents).state for _ in range(4)] == ["held", *["switched"] * 3]
    assert feed.cost(in_cents) < 1.5 * sound
    assert not feed.status().set_aside and not {"shock", "range"} & feed.alerts().keys()


def test_the_second_half_of_a_bad_day_does_not_confirm_the_first(feed):
    feed.send(swapped, labelled=False)
    labels = [Label(**own) for own in labels_of(swapped(day_of_loans(HISTORY_DAYS)), f"{HISTORY_DAYS}-")]
    for half in labels[:150], labels[150:]:
        record_labels(feed.registry, half)
        assert retrain_if_due(feed.registry, feed.history, 1).state == "held"
    assert feed.status().model == 1


def test_corrected_labels_end_the_wait(feed):
    feed.run(swapped)
    record_labels(
        feed.registry, [Label(**own) for own in labels_of(day_of_loans(HISTORY_DAYS), f"{HISTORY_DAYS}-")]
    )
    assert retrain_if_due(feed.registry, feed.history, 1).state == "switched"
    assert not feed.status().set_aside and not feed.status().shadow


def test_a_stretch_is_listed_and_restored(any_feed, shelflife):
    feed, store = any_feed, ("--store", any_feed.store)
    feed.run(swapped)
    feed.run()
    assert feed.registry.active().model.data.rows < (HISTORY_DAYS + 1.1) * ROWS_A_DAY
    assert "Stretch 1" in shelflife("set-aside", *store)[1] and "set_aside" in feed.alerts()
    assert shelflife("set-aside", "--restore", 2, *store)[0] == 2
    assert shelflife("set-aside", "--restore", 1, *store)[0] == 0
    feed.run()
    assert feed.registry.active().model.data.rows == (HISTORY_DAYS + 3) * ROWS_A_DAY
    assert [own.restored for own in feed.status().set_aside] == [True]


def test_promote_ends_the_wait(feed, shelflife):
    feed.run(swapped)
    assert shelflife("promote", "--store", feed.store)[1] == "Version 2 is now active.\n"
    assert feed.status().switches[0].cause == "promotion" and "shock" not in feed.alerts()


def test_a_wrong_unit_is_named_before_any_label_and_a_harmless_move_is_not(feed):
    feed.send(with_columns(noise=pl.col("noise") + 8, years=pl.col("years") + 0.5), labelled=False)
    assert not feed.alerts()
    for _ in range(2):
        feed.send(with_columns(debt=pl.col("debt") * 100), labelled=False)
    assert "'debt'" in feed.alerts()["range"] and "flagged" in feed.alerts()
    for _ in range(2):
        feed.send(labelled=False)
    assert not {"range", "flagged"} & feed.alerts().keys()


def test_update_warns_of_a_shock_and_the_command_keeps_the_file(loans_file, shelflife, tmp_path):
    history = day_of_loans(0, HISTORY_DAYS)
    with warnings.catch_warnings(action="error", category=ShockWarning):
        load(loans_file).update(pl.concat([history, day_of_loans(HISTORY_DAYS)]), "label")
    table = pl.concat([history, swapped(day_of_loans(HISTORY_DAYS))])
    with pytest.warns(ShockWarning, match="labels do not fit"):
        load(loans_file).update(table, "label")
    table.write_parquet(path := tmp_path / "all.parquet")
    (own := tmp_path / "own.shelf").write_bytes(loans_file.read_bytes())
    code, _, error = shelflife("update", own, path, "--output", own)
    assert code == 2 and "--force" in error and own.read_bytes() == loans_file.read_bytes()
    assert shelflife("update", own, path, "--output", own, "--force")[0] == 0
    assert load(own).data_.rows == len(table)
