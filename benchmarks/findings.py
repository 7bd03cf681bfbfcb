"""How often the checks of the history find something in a simulated table that has nothing wrong.

uv run python benchmarks/findings.py [TABLES]
"""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.history.tables import false_alarms

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tables", nargs="?", type=int, default=200)
    alarms = list(false_alarms(range(1000, 1000 + parser.parse_args().tables)))
    print(f"{sum(alarms)} of {len(alarms)} clean tables got a finding.")
