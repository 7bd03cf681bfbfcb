"""Fuzzy rules as a member of a trained model."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import softmax

from shelflife._support.arrays import Floats, Ints
from shelflife.evaluation.recalibration import reweighted
from shelflife.learners.base import Contrast, Contributions, Inputs, in_all_classes
from shelflife.learners.fuzzy.fitted import FittedRules


@dataclass(frozen=True, eq=False)
class RulesModel:
    kind: ClassVar[str] = "fuzzy"
    classifier: FittedRules
    seen: Ints
    tilt: Floats  # the weight that each class had in training, which the probabilities must not keep

    def probabilities(self, inputs: Inputs) -> Floats:
        tilted = in_all_classes(
            self.classifier.base.probabilities(inputs.features.values), self.seen, len(self.tilt)
        )
        return reweighted(tilted, 1 / self.tilt)

    def contributions(self, inputs: Inputs, contrast: Contrast) -> Contributions:
        """By rule, from a row for which none fires."""
        rules, n_classes = self.classifier.base, len(self.tilt)
        weights = rules.rule_weights * (self.seen[rules.rule_codes] == np.arange(n_classes)[:, None])
        start = softmax(rules.base * rules.additive)[None]
        usual = reweighted(in_all_classes(start, self.seen, n_classes), 1 / self.tilt)[0]
        firings, each = rules.firings(inputs.features.values), np.arange(len(rules.rules))
        return Contributions.of_terms(firings, weights, each, len(each), contrast, usual)
