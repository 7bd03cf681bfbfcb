"""What three reasons for each of a million simulated rows cost beside predicting them, and how they compare to SHAP's.

python benchmarks/reasons.py
"""

import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import lightgbm
import numpy as np

from shelflife import AdaptiveClassifier, save
from shelflife.learners.forest import Forest
from shelflife.simulation import inspection_line


def seconds(call, *arguments):
    began = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - began


def by_command(*arguments):
    subprocess.run(
        [sys.executable, "-m", "shelflife", "predict", *arguments], check=True, capture_output=True
    )


def agreement_with_shap(model, rows):
    """How often the strongest column of some trees is that of LightGBM's own contributions."""
    values, is_defect = model.inputs(rows).features.values, (rows["verdict"] == "defect").to_numpy()
    booster = lightgbm.train({"objective": "binary", "verbose": -1}, lightgbm.Dataset(values, is_defect), 40)
    theirs = booster.predict(values, pred_contrib=True)[:, :-1]
    toward = np.ones(len(values), dtype=np.int64)
    ours = Forest.parse(booster.model_to_string()).contributions(values, toward, 1 - toward)
    return np.mean(np.abs(ours).argmax(axis=1) == np.abs(theirs).argmax(axis=1))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    past, rows = inspection_line(20_000), inspection_line(1_000_000, random_state=1)
    with tempfile.TemporaryDirectory() as folder:
        path, table, output = (Path(folder, name) for name in ("model.shelf", "rows.parquet", "out.csv"))
        rows.write_parquet(table)
        for name in ("auto", "boost", "logistic", "fuzzy"):
            save(
                model := AdaptiveClassifier(name, {"defect": 10}).fit(past, "verdict", time="inspected_at"),
                path,
            )
            model.explain(rows[:10])
            python = seconds(model.predict, rows), seconds(model.explain, rows)
            command = [
                seconds(by_command, path, table, "--output", output, *more)
                for more in ((), ("--reasons", "3"))
            ]
            print(
                "{:9} Python {:.2f} s, with reasons {:.2f} s; command {:.1f} s, {:.1f} s".format(
                    name, *python, *command
                )
            )
            if name == "boost":
                print(
                    f"          The strongest column is SHAP's in {agreement_with_shap(model, rows[:5000]):.0%} of rows"
                )
