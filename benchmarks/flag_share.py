"""How well the service's moving threshold keeps to `flag_at_most` on real tables.

    python benchmarks/flag_share.py --data FOLDER

FOLDER is as for accuracy.py; two-class tables of 5,000 rows or more are used. A model of the first 30% may flag 5% of
the rest, which comes as 20 files or as requests of ten rows. It is never updated.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
from accuracy import sampled

from shelflife import AdaptiveClassifier
from shelflife.evaluation.limits import Threshold, lots_by_place
from shelflife.evaluation.moving_threshold import MovingThreshold

LIMIT, FILES, REQUEST = 0.05, 20, 10


def flags_of(model, probabilities, *, as_files):
    limit, own = model.recipe.limits[0], model.objective.threshold
    moving, flags = MovingThreshold(limit, own), []
    for rows in np.array_split(
        np.arange(len(probabilities)), FILES if as_files else len(probabilities) // REQUEST
    ):
        scores = probabilities[rows, limit.code]
        if as_files:
            moving.settle(scores)
        flags.append(moving.threshold(probabilities[rows]).flags(scores, lots_by_place(len(rows), rows[0])))
        moving.add(scores, flags[-1])
    return np.concatenate(flags)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    warnings.simplefilter("ignore")
    results = []
    for path in sorted(parser.parse_args().data.glob("*.csv.gz")):
        X, y = sampled(path)
        if len(y) < 5000 or y.max() > 1:
            continue
        rare, start = int(np.bincount(y).argmin()), int(0.3 * len(y))
        model = AdaptiveClassifier(flag_at_most={rare: LIMIT}).fit(X[:start], y[:start], time="time")
        probabilities, is_rare = model.predict_proba(X[start:]), y[start:] == rare
        scores = probabilities[:, rare]
        hindsight = Threshold.flagging(LIMIT, scores, np.ones(len(scores))).flags(scores)
        ways = [model.predict(X[start:]) == rare]
        ways += [flags_of(model.model_, probabilities, as_files=own) for own in (True, False)]
        results.append([(own.mean() / LIMIT, own[is_rare].sum() / hindsight[is_rare].sum()) for own in ways])
        print(path.name.split(".")[0], np.round(results[-1], 2).tolist(), flush=True)
    for name, own in zip(("fixed", "files", "requests"), np.swapaxes(results, 0, 1), strict=True):
        used, caught = own.T
        print(f"{name}: flags {np.median(used):.2f} of the limit, at most {used.max():.2f}; ", end="")
        print(f"catches {np.median(caught):.2f} of what one threshold in hindsight would")
