import shutil
import sqlite3
import subprocess
from contextlib import closing
from datetime import datetime

import duckdb
import numpy as np
import polars as pl
import pytest

from shelflife import AdaptiveClassifier, FuzzyRuleClassifier, InputError
from shelflife.learners.fuzzy import to_c, to_sql
from shelflife.learners.fuzzy.rules import quoted
from shelflife.rule_models import export_rules
from tests.fuzzy import naive
from tests.test_promises import few_scores

COLUMNS = {
    "amount": 'amount "€"; --',
    "country": "*/ select ??/",
    "opened": "amount\n'€'\\",
    "age": "decision",
}
COUNTRIES = {"GB": "O'Neil \\", "US": 'naïve "%s" ??)', "DE": "*/\n#error", "FR": ""}
LABELS = {"fraud": "fr'aud\\", "ok": 'ök "1"', "review": "/* AND"}
AMOUNT, COUNTRY, OPENED, AGE = map(quoted, COLUMNS.values())
BY_HAND = f"""
IF {AGE} is between 30 and 50 AND online is true AND {AMOUNT} is below about -5 ± 900 THEN "/* AND" WEIGHT 0.7
IF {COUNTRY} is missing AND {OPENED} is before 2023-09-01T12:00 THEN "/* AND" WEIGHT 0.6
IF {AMOUNT} is missing AND {COUNTRY} is not "" THEN "/* AND" WEIGHT 0.9
"""
COSTS = np.array([[0, 0.4, 2], [0.02, 0, 0.03], [1, 3, 0.1]])
PRICING = [
    {},
    {"costs": COSTS},
    {"costs": COSTS, "amount": COLUMNS["amount"], "scaled": [False, True, False]},
    {"costs": COSTS, "amount": "int", "scaled": [False, True, True], "missing_amount": 7.0},
]


def awkward(n_rows, seed):
    X, y = naive.payments(n_rows, seed)
    return X.with_columns(pl.col("country").replace(COUNTRIES).cast(pl.Categorical)).rename(COLUMNS), [
        LABELS[label] for label in y
    ]


@pytest.fixture(
    scope="module",
    params=[None, ("min", "max"), ("product", "probabilistic"), ("lukasiewicz", "lukasiewicz")],
    ids=str,
)
def model(request):
    learner = FuzzyRuleClassifier()
    if request.param:
        learner.set_params(inference="max-min", t_norm=request.param[0], t_conorm=request.param[1])
    learner.fit(*awkward(1000, 0))
    return learner.with_rules(learner.to_text() + BY_HAND)


@pytest.fixture(scope="module")
def rows():
    X, _ = awkward(400, 1)
    X[0, COLUMNS["country"]], X[1, COLUMNS["amount"]] = "unseen", np.inf
    return X.with_columns(int=pl.Series([None if row % 9 == 0 else row / 4 for row in range(400)]))


def decisions(model, rows, costs=None, amount=None, scaled=None, missing_amount=1.0):
    if costs is None:
        return model.predict(rows).tolist()
    chances = model.predict_proba(rows)
    if amount:
        amounts = rows[amount].to_numpy()
        chances[:, scaled] *= np.where(np.isfinite(amounts), amounts, missing_amount)[:, None]
    return model.classes_[(chances @ costs).argmin(axis=1)].tolist()


def run_sql(model, rows, **pricing):
    names = ", ".join('"' + name.replace('"', '""') + '"' for name in rows.columns)
    cells = [
        [cell.isoformat() if isinstance(cell, datetime) else cell for cell in row] for row in rows.rows()
    ]
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f'CREATE TABLE "my ""rows" ({names})')
        database.executemany(f'INSERT INTO "my ""rows" VALUES ({", ".join("?" * rows.width)})', cells)
        return [row[-1] for row in database.execute(to_sql(model, table='my "rows', **pricing))]


