"""One job in its own process: `python jobs.py NAME FILE [MODEL]`. It prints the seconds of its warm part.

The peers are what one would write with pandas, scikit-learn and LightGBM's defaults.
"""

import pickle
import sys
import time
import warnings
from pathlib import Path


def peer_table(path):
    import pandas as pd

    table = pd.read_csv(path)
    labels = table.pop("label")
    return table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), "category")), labels


def peer_learner(name="boost", n_jobs=1):
    from lightgbm import LGBMClassifier

    if name in ("auto", "boost", "fuzzy"):
        return LGBMClassifier(n_jobs=n_jobs, verbose=-1)
    from sklearn.compose import make_column_selector, make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler
    from sklearn.svm import SVC

    texts = (
        OneHotEncoder(handle_unknown="ignore", sparse_output=False),
        make_column_selector(dtype_include="category"),
    )
    columns = make_column_transformer(texts, remainder=make_pipeline(SimpleImputer(), StandardScaler()))
    return make_pipeline(columns, SVC() if name == "svm" else LogisticRegression())


def peer_audit(path):
    """The textbook way to the same answers: a permutation test, forward tests of three windows, and several k."""
    from sklearn.model_selection import KFold, RepeatedKFold, TimeSeriesSplit, cross_val_score

    X, y = peer_table(path)
    forward = [TimeSeriesSplit(10, max_train_size=len(y) // parts) for parts in (1, 4, 10)]
    schemes = [
        RepeatedKFold(n_splits=5, n_repeats=19, random_state=0),
        *forward,
        *map(KFold, (2, 3, 4, 5, 10)),
    ]
    splits = [split for scheme in schemes for split in scheme.split(X)]
    cross_val_score(
        peer_learner(), X, y, cv=[(range(0, len(y), 9), range(9))] * 4, n_jobs=-1
    )  # starts the workers
    return lambda: cross_val_score(peer_learner(), X, y, cv=splits, n_jobs=-1)


def peer_train(path, name):
    """Shuffled 5-fold for a promise, then one fit: far less than `train` does, and what people do."""
    from sklearn.model_selection import KFold, cross_val_score

    X, y = peer_table(path)
    if name == "svm" and len(y) > 20_000:  # shelflife thins to this too
        X = X.sample(20_000, random_state=0)
        y = y[X.index]

    def work():
        cross_val_score(peer_learner(name), X, y, cv=KFold(5, shuffle=True, random_state=0), n_jobs=-1)
        Path(f"{path}.{name}.pickle").write_bytes(pickle.dumps(peer_learner(name, n_jobs=-1).fit(X, y)))

    return work


def peer_predict(path, name):
    model, (X, _) = pickle.loads(Path(f"{path}.{name}.pickle").read_bytes()), peer_table(path)
    return lambda: X[[]].assign(label=model.predict(X))


def peer_predict_to_file(path, name):
    work = peer_predict(path, name)
    return lambda: work().to_csv(f"{path}.out.csv")


def own_table(path):
    import shelflife

    table = shelflife.read_table(path, label="label")
    return table.drop("label"), table["label"]


def audit(path, same_learner=False):
    import shelflife

    X, y = own_table(path)
    estimator = peer_learner() if same_learner else None
    shelflife.audit(
        X[:: len(y) // 300], y[:: len(y) // 300], estimator=estimator, questions=["drift"]
    )  # loads the libraries
    return lambda: shelflife.audit(X, y, estimator=estimator)


def train(path, name):
    from shelflife import AdaptiveClassifier

    X, y = own_table(path)
    return lambda: AdaptiveClassifier(name).fit(X, y)


def predict(path, name):
    import shelflife

    model, (X, _) = shelflife.load(f"{path}.{name}.shelf"), own_table(path)
    model.predict(X[:5])
    return lambda: model.predict(X)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    work = globals()[sys.argv[1]](*sys.argv[2:])
    start = time.perf_counter()
    work()
    print(time.perf_counter() - start)
