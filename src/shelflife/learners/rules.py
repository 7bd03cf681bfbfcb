"""Fuzzy rules as a learner."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import clone

from shelflife._support.arrays import Floats, Ints
from shelflife.learners.base import Examples, Learner, Model
from shelflife.learners.fuzzy.classifier import FuzzyRuleClassifier, weights_by_name
from shelflife.learners.fuzzy.constraints import stand_in_notes, unknown_category
from shelflife.learners.fuzzy.pins import pinned_categories, pinned_to_dates, unknown_class
from shelflife.learners.rules_model import RulesModel


class Rules(Learner):
    name = "fuzzy"
    thread_safe = False  # much of a fit is Python, so processes do better
    blendable = False  # one rule list can be read, a mean of several cannot

    def __init__(self, classifier: FuzzyRuleClassifier) -> None:
        self.classifier = classifier

    def needs_as_dates(self, names: list[str]) -> list[str]:
        return pinned_to_dates(self.classifier.rules or "", names)

    def required_categories(self) -> dict[str, set[str]]:
        return pinned_categories(self.classifier.rules or "")

    def remarks(self, models: Sequence[Model], examples: Examples) -> list[str]:
        (model,) = models
        if not isinstance(model, RulesModel):
            return []
        rules = model.classifier.base
        unmet = unknown_class(self.classifier.rules or "", rules.labels), unknown_category(rules)
        return [*filter(None, unmet), *stand_in_notes(rules, examples.inputs.features)]

    def fit(
        self, examples: Examples, shared: Any, rows: Ints, weights: Floats | None, seed: int
    ) -> RulesModel:
        labels = examples.labels[rows]
        classifier, seen, tilt = clone(self.classifier), np.unique(labels), np.ones(len(examples.classes))
        if classifier.class_weight is None:
            # The scores that a reader sees should already lean toward the costly class.
            tilt = np.maximum(examples.stakes, examples.stakes.max() / 1000)
            tilt /= tilt.min()
            classifier.set_params(
                class_weight=dict(zip(examples.classes[seen].tolist(), tilt[seen].tolist(), strict=True))
            )
        if classifier.random_state is None:
            classifier.set_params(random_state=seed)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "A pinned rule")  # said once, of the final model
            classifier.fit(examples.inputs.features[rows], examples.classes[labels], sample_weight=weights)
        totals = np.bincount(labels, weights)[seen].astype(float)
        factors = weights_by_name(classifier.class_weight, examples.classes[seen], totals)
        tilt[seen] = np.where(factors > 0, factors, 1)
        return RulesModel(classifier.state(), seen, tilt)