def run_c(model, rows, folder, header=None, **pricing):
    """Each row's label and probabilities, from a program that is linked without the maths library."""
    if not shutil.which("cc"):
        pytest.skip("no C compiler")

    def spelled(cell, dtype):
        if dtype in (pl.String, pl.Categorical, pl.Boolean):
            text = str(cell).lower() if dtype == pl.Boolean else cell
            return "0" if cell is None else '"' + "".join(f"\\{byte:03o}" for byte in text.encode()) + '"'
        if isinstance(cell, datetime):
            cell = (cell - datetime(1970, 1, 1)).total_seconds() / 86400
        return "SHELFLIFE_MISSING" if cell is None else repr(cell).replace("inf", "1.0 / 0.0")

    used = {condition.column for rule in model.rules_ for condition in rule.conditions} | {
        pricing.get("amount")
    }
    fields = [[spelled(cell, column.dtype) for cell in column] for column in rows if column.name in used]
    records = ["{" + ", ".join(cells) + "}" for cells in zip(*fields, strict=True)] or ["{0}"] * len(rows)
    (folder / "rules.h").write_text(header or to_c(model, **pricing), encoding="ascii")
    (folder / "main.c").write_text(f"""#include "rules.h"
        #include <stdio.h>
        int main(void) {{
            const shelflife_row rows[] = {{{", ".join(records)}}};
            for (int at = 0; at < {len(rows)}; at++) {{
                double p[SHELFLIFE_CLASSES];
                printf("%s", shelflife_label(shelflife_decide(rows + at, 0)));
                shelflife_decide(rows + at, p);
                for (int code = 0; code < SHELFLIFE_CLASSES; code++) printf("\\t%.17g", p[code]);
                puts("");
            }}
        }}""")
    flags = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror"]
    subprocess.run(["cc", *flags, "main.c", "-o", "main"], cwd=folder, check=True)
    output = subprocess.check_output([folder / "main"], encoding="utf-8")
    lines = [line.split("\t") for line in output.splitlines()]
    return [line[0] for line in lines], np.array([line[1:] for line in lines], dtype=float)


@pytest.mark.parametrize("pricing", PRICING, ids=["plain", "costs", "feature amount", "other amount"])
def test_sql_and_c_decide_as_the_model_does(model, rows, pricing, tmp_path):
    expected = decisions(model, rows, **pricing)
    assert len(set(expected)) > 1
    assert run_sql(model, rows, **pricing) == expected
    labels, chances = run_c(model, rows, tmp_path, **pricing)
    assert labels == expected
    assert chances == pytest.approx(model.predict_proba(rows), rel=1e-9)


@pytest.mark.parametrize("y", [[3, 7, 7, 7], [False, True, True, True]])
def test_a_model_without_rules_exports(y, tmp_path):
    rows = pl.DataFrame({"x": [1.0, 2.0, 3.0, 4.0]})
    model = FuzzyRuleClassifier().fit(rows, y)
    assert not model.rules_
    assert run_sql(model, rows) == [y[-1]] * 4
    assert run_sql(model, rows, costs=np.zeros((2, 2))) == [y[0]] * 4
    assert run_c(model, rows, tmp_path)[0] == [str(y[-1]).lower()] * 4


@pytest.mark.parametrize("export", [to_sql, to_c])
@pytest.mark.parametrize(
    ("pricing", "message"),
    [
        ({"costs": np.eye(2)}, "3 × 3"),
        ({"costs": {"fraud": 9}}, "3 × 3"),
        ({"costs": COSTS, "amount": "int"}, "scaled"),
        ({"costs": COSTS, "amount": COLUMNS["country"], "scaled": [True] * 3}, "category column"),
    ],
)
def test_bad_costs_are_refused(model, export, pricing, message):
    with pytest.raises(InputError, match=message):
        export(model, **pricing)


def test_exports_match_a_category_whatever_its_case_and_spacing(tmp_path):
    known = pl.DataFrame({"country": ["GB", "DE", "DE", "New Zealand"] * 30})
    model = FuzzyRuleClassifier().fit(known, np.where(known["country"] == "DE", "ok", "fraud"))
    rows = pl.DataFrame({"country": ["gb", " GB ", "de", "De ", "NEW ZEALAND", "New", "GBR", "G", ""]})
    labels, chances = run_c(model, rows, tmp_path)
    assert chances == pytest.approx(model.predict_proba(rows))
    assert labels == run_sql(model, rows) == model.predict(rows).tolist()


def test_exports_part_a_tie_at_the_threshold_in_the_models_share(tmp_path):
    X, y = few_scores(3000)
    model = AdaptiveClassifier("fuzzy", flag_at_most={1: 0.05}, n_jobs=1).fit(X, y)
    rules, expected = FuzzyRuleClassifier.from_state(model.model_.members[0].classifier), model.predict(X)
    in_c = np.array(run_c(rules, X, tmp_path, export_rules(model, "c"))[0], dtype=int)
    with duckdb.connect() as database:
        database.register("rows", X.to_pandas())
        in_sql = (
            database.execute(export_rules(model, "sql")).df().sort_values("row_place")["decision"].to_numpy()
        )
    for decided in (in_c, in_sql):
        assert decided.mean() == pytest.approx(expected.mean(), abs=0.01) and decided.any()
        assert X.filter(decided == 1).to_numpy().all()
