"""SVM+: a support vector machine that learns from groups and privileged features."""
