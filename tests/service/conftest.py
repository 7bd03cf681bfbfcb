import os
import sys

import pytest

from shelflife import AdaptiveClassifier, save
from shelflife.cli import main
from tests.service.feeds import Feed, write_model
from tests.service.helpers import Postgres, payments, serving


@pytest.fixture(autouse=True)
def no_settings_from_outside(monkeypatch):
    monkeypatch.delenv("SHELFLIFE_TOKEN", raising=False)
    monkeypatch.delenv("SHELFLIFE_STORE", raising=False)


@pytest.fixture(scope="session")
def postgres():
    if not (binaries := Postgres.find_binaries()):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL is not installed")
    cluster = Postgres(binaries)
    yield cluster
    cluster.remove()


@pytest.fixture(params=["sqlite", "postgresql"])
def store(request, tmp_path):
    if request.param == "sqlite":
        return str(tmp_path / "store.db")
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture(scope="session")
def model_file(tmp_path_factory):
    table, path = payments(600), tmp_path_factory.mktemp("model") / "payments.shelf"
    model = AdaptiveClassifier("logistic", costs={"fraud": 2}, n_jobs=1)
    save(model.fit(table.drop("label"), table["label"], amounts="amount"), path)
    return path


@pytest.fixture
def client(model_file, store):
    """A server on each kind of store."""
    with serving(model_file, store) as running:
        yield running


@pytest.fixture
def lite(model_file, tmp_path):
    """A server on SQLite, for what does not depend on the store."""
    with serving(model_file, tmp_path / "store.db") as running:
        yield running


@pytest.fixture
def shelflife(monkeypatch, capsys):
    """Runs a command in this process. Gives its exit status, its output and its notes."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["shelflife", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def loans_file(tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("loans"))


@pytest.fixture
def feed(loans_file, tmp_path):
    made = Feed(loans_file, str(tmp_path / "feed.db"))
    yield made
    made.registry.database.close()


@pytest.fixture
def any_feed(loans_file, store):
    """On each kind of store."""
    made = Feed(loans_file, store)
    yield made
    made.registry.database.close()


@pytest.fixture
def without_quarantine(monkeypatch):
    """For tests of what comes after it. They reverse the rule at a stroke, so that a new version is easy to tell."""
    for name in ("find_shock", "large_step"):
        monkeypatch.setattr(f"shelflife.service.retraining.quarantine.{name}", lambda *_: None)
