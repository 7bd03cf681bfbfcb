"""Replay tables with late labels: a model that is kept fresh, against a job that refits LightGBM after every batch.

    python benchmarks/replay.py [--data FOLDER] [--http NAME ...]

FOLDER is as for accuracy.py; tables under 5,000 rows are passed over. The simulated inspection line is always run,
drifting and steady. The first 30% of the rows train the model. The rest are decided in 20 batches, and each batch's
labels come one batch late. With two classes, a miss of the rarer costs the ratio of their counts. Tables named by
--http also go through `shelflife serve`, which the stream waits for while it updates.
"""

import argparse
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from accuracy import NEAR_ZERO, sampled, usual_learner, without_time
from scipy.stats import gmean
from service import running

from shelflife import AdaptiveClassifier, save
from shelflife.simulation import inspection_line

BATCHES = 20
WATCH_SECONDS = 1.2  # the server looks at its triggers once a second


def tables(folder):
    for name, drift in (("drifting", 1), ("steady", 0)):
        line = inspection_line(12_000, drift=drift).rename({"inspected_at": "time"})
        yield name, line.drop("verdict"), (line["verdict"] == "defect").to_numpy().astype(int)
    for path in sorted(folder.glob("*.csv.gz")) if folder else ():
        X, y = sampled(path)
        if len(y) >= 5000 and y.max() < 10 and X.width <= 100:
            yield path.name.split(".")[0], X, y


def served(model, X, y, batches):
    rows, decided = X.with_columns(pl.selectors.temporal().cast(pl.String)).to_dicts(), []
    with tempfile.TemporaryDirectory() as folder:
        path, history = Path(folder, "model.shelf"), Path(folder, "history.parquet")
        save(model, path)
        X.with_columns(label=y)[: batches[0][0]].write_parquet(history)
        with running("-m", "shelflife", "serve", path, "--history", history) as client:
            for earlier, batch in zip([[], *batches], batches, strict=False):
                reply = client.post("/v1/decisions", json=[{"id": at, "features": rows[at]} for at in batch])
                decided += [decision["label"] for decision in reply.raise_for_status().json()]
                client.post(
                    "/v1/labels", json=[{"id": at, "label": int(y[at])} for at in earlier]
                ).raise_for_status()
                time.sleep(WATCH_SECONDS)
                while any(
                    run["state"] == "running" for run in client.get("/v1/status").json()["retrainings"]
                ):
                    time.sleep(0.2)
    return decided


def replay(X, y, over_http):
    counts, start, plain = np.bincount(y), int(0.3 * len(y)), without_time(X)
    misses = np.where((counts == counts.min()) & (len(counts) == 2), round(counts.max() / counts.min()), 1)
    batches = [part.tolist() for part in np.array_split(np.arange(start, len(y)), BATCHES)]

    def fitted(rows):
        return AdaptiveClassifier(costs=dict(enumerate(misses))).fit(X[:rows], y[:rows], time="time")

    model = fitted(start)
    decided = {"alone": model.predict(X[start:]), "refitted": [], "updated": []}
    if over_http:
        decided["served"] = served(model, X, y, batches)
    seconds = []
    for known, batch in zip([start, *(own[0] for own in batches)], batches, strict=False):
        peer = usual_learner(y).fit(plain[:known], y[:known])
        decided["refitted"] += list((peer.predict_proba(plain.iloc[batch]) * misses).argmax(axis=1))
        began = time.perf_counter()
        model.update(X[:known], y[:known])
        seconds.append(time.perf_counter() - began)
        decided["updated"] += list(model.predict(X[batch]))
    began = time.perf_counter()
    fitted(known)
    costs = {name: np.mean(misses[y[start:]] * (y[start:] != own)) for name, own in decided.items()}
    return costs | {"time share": np.median(seconds[-3:]) / (time.perf_counter() - began)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--http", nargs="*", default=[])
    arguments, results = parser.parse_args(), []
    warnings.simplefilter("ignore")
    for name, X, y in tables(arguments.data):
        results.append(replay(X, y, name in arguments.http))
        print(f"{name:20}", *(f"{what} {figure:.3f} " for what, figure in results[-1].items()), flush=True)
    if real := results[2:]:
        ratios = [(own["updated"] + NEAR_ZERO) / (own["refitted"] + NEAR_ZERO) for own in real]
        print(
            f"Updated over refitted: {gmean(ratios):.2f}, median {np.median(ratios):.2f}, worst {max(ratios):.2f}"
        )
        print(f"An update's time over a fit's: {gmean([own['time share'] for own in real]):.2f}")
