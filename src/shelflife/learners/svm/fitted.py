"""A fitted SVM's whole state, which decides without scikit-learn."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from shelflife._support.arrays import Array, Floats, PlainData
from shelflife._support.plain import parameters_from_data, parameters_to_data, plain, rebuilt
from shelflife.learners.calibration import Calibration
from shelflife.learners.svm.decision import DecisionFunction


@dataclass(frozen=True, eq=False)
class FittedMachines:
    """Its methods have the classifier's names, and take rows that are already checked."""

    parameters: dict[str, Any]
    classes_: Array
    n_features: int
    feature_names: list[str] | None
    decision: DecisionFunction
    calibration: Calibration | None

    def decision_function(self, X: Floats) -> Floats:
        if X.shape[1:] != (self.n_features,):  # the compiled loops check no bounds
            raise ValueError(f"The SVM takes {self.n_features} features, but the rows have shape {X.shape}.")
        return self.decision.values(X, self.parameters["n_jobs"])

    def predict_proba(self, X: Floats) -> Floats:
        assert self.calibration is not None
        return self.calibration.probabilities(self.decision_function(X))

    def to_data(self) -> PlainData:
        return {
            "parameters": parameters_to_data(self.parameters),
            "classes": parameters_to_data({"y": tuple(self.classes_)})["y"],
            "n_features": self.n_features,
            "feature_names": self.feature_names,
            "decision": self.decision.to_data(),
            "calibration": plain(self.calibration, keep_arrays=True),
        }

    @classmethod
    def from_data(cls, data: PlainData) -> Self:
        classes, width = np.array(data["classes"]), int(data["n_features"])
        return cls(
            parameters_from_data(data["parameters"]),
            classes,
            width,
            data["feature_names"],
            DecisionFunction.from_data(data["decision"], len(classes), width),
            data["calibration"] and rebuilt(data["calibration"], Calibration),
        )
