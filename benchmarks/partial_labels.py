"""How right `evaluate` is when only some rows of a simulated, steady log have a label.

python benchmarks/partial_labels.py
"""

import numpy as np
from scipy.special import expit

from shelflife import evaluate

RUNS, ROWS, THRESHOLD = 200, 10_000, 0.25
LABELLED = {
    "flagged rows, and 5% of the passed": lambda flagged, bad, lot: flagged | (lot < 0.05),
    "flagged rows, and 1% of the passed": lambda flagged, bad, lot: flagged | (lot < 0.01),
    "passed rows, and 5% of the flagged": lambda flagged, bad, lot: ~flagged | (lot < 0.05),
    "a random 30%": lambda flagged, bad, lot: lot < 0.3,
    "flagged rows": lambda flagged, bad, lot: flagged,
    "passed rows": lambda flagged, bad, lot: ~flagged,
    "bad news": lambda flagged, bad, lot: bad | (lot < 0.001),
}

if __name__ == "__main__":
    print(
        "| Rows with a label | Catch rate withheld | Its interval holds | Said to have decayed |\n|---|---|---|---|"
    )
    for name, has_label in LABELLED.items():
        outcomes = []
        for seed in range(RUNS):
            rng = np.random.default_rng(seed)
            chance = expit(1.5 * rng.normal(size=ROWS) - 2.6)
            flagged, bad = chance >= THRESHOLD, rng.random(ROWS) < chance
            labels = np.where(has_label(flagged, bad, rng.random(ROWS)), bad, np.nan)
            result = evaluate(chance, labels, costs={1: 3}, threshold=THRESHOLD)
            caught = result.overall.caught
            outcomes.append(
                (caught.value is None, caught.low <= flagged[bad].mean() <= caught.high, result.decayed)
            )
        withheld, held, decayed = np.array(outcomes).T
        holds = "" if withheld.all() else f"{held[~withheld].mean():.0%}"
        print(f"| {name.capitalize()} | {withheld.mean():.0%} | {holds} | {decayed.mean():.1%} |", flush=True)
