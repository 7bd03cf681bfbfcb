import json
import os
import sqlite3
import subprocess
import sys
from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest

from shelflife import AdaptiveClassifier, load, read_table, save
from shelflife.cli import main
from shelflife.simulation import inspection_line
from tests.streams import scored_log

LINE = inspection_line(1500, drift=2)
TABLE = "line.csv --label verdict --time inspected_at"


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    """Run a command in a folder that holds line.csv. Returns the exit status, the output and the notes."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    LINE.write_csv("line.csv")

    def call(command):
        monkeypatch.setattr(sys, "argv", ["shelflife", *command.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capfd.readouterr()

    return call


def test_help_imports_nothing_heavy():
    script = (
        "import sys, shelflife.cli; print({'numpy', 'polars', 'sklearn', 'starlette'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"


def test_the_demo_prints_its_verdict_and_writes_the_report(run, tmp_path):
    status, output, notes = run("demo --data simulated.csv")
    assert status == 0 and "Your data drift" in output and "simulated" in output
    assert "shelflife-demo.html" in notes
    assert (tmp_path / "shelflife-demo.html").stat().st_size < 1_000_000
    assert pl.read_csv("simulated.csv").height == 8000


def test_json_on_standard_output_stands_alone(run):
    status, output, notes = run(
        f"audit {TABLE} --model logistic --cost defect=10 --cost good:defect=2 --ignore PACKAGE --json -"
    )
    result = json.loads(output)
    assert status == 0 and "What to do" in notes
    assert result["data"]["costs"] == [[0, 10], [2, 0]]
    assert set(result["data"]["left_out"]) == {"package", "inspected_at"}
    assert all(result[name] for name in ("drift", "forecast", "shelf_life", "learning_curve", "window"))


@pytest.mark.parametrize(
    ("gate", "expected"), [("--fail-on-drift", 1), ("--max-loss 0.001", 1), ("--max-loss 0.9", 0)]
)
def test_gates_set_the_exit_status_after_writing(run, tmp_path, gate, expected):
    status, _, notes = run(f"audit {TABLE} --model logistic --question shelf_life --json out.json {gate}")
    assert (status, "Gate failed" in notes) == (expected, bool(expected))
    assert (tmp_path / "out.json").exists()


@pytest.mark.parametrize("name", ["sklearn.naive_bayes:GaussianNB", "my_models:made", "my_models:make"])
@pytest.mark.usefixtures("few_blocks")
def test_a_model_can_come_from_a_module(run, tmp_path, name):
    (tmp_path / "my_models.py").write_text(
        "from sklearn.naive_bayes import GaussianNB\nmade = GaussianNB()\ndef make(): return made"
    )
    assert "Model: GaussianNB" in " ".join(
        run(f"audit {TABLE} --model {name} --question forecast")[1].split()
    )


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("audit line.csv --label verdikt", "Did you mean 'verdict'"),
        ("audit absent.csv --label verdict", "absent.csv"),
        ("audit line.csv --label height_um", "class"),
        (f"audit {TABLE} --cost defect=-1", "zero or more"),
        (f"audit {TABLE} --cost scrap=2", "no class 'scrap'"),
        (f"audit {TABLE} --cost defect", "CLASS=N"),
        (f"audit {TABLE} --model no.such:thing", "Cannot make a model"),
        (f"audit {TABLE} --horizon soon", "row count"),
        (f"audit {TABLE} --amount verdict", "no other role"),
        (f"audit {TABLE} --report line.csv", "would replace"),
        (f"audit {TABLE} --report nowhere/r.html", "no folder"),
        (f"train {TABLE} --output m.shelf --rules absent.txt", "rule file"),
        ("predict line.csv line.csv", "not a shelflife model file"),
    ],
)
def test_bad_input_gets_one_message_and_status_two(run, command, words):
    status, output, notes = run(command)
    assert (status, output, notes.count("\n")) == (2, "", 1)
    assert words in notes


@pytest.mark.parametrize(
    "model", ["boost", "logistic", "fuzzy", "svm --privileged peak_temp_c --correcting-periods 3"]
)
@pytest.mark.usefixtures("few_blocks")
def test_train_then_predict_agrees_with_python(run, model):
    assert run(f"train {TABLE} --model {model} --cost defect=5 --output m.shelf")[0] == 0
    new = LINE[:200, ::-1].with_columns(
        package=pl.when(pl.int_range(200) < 7).then(pl.lit("SOT")).otherwise("package")
    )
    new.drop(["peak_temp_c"] * ("privileged" in model)).write_csv(
        "new.csv", separator=";", decimal_comma=True
    )
    status, _, notes = run("predict m.shelf new.csv --keep verdict --margin 0.2 --output out.parquet")
    predicted, model = pl.read_parquet("out.parquet"), load("m.shelf")
    assert status == 0 and "7 of 200 rows" in notes
    assert predicted.columns == ["verdict", "label", "probability_defect", "probability_good"]
    assert predicted["label"].to_list() == model.predict(new, margin=0.2).tolist()
    assert np.allclose(predicted[:, 2:].to_numpy(), model.predict_proba(new))


@pytest.mark.parametrize("costs", ["--cost defect=8", "--amount void_pct"])
@pytest.mark.usefixtures("few_blocks")
def test_exported_sql_decides_as_the_trained_model_does(run, costs):
    run(f"train {TABLE} --model fuzzy {costs} --max-rows 1000 --output m.shelf")
    features, database = LINE.drop("inspected_at", "verdict"), sqlite3.connect(":memory:")
    database.execute(f"CREATE TABLE joints ({', '.join(features.columns)})")
    database.executemany("INSERT INTO joints VALUES (?, ?, ?, ?, ?)", features.rows())
    decided = [row[-1] for row in database.execute(run("rules m.shelf --format sql --table joints")[1])]
    database.close()
    assert decided == load("m.shelf").predict(LINE).tolist()
    assert "shelflife_decide" in run("rules m.shelf --format c")[1]


@pytest.mark.usefixtures("few_blocks")
def test_an_edited_rule_is_followed_and_a_pinned_one_survives_training(run, tmp_path):
    run(f"train {TABLE} --model fuzzy --output m.shelf")
    run("rules m.shelf --output rules.txt")
    rule_file = tmp_path / "rules.txt"
    rule_file.write_text(rule_file.read_text() + "PIN IF package is QFN THEN defect WEIGHT 50\n")
    assert run("rules m.shelf --edited rules.txt --output edited.shelf")[0] == 0
    assert run(f"train {TABLE} --rules rules.txt --output again.shelf")[0] == 0
    assert set(load("edited.shelf").predict(LINE.filter(package="QFN"))) == {"defect"}
    assert not load("edited.shelf").forecast_ and load("again.shelf").forecast_
    assert "PIN IF package is QFN" in run("rules again.shelf")[1]

    rule_file.write_text("\nPIN IF pakage is QFN THEN defect\n")
    for command in ("rules m.shelf --edited rules.txt", f"train {TABLE} --rules rules.txt"):
        status, _, notes = run(f"{command} --output bad.shelf")
        assert status == 2 and "line 2" in notes


@pytest.mark.parametrize("name", ["^.*$", "*", "\x1b[2J<b>$x^$", "=cmd()", "label"])
@pytest.mark.usefixtures("few_blocks")
def test_awkward_names_stay_text(run, name):
    awkward = LINE.with_columns(pl.col("verdict").replace("defect", "=1+\x1b[31m"), blank=None)
    awkward.rename({"height_um": name, "package": f"^{name}$", "blank": "^b.*$"}).write_csv("line.csv")
    audited = run(f"audit {TABLE} --model logistic --report r.html")
    trained = run(f"train {TABLE} --output m.shelf")
    predicted = run(f"predict m.shelf line.csv --keep {name}")
    assert (audited[0], trained[0], predicted[0]) == (0, 0, 0)
    assert "\x1b" not in audited[1] + trained[1]
    assert len(load("m.shelf").data_.features) == 5
    assert not any(
        cell.strip('"').startswith("=") for line in predicted[1].splitlines() for cell in line.split(",")
    )


@pytest.mark.parametrize("sink", ["full disk", "closed pipe"])
@pytest.mark.parametrize(
    "command", [f"audit {TABLE} --model logistic --question forecast", "predict m.shelf line.csv"]
)
@pytest.mark.usefixtures("few_blocks")
def test_output_that_cannot_be_written_is_no_failed_gate(run, sink, command):
    if sink == "full disk" and not os.path.exists("/dev/full"):  # noqa: PTH110
        pytest.skip("there is no /dev/full")
    run(f"train {TABLE} --model logistic --output m.shelf")
    reading, writing = os.pipe()
    os.close(reading)
    output = os.open("/dev/full", os.O_WRONLY) if sink == "full disk" else writing
    done = subprocess.run(
        [sys.executable, "-m", "shelflife", *command.split()],
        stdout=output,
        stderr=subprocess.PIPE,
        text=True,
    )
    os.close(output)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
    assert ("No space" if sink == "full disk" else "Broken pipe") in done.stderr


def test_messages_name_options_where_python_names_arguments(run, tmp_path):
    (tmp_path / "days.csv").write_text("day,x,label\n01/02/2024,1,a\n02/02/2024,2,b\n")
    assert "--date-format '%d/%m/%Y' or" in run("audit days.csv --label label --time day")[2]
    assert (
        "(named in --ignore)"
        in run(f"audit {TABLE} --model logistic --question forecast --ignore package")[1]
    )


@pytest.mark.parametrize("name", ["boost", "logistic", "fuzzy", "svm"])
@pytest.mark.usefixtures("few_blocks")
def test_the_command_and_python_write_the_same_file(run, tmp_path, name):
    LINE[:400].with_columns(line=pl.int_range(400) % 3).write_csv("line.csv")
    options = (
        "--cost good:defect=2 --cost defect=10 --gap 2d --horizon 50 --amount void_pct --categorical line"
    )
    assert run(f"train {TABLE} --model {name} {options} --output command.shelf")[0] == 0
    for table in (pd.read_csv("line.csv"), read_table("line.csv", label="verdict", time="inspected_at")):
        model = AdaptiveClassifier(
            name, {"defect": 10, ("good", "defect"): 2}, 50, timedelta(2), categorical="line"
        )
        X = table[[column for column in table.columns if column != "verdict"]]
        save(model.fit(X, table["verdict"], time="inspected_at", amounts="void_pct"), "python.shelf")
        assert (tmp_path / "python.shelf").read_bytes() == (tmp_path / "command.shelf").read_bytes()


def test_a_limit_goes_through_train_and_evaluate(run):
    status, output, _ = run(f"train {TABLE} --model logistic --catch-at-least defect=90% --output m.shelf")
    assert status == 0 and 'To catch 90% of "defect"' in " ".join(output.split())
    status, output, _ = run("evaluate line.csv --label verdict --model-file m.shelf --json - --report r.html")
    caught = np.mean(load("m.shelf").predict(LINE.filter(pl.col("verdict") == "defect")) == "defect")
    assert status == 0 and json.loads(output)["overall"]["caught"]["value"] == pytest.approx(caught)
    assert "flatters" in output


def test_evaluate_reads_a_log_and_can_fail_on_decay(run):
    scores, y = scored_log(np.repeat([0.9, 0.7], 1500))
    log = {
        "score": scores,
        "truth": np.where(y, "fraud", "ok"),
        "rule": np.where(scores > 0.9, "fraud", "ok"),
    }
    pl.DataFrame(log).write_csv("log.csv", separator=";", decimal_comma=True)
    command = "evaluate log.csv --label truth --score score --cost fraud=5 --baseline rule"
    status, output, _ = run(command)
    assert status == 0 and "ranks the rows worse" in output and "present practice" in output
    assert run(f"{command} --fail-on-decay")[0] == 1
    assert run("evaluate log.csv --label truth --decision rule --json d.json")[0] == 0


@pytest.mark.usefixtures("few_blocks")
def test_compare_keeps_every_model(run):
    status, output, _ = run(f"compare {TABLE} --model logistic --model boost --json - --report r.html")
    assert status == 0 and set(json.loads(output)["forecasts"]) == {"logistic", "boost"}


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (f"audit {TABLE} --model boost --model logistic", "shelflife compare"),
        (f"train {TABLE} --model boost --model logistic --output m.shelf", "shelflife compare"),
        (f"compare {TABLE} --model boost", "two or more"),
        (f"audit {TABLE} --catch-at-least defect=120%", "from 0 to 100%"),
        (f"audit {TABLE} --flag-at-most scratch=5%", "scratch"),
        (f"audit {TABLE} --catch-at-least 98%", "CLASS=SHARE"),
        (f"evaluate {TABLE}", "Give one of"),
        (f"evaluate {TABLE} --score package", "must be numbers"),
    ],
)
def test_bad_limits_models_and_scores_get_a_clear_error(run, command, message):
    status, _, notes = run(command)
    assert status == 2 and message in notes
