"""SVMPlusClassifier beside scikit-learn's SVC and the QP solver piqp, on simulated data but for `real`.

    python benchmarks/svm.py [shapes] [qp] [gain] [untuned] [latency] [large] [real --data FOLDER]

Each part is a function that yields the rows of one table. The last two run only when named.
"""

import argparse
import itertools
import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from shelflife import SVMPlusClassifier

FORMS = ("regularized", "matrix")


def simulate(rows, features, seed=0):
    """Overlapping classes, three lines with their own label noise, and a noisy measure of easiness."""
    rng = np.random.default_rng(seed)
    X, groups = rng.normal(size=(rows, features)), rng.integers(3, size=rows)
    signal = X[:, :4].sum(axis=1) / 2 + 0.5 * X[:, 0] * X[:, 4]
    y = np.where(signal + np.array([0.3, 0.6, 1.2])[groups] * rng.normal(size=rows) > 0, 1, -1)
    return X, y, groups, np.c_[y * signal, rng.normal(size=rows)]


def timed(call, *arguments, **options):
    start = time.perf_counter()
    result = call(*arguments, **options)
    return time.perf_counter() - start, result


def fit(form, X, y, groups=None, privileged=None, **settings):
    if form == "plain":
        return SVMPlusClassifier(**settings).fit(X, y)
    return SVMPlusClassifier(form=form, **settings).fit(X, y, groups=groups, privileged=privileged)


def warm_up():
    """Load or compile every loop, so that no timing includes that."""
    for form, features, solver in itertools.product(("plain", *FORMS), (5, 100), ("auto", "interior")):
        X, y, groups, _ = simulate(100, features)
        fit(form, X, y, groups, solver=solver).predict(X)


def shapes(rows=4000, widths=(5, 20, 100), costs=(0.1, 1, 30), n_jobs=1):
    """Seconds to fit, and to predict the training rows. An asterisk marks the interior point."""
    for features, C in itertools.product(widths, costs):
        X, y, groups, _ = simulate(rows, features)
        seconds, peer = timed(SVC(C=C, cache_size=2000).fit, X, y)
        row, models = {"features": features, "C": C, "SVC": seconds}, {}
        for form in ("plain", *FORMS):
            seconds, models[form] = timed(fit, form, X, y, groups, C=C, n_jobs=n_jobs)
            row[form] = f"{seconds:.3f}" + "*" * (models[form].solver_ == "interior")
        row["SVC predict"], theirs = timed(peer.decision_function, X)
        row["predict"], ours = timed(models["plain"].decision_function, X)
        yield row | {"off by": np.abs(ours - theirs).max()}


def qp_values(form, kernel, y, groups, correcting, C):
    """Decision values on the training rows, with the whole dual handed to piqp."""
    import piqp

    count, members = len(y), np.eye(groups.max() + 1)[groups].T
    hessian, linear = kernel * y * y[:, None], -np.ones(count)
    correcting = np.where(groups[:, None] == groups, correcting, 0)
    equalities, targets, inequalities, limits = y[None].astype(float), np.zeros(1), None, None
    if form == "matrix":
        bounds = np.vstack([correcting, members])
        inequalities = np.asfortranarray(bounds / bounds.sum(axis=1)[:, None])
        limits = np.full(len(bounds), float(C))
    else:  # the variables are α, then β
        hessian = np.pad(hessian, (0, count)) + np.tile(correcting, (2, 2))
        linear = np.pad(linear, (0, count)) - C * np.tile(correcting.sum(axis=1), 2)
        equalities = np.vstack([np.pad(y, (0, count)), np.tile(members, 2)])
        targets = np.append(0, C * members.sum(axis=1))
    solver = piqp.DenseSolver()
    hessian, equalities, floor = np.asfortranarray(hessian), np.asfortranarray(equalities), 0 * linear
    solver.setup(hessian, linear, equalities, targets, inequalities, None, limits, floor, None)
    if (status := solver.solve()) != piqp.PIQP_SOLVED:
        raise RuntimeError(f"piqp ended with {status}")
    return kernel @ (y * solver.result.x[:count]) + solver.result.y[0]


