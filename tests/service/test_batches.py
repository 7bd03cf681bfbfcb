"""The whole loop from cron, with no server or beside one."""

import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path

import polars as pl
import pytest

from shelflife import AdaptiveClassifier, load, save
from shelflife.model.file import read_with_bytes
from shelflife.service import retiring
from shelflife.service.admission import promote_file
from shelflife.service.deciding import Decider
from shelflife.service.registry import Registry
from shelflife.service.store.database import Database
from tests.service.helpers import cases_of, payments, serving

pytestmark = pytest.mark.usefixtures("few_blocks")


def day(number, rows=300, **changes):
    start = pl.int_range(1000 * number, 1000 * number + rows)
    return payments(rows, seed=number, **changes).with_columns(
        at=datetime(2024, 1, 1) + timedelta(minutes=1) * start, id=pl.format("00{}", start)
    )


@pytest.fixture
def cron(shelflife, store, tmp_path, monkeypatch):
    """Runs a command in a folder that has a history and its model, and expects an exit status."""

    def run(command, status=0):
        code, output, notes = shelflife(*command.replace("STORE", store).split())
        assert code == status, notes
        return output + notes

    monkeypatch.chdir(tmp_path)
    day(0, 900).write_csv("past.csv")
    run("train past.csv --label label --time at --ignore id --model logistic --n-jobs 1 --output m.shelf")
    return run


@pytest.mark.usefixtures("without_quarantine")
def test_decide_label_check_and_retrain(cron):
    for number in (1, 2):
        day(number, flipped=True).write_csv(f"day{number}.csv")
    cron("predict m.shelf day1.csv --output plain.csv --keep id")
    assert "Version 1" in cron("predict m.shelf day1.csv --store STORE --id id --output out.csv")
    assert pl.read_csv("out.csv", infer_schema=False).equals(pl.read_csv("plain.csv", infer_schema=False))
    assert "No retraining is due" in cron("retrain --store STORE --history past.csv --if-due")
    assert "Waiting for labels" in cron("status --store STORE --fail-on-alert")
    assert "300 added" in cron("labels day1.csv --store STORE")
    assert "Gate failed: The error rate" in cron("status --store STORE --fail-on-alert", 1)
    assert "Version 2 is now active" in cron("retrain --store STORE --history past.csv --if-due --n-jobs 1")

    cron("predict m.shelf day1.csv --store STORE --id id --output again.csv")
    assert pl.read_csv("again.csv").equals(pl.read_csv("out.csv"))
    assert "Version 2" in cron("predict m.shelf day2.csv --store STORE --id id --output out.csv")
    assert (pl.read_csv("out.csv")["label"] == day(2, flipped=True)["label"]).mean() > 0.8
    cron("export --store STORE --output log.parquet")
    assert pl.read_parquet("log.parquet")["at"].equals(pl.concat([day(1), day(2)])["at"])


def test_an_updated_file_takes_over_and_the_old_one_does_not_come_back(cron):
    pl.concat([day(0, 900), day(1)]).write_csv("history.csv")
    day(2).write_csv("new.csv")
    cron("predict m.shelf past.csv --store STORE --id id")
    assert "+300 labelled rows" in cron("update m.shelf history.csv --output n.shelf --n-jobs 1")
    in_python = load("m.shelf").update(pl.read_csv("history.csv"), "label")
    assert load("n.shelf").forecast_ == in_python.forecast_ and load("n.shelf").model_.record.updates == 1
    cron("promote n.shelf --store STORE")
    for name in ("n.shelf", "m.shelf"):
        assert "Version 2" in cron(f"predict {name} new.csv --store STORE --id id")
    save(AdaptiveClassifier("logistic").fit(day(0).select("score", "label"), "label"), "other.shelf")
    assert "has no 'amount', 'at', 'shop'" in cron("promote other.shelf --store STORE", 2)


def test_reasons_come_from_the_version_that_decided(cron, store, monkeypatch):
    day(0, 900, flipped=True).write_csv("other.csv")
    cron("train other.csv --label label --time at --ignore id --model logistic --n-jobs 1 --output n.shelf")
    for number in (1, 2):
        day(number, 20).write_csv(f"day{number}.csv")
    for name, number in (("m", 1), ("n", 2)):
        cron(f"predict {name}.shelf day{number}.csv --keep id --reasons 4 --output {name}.csv")
    wanted, decide_all = pl.concat([pl.read_csv("m.csv"), pl.read_csv("n.csv")]), Decider.decide_all

    def then_switch(decider, *arguments):
        replies = decide_all(decider, *arguments)
        promote_file(decider.registry, *read_with_bytes("n.shelf", ()))
        return replies

    monkeypatch.setattr(Decider, "decide_all", then_switch)
    for run in ("interrupted", "again", "retired"):
        if run == "retired":
            monkeypatch.setattr(retiring, "_spare", lambda _: [1])
            with closing(Database.open(store)) as database:
                retiring.retire_old_versions(Registry(database))
        cron("predict m.shelf day1.csv day2.csv --store STORE --id id --reasons 4 --output out.csv")
        assert pl.read_csv("out.csv").equals(wanted), run


