"""Time every feature through Python, the command line and HTTP, beside its peer.

    uv run --group bench python benchmarks/run.py [PART ...] [--data FOLDER] [--shapes ...] [--models ...]

Without --data the tables are simulated. Python timings leave out imports and reading; command timings start cold and
include both. Memory is the peak of the largest process. All parts together take most of an hour on two cores.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent
SHAPES = ("small", "large", "wide", "classes", "categories")
EXTREMES = ("200-classes", "20000-columns", "1000-categories")  # only when named
MODELS = ("auto", "boost", "logistic", "fuzzy", "svm")
SCRIPTS = ("reading", "fuzzy", "svm", "service")


@dataclass
class Timing:
    cold: float
    warm: float | None
    megabytes: float


def measured(*arguments, folder=None):
    """Run Python. This process stays small, because a child's peak memory starts from its parent's."""
    start = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{arguments} failed:\n{output}")
    warm = float(output.split()[-1]) if arguments[0] == HERE / "jobs.py" else None
    return Timing(
        time.perf_counter() - start, warm, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    )


def job(*arguments):
    return measured(HERE / "jobs.py", *arguments)


def command(*arguments, folder=None):
    return measured("-m", "shelflife", *arguments, folder=folder)


def show(title, ours, theirs=None):
    side = "cold" if ours.warm is None else "warm"
    line = f"{title:<40}{getattr(ours, side):8.3f} s{ours.megabytes:7,.0f} MB"
    if theirs:
        ratio = getattr(theirs, side) / getattr(ours, side)
        line += f"   peer{getattr(theirs, side):8.3f} s{theirs.megabytes:7,.0f} MB{ratio:7.1f}x"
    print(line, flush=True)


def written(shape, options):
    path = options.folder / f"{shape}.csv"
    if not path.exists():
        data = f"Path({str(options.data.resolve())!r})" if options.data else None
        script = f"from pathlib import Path; from shapes import *; table_of({shape!r}, {data}).write_csv({str(path)!r})"
        measured("-c", script, folder=HERE)
    return path


def trained(path, model):
    return command("train", path, "--label", "label", "--model", model, "--output", f"{path}.{model}.shelf")


def start(options):
    show("shelflife --help", command("--help"))
    os.environ["NUMBA_CACHE_DIR"] = str(options.folder / "compiled")
    show("shelflife demo, first run", command("demo", folder=options.folder))
    show("shelflife demo", command("demo", folder=options.folder))
    del os.environ["NUMBA_CACHE_DIR"]


def audit(options):
    for shape in options.shapes:
        path = written(shape, options)
        peer = job("peer_audit", path)
        show(f"audit, {shape}, Python", job("audit", path), peer)
        show(f"audit, {shape}, the peer's learner", job("audit", path, "same"), peer)
        show(
            f"audit, {shape}, command",
            command("audit", path, "--label", "label", "--report", f"{path}.html"),
            peer,
        )


def models(options):
    for shape in options.shapes:
        path = written(shape, options)
        for model in options.models:
            peer = job("peer_train", path, model)
            show(f"train {model}, {shape}, command", trained(path, model), peer)
            show(f"train {model}, {shape}, Python", job("train", path, model), peer)
            show(
                f"predict {model}, {shape}, Python",
                job("predict", path, model),
                job("peer_predict", path, model),
            )
            ours = command("predict", f"{path}.{model}.shelf", path, "--output", f"{path}.out.csv")
            show(f"predict {model}, {shape}, command", ours, job("peer_predict_to_file", path, model))


def http(options):
    for shape in options.shapes:
        path = written(shape, options)
        files = [Path(f"{path}.{model}.shelf") for model in options.models]
        for model, file in zip(options.models, files, strict=True):
            if not file.exists():
                trained(path, model)
        subprocess.run([sys.executable, HERE / "service.py", "--table", path, "--models", *files], check=True)


def scale(options):
    for rows in (1_000_000, 10_000_000):
        path, model = options.folder / "line.parquet", options.folder / "line.shelf"
        measured("-c", f"from shapes import *; write_rare_defects({str(path)!r}, {rows})", folder=HERE)
        table = (path, "--label", "label", "--time", "time", "--cost", "defect=10000")
        show(f"audit, {rows:,} rows", command("audit", *table, "--report", f"{path}.html"))
        show(f"train fuzzy, {rows:,} rows", command("train", *table, "--model", "fuzzy", "--output", model))
        show(
            f"predict fuzzy, {rows:,} rows",
            command("predict", model, path, "--output", f"{path}.out.parquet"),
        )


def main():
    parts = {part.__name__: part for part in (start, audit, models, http, scale)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", help=f"any of: {' '.join([*parts, *SCRIPTS])}")
    parser.add_argument("--data", type=Path, help="a folder of NAME.csv.gz tables; shapes.py names them")
    parser.add_argument("--shapes", nargs="+", choices=SHAPES + EXTREMES, default=SHAPES)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    options = parser.parse_args()
    if unknown := set(options.parts) - {*parts, *SCRIPTS}:
        parser.error(f"there is no part {unknown.pop()!r}")
    with tempfile.TemporaryDirectory() as folder:
        options.folder = Path(folder)
        for name in options.parts or [*parts, *SCRIPTS]:
            print(f"\n== {name}", flush=True)
            if name in parts:
                parts[name](options)
            else:
                subprocess.run([sys.executable, HERE / f"{name}.py"], check=True)


if __name__ == "__main__":
    main()
