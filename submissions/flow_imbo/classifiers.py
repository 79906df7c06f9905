"""The paper's three classifiers, with the default settings of MATLAB's Classification Learner."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

CLASSIFIERS: dict[str, Callable[[int], Any]] = {
    "two-layer": lambda iterations: MLPClassifier(
        (10, 10), solver="lbfgs", alpha=0, max_iter=iterations
    ),
    "cubic-svm": lambda _: SVC(kernel="poly", degree=3, coef0=1, gamma="auto"),
    "fine-knn": lambda _: KNeighborsClassifier(1),
}


def fit_classifier(name: str, features: np.ndarray, targets: np.ndarray, iterations: int) -> Any:
    """Fit a classifier on standardised features. `iterations` limits the two-layer network."""
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return CLASSIFIERS[name](iterations).fit(features, targets)


def class_scores(classifier: Any, features: np.ndarray, classes: int) -> np.ndarray:
    """Return scores, `[rows, classes]`. A class that was not in training gets the lowest."""
    if isinstance(classifier, SVC):
        found = classifier.decision_function(features)  # One-against-one votes, with ties broken.
        found = np.stack([-found, found], axis=1) if found.ndim == 1 else found
    else:
        found = classifier.predict_proba(features)
    scores = np.repeat(found.min(axis=1, keepdims=True) - 1, classes, axis=1)
    scores[:, classifier.classes_] = found
    return scores