def test_bad_ids_are_named(cron):
    assert "go together" in cron("predict m.shelf past.csv --store STORE", 2)
    day(1).with_columns(id=pl.when(pl.int_range(300) != 6).then("id")).write_csv("gap.csv")
    assert "row 7 has no usable 'id'" in cron("predict m.shelf gap.csv --store STORE --id id", 2)
    day(1).with_columns(id=pl.lit("same")).write_csv("twins.csv")
    assert "'same' was used for other features" in cron("predict m.shelf twins.csv --store STORE --id id", 2)
    assert json.loads(cron("status --store STORE --json"))["decisions"] == 0


def test_beside_a_running_server_nothing_is_lost(cron, store):
    day(1, 3000).write_csv("new.csv")
    with serving("m.shelf", store) as client, ThreadPoolExecutor(1) as pool:
        asking = pool.submit(lambda: [client.decide(case) for case in cases_of(payments(200), "http")])
        cron("predict m.shelf new.csv --store STORE --id id --output out.csv")
        cron("labels new.csv --store STORE")
        assert len(asking.result()) == 200
        assert (client.status()["decisions"], client.status()["labels"]) == (3200, 3000)
        assert client.get("/v1/decisions/001005").json()["labels"]


def test_forgetting_deletes_rows_and_never_reuses_their_numbers(cron, store, tmp_path):
    rows = day(1).with_columns(
        shop=pl.when(pl.col("id") == "001299").then(pl.lit("Secret-Shop")).otherwise("shop")
    )
    rows.write_csv("new.csv")
    with serving("m.shelf", store) as client:
        cron("predict m.shelf new.csv --store STORE --id id")
        cron("labels new.csv --store STORE")
        assert "Nothing was deleted" in cron("forget --store STORE --id 001000 --id typo", 2)
        assert "Deleted 2 decisions and 2 labels" in cron("forget --store STORE --id 001000 --id 001299")
        assert client.get("/v1/decisions/001299").status_code == 404
        assert "Deleted 0" in cron("forget --store STORE --before 1d")
        moment = datetime.now().astimezone().isoformat()
        client.feed(payments(60), "later")
        assert "Deleted 298 decisions" in cron(f"forget --store STORE --before {moment}")
        status = client.status()
        assert (status["decisions"], status["forgotten"], status["periods"][0]["first_decision"]) == (
            360,
            300,
            301,
        )
        cron("forget --store STORE --before 2999-01-01")
        assert client.get("/").is_success and "Decisions stored: 0" in cron("status --store STORE")
        assert "takes a time" in cron("forget --store STORE --before soon", 2)


def block_of_the_manual(language):
    page = (Path(__file__).parents[2] / "docs" / "running.md").read_text("utf-8")
    return re.search(f"```{language}\n(.*?)```", page, re.DOTALL)[1]


def test_the_manuals_crontab_runs_and_is_silent_while_all_is_well(tmp_path):
    day(0, 900).drop("id").write_csv(tmp_path / "history.csv")
    save(
        AdaptiveClassifier("logistic").fit(day(0, 900).drop("id"), "label", time="at"),
        tmp_path / "model.shelf",
    )
    day(1).drop("label").write_csv(tmp_path / "new.csv")
    day(1).select("id", "label").write_csv(tmp_path / "labels.csv")
    text = block_of_the_manual("crontab").replace("/var/lib/shelflife", str(tmp_path))
    text = text.replace("/opt/shelflife/bin", str(Path(sys.executable).parent))
    settings = dict(re.findall(r"^(\w+)=(.*)", text, re.MULTILINE))
    for job in re.findall(r"^(?:[\d*]+ ){5} (.*)", text, re.MULTILINE):
        done = subprocess.run(["/bin/sh", "-c", job], env=settings, capture_output=True, text=True)
        assert (done.returncode, done.stdout, done.stderr) == (0, "", ""), job
    assert "Updated to version 2" in (tmp_path / "status.txt").read_text()
