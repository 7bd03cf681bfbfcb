"""A day on which there was nothing to decide."""

import pytest

from tests.service.helpers import payments


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize(
    "options",
    ["", "--top 5%", "--top 3 --reasons 2", "--keep id --keep shop", "--store s.db --id id --reasons 1"],
)
def test_predict_writes_the_usual_header(shelflife, model_file, tmp_path, monkeypatch, options, suffix):
    monkeypatch.chdir(tmp_path)
    rows = payments(5).with_row_index("id")
    rows.write_csv("some.csv")
    getattr(rows.clear(), f"write_{suffix}")(f"none.{suffix}")
    status, output, _ = shelflife("predict", model_file, f"none.{suffix}", *options.split())
    assert not status
    assert (
        output.splitlines()
        == shelflife("predict", model_file, "some.csv", *options.split())[1].splitlines()[:1]
    )


def test_training_needs_rows(shelflife, tmp_path):
    payments(5).clear().write_csv(tmp_path / "none.csv")
    status, _, notes = shelflife(
        "train", tmp_path / "none.csv", "--label", "label", "--output", tmp_path / "m"
    )
    assert status and "no rows" in notes