def qp(rows=1500, costs=(1, 100), n_jobs=1):
    """Both forms against a general solver, with correcting kernels of high and of low rank."""
    X, y, groups, privileged = simulate(rows, 20)
    kernel = rbf_kernel(X, gamma=0.05)
    for form, (name, space, width), C in itertools.product(
        FORMS, [("X", X, 0.05), ("privileged", privileged, 0.5)], costs
    ):
        theirs, right = timed(qp_values, form, kernel, y, groups, rbf_kernel(space, gamma=width), C)
        settings = {
            "C": C,
            "gamma": 0.05,
            "correcting_gamma": width,
            "scale_privileged": False,
            "max_weight": None,
        }
        ours, model = timed(fit, form, X, y, groups, space, n_jobs=n_jobs, **settings)
        error = np.abs(model.decision_function(X) - right).max()
        yield {"form": form, "corrects by": name, "C": C, "piqp": theirs, "ours": ours, "off by": error}


def tuned_errors(seed, rows=100):
    """Test error by method. Each tries 12 settings and keeps the best on the same validation rows."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows + 6000, 20))
    signal, lines = X.sum(axis=1) / 20**0.5, rng.integers(2, size=len(X))
    y = np.sign(signal + 0.5 * rng.normal(size=len(X)))
    train, validation, test = slice(rows), slice(rows, rows + 1000), slice(rows + 1000, None)
    easiness = (y * signal)[train]
    flipped = np.where((lines == 1) & (rng.random(len(X)) < 0.3), -y, y)

    def best(models):
        return 1 - max(models, key=lambda model: model.score(X[validation], y[validation])).score(
            X[test], y[test]
        )

    def svm(labels, weights=None):
        return best(
            SVC(kernel="linear", C=C).fit(X[train], labels[train], weights)
            for C in np.logspace(-2.5, 1.5, 12)
        )

    def plus(form, labels, **side):
        name, values = (
            ("correcting_penalty", (0.01, 0.1, 1))
            if form == "regularized"
            else ("correcting_gamma", (0.03, 0.3, 3))
        )
        return best(
            fit(form, X[train], labels[train], kernel="linear", C=C, **{name: value}, **side)
            for C, value in itertools.product((0.03, 0.3, 3, 30), values)
        )

    clean, noisy = svm(y), svm(flipped)
    quartiles = np.searchsorted(np.quantile(easiness, [0.25, 0.5, 0.75]), easiness)
    return {
        "privileged easiness, regularized": (clean, plus("regularized", y, privileged=easiness)),
        "privileged easiness, matrix": (clean, plus("matrix", y, privileged=easiness)),
        "groups by quartile of easiness": (clean, plus("regularized", y, groups=quartiles)),
        "privileged noise": (clean, plus("regularized", y, privileged=rng.normal(size=rows))),
        "groups at random": (clean, plus("regularized", y, groups=lines[train])),
        "one group with 30% wrong labels": (noisy, plus("regularized", flipped, groups=lines[train])),
        "the same, SVC with that group's weight 0.2": (noisy, svm(flipped, 1 - 0.8 * lines[train])),
    }


def gain(seeds=20):
    """Mean test error in percent, and the gain in points with its standard error."""
    runs = [tuned_errors(seed) for seed in range(seeds)]
    for case in runs[0]:
        without, informed = 100 * np.array([run[case] for run in runs]).T
        gained = without - informed
        yield {
            "what is known": case,
            "SVC": f"{without.mean():.1f}",
            "with it": f"{informed.mean():.1f}",
            "gain": f"{gained.mean():.1f} ± {gained.std(ddof=1) / seeds**0.5:.1f}",
        }


def untuned(rows=1000, seeds=10):
    """Mean test error in percent with every parameter at its default."""
    runs = {}
    for seed in range(seeds):
        X, y, groups, privileged = simulate(rows + 5000, 10, seed)
        for case, side in {
            "groups with their own label noise": {"groups": groups[:rows]},
            "privileged easiness": {"privileged": privileged[:rows, 0]},
            "privileged noise": {"privileged": privileged[:rows, 1]},
        }.items():
            runs.setdefault(case, []).append(errors_by_cap(X, y, rows, side))
    return (beside_plain(case, errors) for case, errors in runs.items())


def errors_by_cap(X, y, rows, side):
    """Test error in percent of the ordinary SVM, of the default SVM+, and of SVM+ without its cap."""
    caps = {"max_weight": 1}, {}, {"max_weight": None}
    models = [SVMPlusClassifier(**cap).fit(X[:rows], y[:rows], **side) for cap in caps]
    return [100 - 100 * model.score(X[rows:], y[rows:]) for model in models]


def beside_plain(case, errors):
    plain, *informed = np.transpose(errors)
    gains = [
        f"{np.mean(plain - own):+.1f} ± {np.std(plain - own, ddof=1) / len(own) ** 0.5:.1f}"
        for own in informed
    ]
    return {
        "what is known": case,
        "ordinary SVM": f"{plain.mean():.1f}",
        "gain": gains[0],
        "gain with no cap": gains[1],
    }


def hotel_bookings(folder):
    """Is a booking cancelled? Known afterwards: how long before the day of arrival it was settled."""
    table = pd.read_csv(next(folder.glob("hotel_bookings.csv*")))
    parts = [table.pop(f"arrival_date_{part}").astype(str) for part in ("year", "month", "day_of_month")]
    arrival = pd.to_datetime(parts[0] + parts[1] + parts[2], format="%Y%B%d")
    notice = (arrival - pd.to_datetime(table.pop("reservation_status_date"))).dt.days
    later = ["reservation_status", "assigned_room_type", "booking_changes", "agent", "company", "is_canceled"]
    return table.drop(columns=later), table["is_canceled"], {"privileged": np.arcsinh(notice.to_numpy())}


def shelter_train(folder):
    """Does an animal go to a home? Known afterwards: the kind of outcome, such as foster care."""
    table = pd.read_csv(next(folder.glob("shelter_train.csv*")))
    X = table[["AnimalType", "SexuponOutcome", "AgeuponOutcome", "Breed"]].assign(named=table["Name"].notna())
    homed = table["OutcomeType"].isin(["Adoption", "Return_to_owner"])
    return X, homed, {"groups": table["OutcomeSubtype"].fillna("none").to_numpy()}


def real(folder, sizes=(200, 2000), seeds=20):
    """Test error in percent on two public tables, with what they record after the outcome."""
    for read, rows in itertools.product((hotel_bookings, shelter_train), sizes):
        table, y, side = read(folder)
        numbers = table.select_dtypes("number")
        dummies = pd.get_dummies(table.drop(columns=numbers.columns))
        scaled = ((numbers - numbers.mean()) / numbers.std()).fillna(0).clip(-4, 4)
        X, errors = np.c_[scaled, dummies.loc[:, dummies.mean() > 0.01]].astype(float), []
        for seed in range(seeds):
            some = np.random.default_rng(seed).permutation(len(y))[: rows + 4000]
            known = {name: values[some[:rows]] for name, values in side.items()}
            errors.append(errors_by_cap(X[some], y.to_numpy()[some], rows, known))
        yield beside_plain(f"{read.__name__}, {rows:,} rows", errors)


def latency(rows=4000):
    """Median microseconds for one call of decision_function."""
    X, y, _, _ = simulate(rows, 20)
    models = {"SVC": SVC().fit(X, y), "ours": fit("plain", X, y)}
    for batch in (1, 16):
        yield {"rows": batch} | {
            name: round(1e6 * np.median([timed(model.decision_function, X[:batch])[0] for _ in range(200)]))
            for name, model in models.items()
        }


def _large_fit(form, rows):
    warm_up()
    X, y, groups, _ = simulate(rows, 20)
    seconds, model = timed(fit, form, X, y, groups)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {"form": form, "rows": rows, "seconds": seconds, "peak MB": peak >> 20, "gap": model.duality_gap_}


def large(rows=50_000, forms=("plain", *FORMS)):
    """Time and peak memory on all cores, each fit in a process of its own."""
    for form in forms:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            yield pool.submit(_large_fit, form, rows).result()


def show(rows):
    """Print a Markdown table as its rows arrive."""
    for number, row in enumerate(rows):
        if number == 0:
            print("| " + " | ".join(row) + " |\n" + "|---" * len(row) + "|")
        cells = (f"{value:.3g}" if isinstance(value, float) else str(value) for value in row.values())
        print("| " + " | ".join(cells) + " |", flush=True)


PARTS = {part.__name__: part for part in (shapes, qp, gain, untuned, latency, large, real)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(PARTS)[:-2])
    parser.add_argument(
        "--data", type=Path, help="holds hotel_bookings.csv and shelter_train.csv, as published"
    )
    names, folder = (arguments := parser.parse_args()).parts, arguments.data
    if unknown := set(names) - set(PARTS):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    warm_up()
    for name in names:
        print(f"\n{PARTS[name].__doc__}\n")
        show(real(folder) if name == "real" else PARTS[name]())


if __name__ == "__main__":
    main()
