"""What new users ran into, in the jobs of the walk-throughs."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import typer

from shelflife import InputError, compare, evaluate, load
from shelflife.cli import app
from shelflife.cli.console import as_option
from tests.streams import scored_log, stream
from tests.test_cli import LINE, TABLE, run  # noqa: F401

SCORES, Y = scored_log(np.full(4000, 0.85), seed=1000)
COMMANDS = typer.main.get_command(app).commands


@pytest.fixture
def shelflife(run):  # noqa: F811
    pl.DataFrame({"truth": Y, "mine": SCORES, "rival": SCORES**2}).write_csv("log.csv")
    return run


@pytest.mark.parametrize("name", COMMANDS)
def test_help_leads_with_a_few_options_and_all_that_are_required(name):
    options = [own for own in COMMANDS[name].params if own.param_type_name == "option"]
    assert sum(own.rich_help_panel is None for own in options) <= 10
    assert not any(own.required and own.rich_help_panel for own in options)


@pytest.mark.parametrize("argument", ["amounts", "costs", "groups", "correcting_groups", "n_jobs", "period"])
def test_an_argument_becomes_an_option_that_exists(argument):
    flags = {flag for command in COMMANDS.values() for own in command.params for flag in own.opts}
    assert as_option(argument, None) in flags


def test_a_report_names_options_where_python_names_arguments(shelflife):
    shelflife(f"audit {TABLE} --model logistic --question forecast --ignore package --report r.html")
    assert "named in --ignore<" in Path("r.html").read_text("utf-8")


def test_a_users_own_words_are_not_taken_for_arguments(shelflife):
    pl.DataFrame({"a": range(9), "y": ["wait time=5"] * 9}).write_csv("one.csv")
    assert "'wait time=5'" in shelflife("audit one.csv --label y")[2]


def test_only_commands_that_measure_a_shelf_life_take_a_tolerance(shelflife):
    assert shelflife(f"compare {TABLE} --model logistic --model boost --tolerance 0.3")[0] == 2
    assert "tolerance" in shelflife(f"audit {TABLE} --tolerance 0")[2]
    shelflife(f"train {TABLE} --model logistic --tolerance 0.3 --output m.shelf")
    assert load("m.shelf").tolerance == 0.3


@pytest.mark.parametrize(
    ("command", "status"),
    [
        (f"audit {TABLE} --model logistic --question drift --cost defect=10", 0),
        (f"audit {TABLE} --model logistic --question drift --catch-at-least defect=99.9%", 1),
        ("evaluate log.csv --label truth --score mine --catch-at-least 1=90% --threshold 0.04", 0),
        ("evaluate log.csv --label truth --score mine --catch-at-least 1=90% --threshold 0.5", 1),
    ],
)
def test_a_gate_on_the_verdict_stops_a_limit_that_does_not_hold(shelflife, command, status):
    found, _, notes = shelflife(f"{command} --fail-unless-ok")
    assert (found, "Gate failed" in notes) == (status, bool(status))


def test_a_crash_is_no_failed_gate(shelflife, monkeypatch):
    monkeypatch.setattr("shelflife.evaluating.review", lambda *_: 1 / 0)
    status, _, notes = shelflife("evaluate log.csv --label truth --score mine --fail-on-decay")
    assert status == 3 and "ZeroDivisionError" in notes


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("evaluate log.csv --label truth --score mine --score rival", "evaluate each alone"),
        ("evaluate log.csv --label truth --score mine --score MINE", "named twice"),
        ("evaluate log.csv --label truth --decision truth", "named twice"),
        ("evaluate log.csv --score mine", "--label"),
        (f"train {TABLE} --output -", "written to a file"),
        ("rules m.shelf --edited rules.txt --format sql --output e.shelf", "no --format"),
    ],
)
def test_what_cannot_be_meant_is_refused(shelflife, command, words):
    status, _, notes = shelflife(command)
    assert status == 2 and words in notes


def test_python_refuses_the_like():
    with pytest.raises(InputError, match="no threshold can change"):
        evaluate(SCORES > 0.5, Y, threshold=0.9)
    with pytest.raises(InputError, match="not their names"):
        evaluate(pl.DataFrame({"score": SCORES, "truth": Y}), "truth")
    with pytest.raises(InputError, match="must differ"):
        compare(*stream(300), {1: "logistic", "1": "boost"})


def test_the_outlook_of_a_queue_is_of_the_rows_written(shelflife):
    shelflife(f"train {TABLE} --model logistic --flag-at-most defect=1% --output m.shelf")
    notes = shelflife("predict m.shelf line.csv --top 20% --output queue.csv")[2]
    held, everything = map(int, re.search(r"about (\d+) of the (\d+)", notes).groups())
    assert held == round(pl.read_csv("queue.csv")["probability_defect"].sum())
    assert everything == round(load("m.shelf").predict_proba(LINE)[:, 0].sum())


@pytest.mark.filterwarnings("default::shelflife.UnseenCategoryWarning")
def test_evaluate_finds_a_models_label_and_passes_on_notes_and_warnings(shelflife):
    shelflife(f"train {TABLE} --model logistic --output m.shelf")
    Path("new.csv").write_text("Week 7\n" + LINE.with_columns(package=pl.lit("SOT")).write_csv())
    status, output, notes = shelflife("evaluate new.csv --model-file m.shelf")
    assert status == 0 and "new.csv" in output
    assert notes.startswith("Warning: 1,500 of 1,500 rows") and ".py" not in notes


def test_a_trusted_type_is_found_where_training_found_it(shelflife):
    Path("own_bayes.py").write_text("from sklearn.naive_bayes import GaussianNB\nclass Own(GaussianNB): pass")
    assert shelflife(f"train {TABLE} --model own_bayes:Own --n-jobs 1 --output m.shelf")[0] == 0
    # -P keeps the current folder off the path, as it is for the installed command.
    command = [sys.executable, "-P", "-m", "shelflife", "predict", "m.shelf", "line.csv"]
    done = subprocess.run([*command, "--trust", "own_bayes.Own"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
