import os
import signal
import socket
import subprocess
import sys
import time

import joblib
import pytest
from distributed import Client, LocalCluster
from sklearn.naive_bayes import GaussianNB

from shelflife import InputError, audit
from shelflife.backtest import cluster
from shelflife.backtest import engine as backtest
from shelflife.simulation import inspection_line
from tests.streams import stream

X, Y = stream(600, turn=2)
QUESTIONS = ["forecast", "shelf_life"]  # each is a batch of fits


@pytest.fixture(scope="module")
def address():
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as local:
        yield local.scheduler_address


@pytest.mark.parametrize("estimator", ["boost", GaussianNB()])
@pytest.mark.usefixtures("few_blocks")
def test_a_cluster_gives_the_same_answer_and_gets_the_data_once(address, estimator, monkeypatch):
    alone, sent = audit(X, Y, estimator=estimator, questions=QUESTIONS, n_jobs=1), []
    state = backtest._Fitter.__getstate__
    monkeypatch.setattr(backtest._Fitter, "__getstate__", lambda self: sent.append(1) or state(self))
    monkeypatch.setattr(backtest._Fitter, "_thinned", None)  # any fit in this process would fail
    with Client(address), joblib.parallel_config(backend="dask"):
        assert audit(X, Y, estimator=estimator, questions=QUESTIONS).to_dict() == alone.to_dict()
    assert len(sent) == 1


def test_a_worker_killed_midway_changes_nothing(address, monkeypatch):
    alone = audit(X, Y, questions=QUESTIONS, n_jobs=1)
    with Client(address) as client:
        victims = list(client.run(os.getpid).values())[:1]
    results = backtest.Backtest._results

    def killing(self, splits):
        for done, result in enumerate(results(self, splits)):
            if done == 3 and victims:
                os.kill(victims.pop(), signal.SIGKILL)
            yield result

    monkeypatch.setattr(backtest.Backtest, "_results", killing)
    with cluster.connected(address):
        assert audit(X, Y, questions=QUESTIONS).to_dict() == alone.to_dict()
    assert not victims


def test_a_scheduler_that_is_not_there_is_named(monkeypatch):
    monkeypatch.setattr(cluster, "_PATIENCE", 0.3)
    with socket.socket() as closed:  # bound and not listening, so that nothing else can be there
        closed.bind(("127.0.0.1", 0))
        with (
            pytest.raises(InputError, match="No Dask scheduler"),
            cluster.connected(f"127.0.0.1:{closed.getsockname()[1]}"),
        ):
            pass


SLOW_MODEL = """
import os, pathlib, time
from sklearn.naive_bayes import GaussianNB
class Slow(GaussianNB):
    def fit(self, X, y):
        pathlib.Path(f"{os.getpid()}.pid").touch()
        time.sleep(0.5 if len(list(pathlib.Path().glob("*.pid"))) == 1 else 600)
        return super().fit(X, y)
"""


@pytest.mark.skipif(os.name != "posix", reason="needs process groups")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_leaves_no_worker_and_no_file(tmp_path, stop):
    (tmp_path / "slow.py").write_text(SLOW_MODEL)
    inspection_line(300).write_csv(tmp_path / "line.csv")
    (tmp_path / "m.shelf").write_text("the good one")
    command = "train line.csv --label verdict --model slow:Slow --n-jobs 2 --output m.shelf"
    process = subprocess.Popen(
        [sys.executable, "-m", "shelflife", *command.split()],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background test run ignores it
    )
    deadline = time.monotonic() + 90
    while len(list(tmp_path.glob("*.pid"))) < 3 and time.monotonic() < deadline and process.poll() is None:
        time.sleep(0.1)
    (os.killpg if stop == signal.SIGINT else os.kill)(process.pid, stop)
    notes = process.communicate(timeout=60)[1]  # the pipe closes only when every worker is gone
    assert process.returncode == 130 and "Traceback" not in notes
    assert (tmp_path / "m.shelf").read_text() == "the good one"
    assert not list(tmp_path.glob(".*part"))
