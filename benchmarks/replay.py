"""Replay a table through `shelflife serve` with late labels, against the same model left alone.

    python benchmarks/replay.py drifting | steady | TABLE.csv [--cost CLASS=N] [options of `shelflife serve`]

`drifting` and `steady` are the simulated inspection line. A table needs its rows in time order and its class
in `label`. The model is trained on the first 30% of the rows. The rest are decided in 70 batches, and each
batch's labels come two batches later. The stream waits while a retraining runs, as if that took no time.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from service import running

from shelflife import AdaptiveClassifier, read_table, save
from shelflife.simulation import inspection_line

BATCHES, LATENESS = 70, 2
WATCH_SECONDS = 1.2  # the server looks at its triggers once a second


def table_and_costs(name, cost):
    if name in ("drifting", "steady"):
        line = inspection_line(20_000, drift=float(name == "drifting"))
        return line.drop("inspected_at").rename({"verdict": "label"}), {"defect": 10}
    label, _, number = (cost or "").rpartition("=")
    return read_table(name, label="label"), {label: float(number)} if cost else None


def replay(client, stream):
    rows = stream.drop("label").with_columns(pl.selectors.temporal().cast(pl.String)).to_dicts()
    batches, decided = [part.tolist() for part in np.array_split(np.arange(len(rows)), BATCHES)], []
    for number, batch in enumerate(batches):
        reply = client.post("/v1/decisions", json=[{"id": at, "features": rows[at]} for at in batch])
        decided += [decision["label"] for decision in reply.raise_for_status().json()]
        if number >= LATENESS:
            labels = [{"id": at, "label": stream["label"][at]} for at in batches[number - LATENESS]]
            client.post("/v1/labels", json=labels).raise_for_status()
            time.sleep(WATCH_SECONDS)
            while any(run["state"] == "running" for run in client.get("/v1/status").json()["retrainings"]):
                time.sleep(0.5)
    return decided


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table")
    parser.add_argument("--cost")
    arguments, options = parser.parse_known_args()
    table, costs = table_and_costs(arguments.table, arguments.cost)
    past, stream = table[: int(0.3 * len(table))], table[int(0.3 * len(table)) :]
    model = AdaptiveClassifier(costs=costs, n_jobs=1).fit(past.drop("label"), past["label"])
    with tempfile.TemporaryDirectory() as folder:
        path, history = Path(folder, "model.shelf"), Path(folder, "history.parquet")
        save(model, path)
        past.write_parquet(history)
        with running("-m", "shelflife", "serve", path, "--history", history, *options) as client:
            decided = replay(client, stream)
            status = client.get("/v1/status").json()

    def cost(decisions):
        actual, chosen = (np.searchsorted(model.classes_, labels) for labels in (stream["label"], decisions))
        return model.model_.recipe.costs.incurred(actual, chosen).mean()

    attempts = max((run["id"] for run in status["retrainings"]), default=0)
    print(
        f"{Path(arguments.table).name} {' '.join(options)}: {len(stream):,} decisions cost "
        f"{cost(model.predict(stream)):.3f} a row left alone and {cost(decided):.3f} in service, "
        f"after {attempts} retrainings and {status['model'] - 1} switches."
    )


if __name__ == "__main__":
    main()
