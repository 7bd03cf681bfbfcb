"""Check on your own tables that no sentence of the audit's report contradicts a figure.

    uv run python benchmarks/sentences.py --data FOLDER

FOLDER holds NAME.csv.gz tables in time order, with the class in `label` and any time in `time`.
"""

import argparse
import sys
import traceback
from pathlib import Path

from shelflife import InputError, read_table

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.report.sentences import check


def holds(table, terms):
    try:
        check(
            table.drop("label"), table["label"], "time" if "time" in table else None, terms, max_rows=5000
        ).to_html()
    except AssertionError, InputError:
        traceback.print_exc()
        return False
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, metavar="FOLDER")
    if not (paths := sorted(parser.parse_args().data.glob("*.csv.gz"))):
        parser.error("the folder has no NAME.csv.gz table")
    passed = []
    for path in paths:
        table = read_table(path)
        for terms in ("errors", "catch_at_least"):
            passed.append(holds(table, terms))
            print(path.name, terms, "ok" if passed[-1] else "FAILED", flush=True)
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
