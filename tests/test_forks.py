"""A forked child never hangs. Each case is a new process, since this one has long started Polars' threads."""

import os
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

from shelflife import AdaptiveClassifier, save

pytestmark = pytest.mark.usefixtures("few_blocks")

PROGRAM = """
import os, signal, sys
import polars as pl

X = pl.DataFrame({{"shop": ["web", "till"] * 300, "amount": ["1.5", "2", "3"] * 200}})
{before}
if os.fork():
    sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
signal.alarm(60)
import shelflife

print(*shelflife.load(sys.argv[1]).predict(X)[:2])
try:
    shelflife.AdaptiveClassifier("logistic", n_jobs=1).fit(X, ["bad", "good"] * 300)
    print("trained")
except RuntimeError as error:
    print("refused" if "spawn" in str(error) else error)
"""
IMPORT, USE = "from shelflife import AdaptiveClassifier", "X.sort('shop')"


@pytest.mark.filterwarnings("ignore::shelflife.HistoryWarning")
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize(
    ("before", "threads", "training"),
    [
        (IMPORT, "2", "trained"),
        (f"{IMPORT}; {USE}", "1", "refused"),
        pytest.param(
            USE, "2", "refused", marks=pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
        ),
    ],
)
def test_a_child_predicts_and_trains_unless_its_parent_used_polars(before, threads, training, tmp_path):
    X = pl.DataFrame({"shop": ["web", "till"] * 300, "amount": np.arange(600.0) % 7})
    save(AdaptiveClassifier("logistic", n_jobs=1).fit(X, ["bad", "good"] * 300), path := tmp_path / "m.shelf")
    command = [sys.executable, "-c", PROGRAM.format(before=before), path]
    done = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | {"POLARS_MAX_THREADS": threads}
    )
    assert (done.returncode, done.stdout.split()) == (0, ["bad", "good", training]), done.stderr
