"""The only place where models are fitted: splits in, out-of-sample predictions out."""

import hashlib
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from itertools import compress
from typing import Any

import numpy as np

from shelflife._support.arrays import Floats, Ints
from shelflife._support.progress import Progress
from shelflife._support.threads import thread_pools
from shelflife.backtest.cluster import ClusterJobs
from shelflife.data.derived import Derived
from shelflife.errors import InputError, argument
from shelflife.evaluation.predictions import Predictions
from shelflife.evaluation.recalibration import reweighted
from shelflife.learners.base import ConstantModel, Examples, Inputs, Learner, Model, Part
from shelflife.study.stage import Basis, FeatureStage
from shelflife.study.study import Study
from shelflife.study.thinning import thin

_SLIVER_ROWS, _SLIVER_OF_A_CLASS = 200, 10
_ROUGH_ROWS = 5000
_WORTH_PROCESSES = 1.5  # seconds of work; about what it takes to start the workers


@dataclass(frozen=True, eq=False)
class Split:
    """Positions to train on, in rising order and with optional weights, and positions to score."""

    train: Ints
    test: Ints
    weights: Floats | None = None
    part: Part | None = None  # of the learner, in place of its plain model
    basis: Basis | None = None  # by default, that of all the labels
    afresh: bool = False  # whether bins and scales come from the training rows alone, and not from all rows

    @property
    def work(self) -> float:
        return len(self.train) * (self.part.effort if self.part else 1.0)

    @cached_property
    def key(self) -> bytes:
        digest = hashlib.sha1(repr((self.part, self.basis, self.afresh)).encode(), usedforsecurity=False)
        for part in (self.train, self.test, self.weights):
            digest.update(b"|" if part is None else part.tobytes() + b"|")
        return digest.digest()


@dataclass(frozen=True, eq=False)
class _Fitted:
    model: Model | None  # kept only for a split with no test rows
    probabilities: Floats
    failure: str | None


@dataclass(frozen=True, eq=False)
class _Fitter:
    """All that a worker needs. It is sent once; what its fits share is rebuilt on arrival."""

    learner: Learner
    stage: FeatureStage
    basis: Basis
    class_weights: Floats
    fit_weights: Floats | None
    seed: int
    most_rows: int | None = None  # of a rough fit
    _prepared: dict[Derived | None, tuple[Examples, Any]] = field(default_factory=dict)

    def prepared(self, basis: Basis | None) -> tuple[Examples, Any]:
        """The examples, and the work that their fits share."""
        basis = basis or self.basis
        if basis.derived not in self._prepared:
            examples = self.stage.examples(basis.derived)
            self._prepared[basis.derived] = examples, self.learner.prepare(examples)
        examples, shared = self._prepared[basis.derived]
        return replace(examples, stakes=np.array(basis.stakes)), shared

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_prepared": {}}

    def fit(self, split: Split) -> _Fitted:
        (examples, shared), known = self.prepared(split.basis), split.train
        # Training also scores a row: some estimators only then find that they had too few.
        tested = self.stage.as_new_rows(examples.inputs, known, split.test if len(split.test) else known[:1])
        split = self._weighted(self._thinned(split))
        counts = np.bincount(examples.labels[split.train], minlength=len(examples.classes))
        totals = np.bincount(examples.labels[split.train], split.weights, len(examples.classes)) + 1e-3
        model: Model = ConstantModel(totals / totals.sum())
        failure = None
        if np.count_nonzero(counts) > 1:
            try:
                with thread_pools().limit(limits=1):  # also in a worker that was given several cores
                    fit = partial(self.learner.fit_part, split.part) if split.part else self.learner.fit
                    rows = split.train
                    if split.afresh:
                        examples, rows = examples[rows], np.arange(len(rows))
                        shared = self.learner.prepare(examples)
                    fitted = fit(examples, shared, rows, split.weights, self.seed)
                    return self._result(fitted, tested, split, None)
            except MemoryError:
                raise
            except Exception as error:  # each library has its own errors
                failure = self._excuse(error, counts)
        return self._result(model, tested, split, failure)

    def _thinned(self, split: Split) -> Split:
        if not self.most_rows or len(split.train) <= self.most_rows:
            return split
        labels = self.stage.encoded.labels[split.train]
        kept, factors = thin(labels, np.bincount(labels), self.most_rows, self.seed)
        weights = factors[labels[kept]] * (1 if split.weights is None else split.weights[kept])
        return replace(split, train=split.train[kept], weights=weights / weights.mean())

    def _weighted(self, split: Split) -> Split:
        """With the rows' own weights. A learner that takes none gets each row about as often as its weight says."""
        if self.fit_weights is None:
            return split
        weights = self.fit_weights[split.train] / self.fit_weights[split.train].mean()
        if not self.learner.takes_weights:
            copies = np.diff(np.round(weights.cumsum()), prepend=0).astype(np.int64)
            return replace(split, train=np.repeat(split.train, copies))
        return replace(split, weights=weights if split.weights is None else weights * split.weights)

    def _result(self, model: Model, tested: Inputs, split: Split, failure: str | None) -> _Fitted:
        # A thinned class looks rarer to the learner than it is.
        probabilities = reweighted(model.probabilities(tested), self.class_weights).astype(np.float32)
        return _Fitted(None if len(split.test) else model, probabilities, failure)

    def _excuse(self, error: Exception, counts: Ints) -> str:
        """A learner may fail on a sliver of the table. On a fair share of it, the user must hear."""
        is_sliver = counts.sum() < len(self.stage.encoded.labels) * 0.7 and (
            counts.sum() < _SLIVER_ROWS or counts.min() < _SLIVER_OF_A_CLASS
        )
        if is_sliver:
            return str(error)
        if isinstance(error, InputError) and "unknown categor" not in str(error):
            raise error
        hint = ". Give the encoder handle_unknown='ignore'." if "unknown categor" in str(error) else ""
        raise InputError(
            f"{self.learner.name} failed when trained on {counts.sum():,} rows: {error}{hint}"
        ) from error


