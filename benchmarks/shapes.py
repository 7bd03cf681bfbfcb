"""Tables of the shapes that matter for speed: real ones from a folder, or simulated ones like them."""

import numpy as np
import polars as pl

from shelflife import read_table

# name: (the real table, rows, number columns, classes, text columns, categories in each)
SHAPES = {
    "small": ("keystroke", 1_600, 10, 4, 0, 0),
    "large": ("rain_australia", 140_000, 16, 2, 5, 20),
    "wide": ("secom", 1_600, 430, 2, 0, 0),
    "classes": ("outdoor_objects", 4_000, 21, 40, 0, 0),
    "categories": ("insurance_fraud", 15_000, 6, 2, 24, 60),
    "200-classes": (None, 6_000, 20, 200, 0, 0),
    "20000-columns": (None, 600, 19_999, 2, 0, 0),
    "1000-categories": (None, 20_000, 5, 2, 5, 1_000),
}


def table_of(shape, folder=None):
    """Rows in time order, with the class in `label`."""
    real, *size = SHAPES[shape]
    if folder is None or real is None:
        return simulated(*size)
    return read_table(folder / f"{real}.csv.gz", label="label").drop("time", strict=False)


def simulated(rows, numbers, classes, texts, categories):
    rng = np.random.default_rng(0)
    X, codes = rng.normal(size=(rows, numbers)), rng.integers(max(categories, 1), size=(texts, rows))
    scores = X[:, :5] @ rng.normal(size=(5, classes)) + rng.gumbel(size=(rows, classes))
    for column in codes[:3]:
        scores += rng.normal(size=(categories, classes))[column]
    X[:, 0] += np.linspace(0, 2, rows)  # a gauge that slides
    return pl.DataFrame(
        {f"m{j}": column.round(4) for j, column in enumerate(X.T)}
        | {f"c{j}": np.char.add("v", column.astype(str)) for j, column in enumerate(codes)}
        | {"label": scores.argmax(axis=1)}
    )


def write_rare_defects(path, rows):
    """A simulated line with 100 defects in a million joints, and one measurement whose calibration slides."""
    rng = np.random.default_rng(0)
    is_defect = rng.random(int(rows)) < 100e-6
    readings = {
        f"m{j}": rng.standard_normal(len(is_defect), np.float32) + np.float32(2 * (j < 3)) * is_defect
        for j in range(10)
    }
    readings["m0"] += np.linspace(0, 5, len(is_defect), dtype=np.float32)
    labels = pl.Series(["good", "defect"]).gather(is_defect.astype(np.uint8))
    pl.DataFrame(readings | {"label": labels}).with_row_index("time").write_parquet(path)
