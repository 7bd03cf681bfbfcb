"""SVM+: a support vector machine that learns from groups and privileged features."""

from shelflife.learners.svm.classifier import SVMPlusClassifier

__all__ = ["SVMPlusClassifier"]