def _leaving_out(folds: Ints) -> list[Split]:
    return [Split(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in np.unique(folds)]


class Backtest:
    """Fits one learner on splits of one study, each distinct split once.

    Every fit runs on one thread with the same seed, so results do not depend on `n_jobs` or on the backend.
    """

    def __init__(
        self, study: Study, n_jobs: int | None, progress: Progress | None = None, most_rows: int | None = None
    ) -> None:
        if n_jobs == 0 or not isinstance(n_jobs, int | np.integer | None):
            raise InputError(
                f"{argument('n_jobs')} cannot be {n_jobs!r}. Give the number of cores to use, or -1 for all."
            )
        self.study, self.learner, self.n_jobs = study, study.learner, n_jobs
        self.seed = study.recipe.settings.random_state
        self.fits = 0
        self.basis_after = cache(study.basis_after)
        self._fitter = _Fitter(
            self.learner,
            study.stage,
            self.basis_after(len(study)),
            study.class_weights,
            study.fit_weights,
            self.seed,
            most_rows,
        )
        self._known: dict[bytes, Floats] = {}
        self._foreseen: list[Split] = []
        self._progress = progress
        self._counts: dict[str, list[int]] = {}
        self._seconds_spent, self._seconds_a_fit = 0.0, 0.0
        self._failure: str | None = None
        self._cluster: ClusterJobs | None = None

    def roughly_on(self, study: Study) -> Backtest:
        """For a side question: each fit takes a sample of its rows, if the learner can weigh them."""
        return Backtest(
            study, self.n_jobs, self._progress, _ROUGH_ROWS if self.learner.takes_weights else None
        )

    def rng(self, *purpose: int) -> np.random.Generator:
        """Random numbers that are the same whichever other questions were asked before."""
        return np.random.default_rng([self.seed, *purpose])

    def predict(self, splits: Sequence[Split], question: str, *, keep: bool = True) -> list[Predictions]:
        """Predictions for each split's test rows. Without `keep` they are not remembered."""
        wanted = [*splits, *self._foreseen] if keep else splits
        self._foreseen = [] if keep else self._foreseen
        new = list({split.key: split for split in wanted if split.key not in self._known}.values())
        new.sort(key=lambda split: -split.work)  # long fits first, so that all cores finish together
        fitted = {
            split.key: fit.probabilities for split, fit in zip(new, self._run(new, question), strict=True)
        }
        known = self._known | fitted
        if keep:
            self._known = known
        return [self.study.predictions(split.test, known[split.key].astype(np.float64)) for split in splits]

    def foresee(self, folds: Ints) -> None:
        """Fit these folds along with the next batch. By themselves, a few long fits would leave cores idle."""
        self._foreseen += _leaving_out(folds)

    def cross_predict(
        self, schemes: Sequence[Ints], question: str, *, keep: bool = True
    ) -> list[Predictions]:
        """For each assignment of rows to folds, every row's prediction from the model that left it out."""
        splits = list(map(_leaving_out, schemes))
        results = iter(self.predict([split for scheme in splits for split in scheme], question, keep=keep))
        gathered: list[Floats] = [np.empty((len(self.study), len(self.study.classes))) for _ in schemes]
        for probabilities, scheme in zip(gathered, splits, strict=True):
            for split in scheme:
                probabilities[split.test] = next(results).probabilities
        return [
            self.study.predictions(np.arange(len(self.study)), probabilities) for probabilities in gathered
        ]

    def train(self, splits: Sequence[Split]) -> list[Model]:
        """The models of splits with no test rows. Their probabilities are for the thinned classes."""
        return [fit.model for fit in self._run(splits, "model") if fit.model]

    def notes(self, models: Sequence[Model] = ()) -> list[str]:
        """What to tell the user of the fits so far, and of these final models."""
        failure = (
            f"{self.learner.name} failed on some of the smallest training sets ({self._failure!s:.200}). "
            "The shares of the classes stood in for it there."
        )
        remarks = self.learner.remarks(models, self._fitter.prepared(None)[0]) if models else []
        return [failure] * bool(self._failure) + remarks

    def left_out(self, split: Split) -> tuple[str, ...]:
        """The columns that the split's model does without."""
        if split.part is None:
            return ()
        examples, shared = self._fitter.prepared(split.basis)
        unused = self.learner.left_out(split.part, examples, shared, split.train)
        return tuple(compress(examples.inputs.features.schema.names, unused))

    def _run(self, splits: Sequence[Split], question: str) -> list[_Fitted]:
        counts = self._counts.setdefault(question, [0, 0])
        counts[1] += len(splits)
        results = []
        with thread_pools().limit(limits=1):  # so that a thread that ends restores no more than one
            for result in self._results(splits):
                results.append(result)
                counts[0] += 1
                if self._progress:
                    self._progress(question, *counts)
        self.fits += len(splits)
        self._failure = self._failure or next((fit.failure for fit in results if fit.failure), None)
        return results

    def _results(self, splits: Sequence[Split]) -> Iterator[_Fitted]:
        # Slow to import, and predicting needs none of them.
        from joblib.parallel import effective_n_jobs, get_active_backend
        from sklearn.utils.parallel import Parallel, delayed

        if client := getattr(get_active_backend()[0], "client", None):
            self._cluster = self._cluster or ClusterJobs(client, _Fitter.fit, self._fitter)
            yield from self._cluster.map(splits)
            return
        for split in splits:  # now, before threads race to do it
            self._fitter.prepared(split.basis)
        for done, split in enumerate(splits):
            ahead = self._seconds_a_fit * (len(splits) - done)
            pays = self.learner.thread_safe or self._seconds_spent + ahead > _WORTH_PROCESSES
            if pays and len(splits) - done > 1 and effective_n_jobs(self.n_jobs) > 1:
                prefer = "threads" if self.learner.thread_safe else "processes"
                parallel = Parallel(self.n_jobs, prefer=prefer, return_as="generator")
                yield from parallel(delayed(self._fitter.fit)(split) for split in splits[done:])
                return
            start = time.perf_counter()
            result = self._fitter.fit(split)
            self._seconds_a_fit = time.perf_counter() - start
            self._seconds_spent += self._seconds_a_fit
            yield result
