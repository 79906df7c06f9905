import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from gaitbench.harness.metrics.classification import nearest_class, precision_recall
from gaitbench.harness.metrics.classification.nearest_class import class_scores
from gaitbench.harness.metrics.distances.distance import Distance


@pytest.mark.filterwarnings("ignore:.*(single label|unique classes)")
@given(st.integers(0, 10**6), st.integers(2, 7), st.integers(1, 60))
def test_figures_agree_with_scikit_learn(seed, classes, samples):
    rng = np.random.default_rng(seed)
    truth = rng.integers(classes, size=samples)
    scores = rng.normal(size=(samples, classes)) + np.eye(classes)[truth]
    predicted, shares = scores.argmax(axis=1), precision_recall.votes(scores)
    ours = precision_recall.macro_estimates(shares, truth, rng.integers(8, size=samples))
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        truth, predicted, average="macro", zero_division=0
    )
    (negatives, alarms), (_, hits) = metrics.multilabel_confusion_matrix(
        truth, predicted
    ).transpose(1, 2, 0)
    assert {name: figure.value for name, figure in ours.items()} == pytest.approx(
        {
            "precision": precision,
            "recall": recall,
            "f1": f1,
            "specificity": np.mean(negatives / np.maximum(negatives + alarms, 1)),
            "false-discovery-rate": 1 - precision,
            "false-negative-rate": 1 - recall,
            "one-vs-rest-accuracy": np.mean((negatives + hits) / samples),
        }
    )
    expected = metrics.confusion_matrix(truth, predicted, labels=range(classes))
    np.testing.assert_array_equal(precision_recall.confusion(shares, truth), expected)

    rounded, positive = scores[:, truth[0]].round(1), truth == truth[0]
    theirs = metrics.precision_recall_curve(positive, rounded)
    for own, other in zip(
        precision_recall.precision_recall(rounded, positive), theirs, strict=False
    ):
        np.testing.assert_allclose(own, other[-2::-1])


@pytest.mark.parametrize("classes_are_subjects", [True, False])
def test_the_interval_of_macro_recall_covers_its_true_value(classes_are_subjects):
    rng, covered = np.random.default_rng(0), 0
    subjects = np.repeat(np.arange(40), 8)
    truth = subjects if classes_are_subjects else np.tile(np.arange(4), 80)
    for _ in range(100):
        right = rng.random(320) < rng.beta(6, 4, 40)[subjects]
        predicted = np.where(right, truth, (truth + 1) % (truth.max() + 1))
        recall = precision_recall.macro_estimates(
            np.eye(truth.max() + 1)[predicted], truth, subjects
        )["recall"]
        covered += recall.low <= 0.6 <= recall.high
    assert 88 <= covered < 100


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("form", ["plain", "offset", "ties", "constant"])
def test_the_nearest_class_and_its_ties_are_exact(metric, form, path, monkeypatch):
    monkeypatch.setattr(nearest_class, "_FEWEST_A_CLASS", 1)
    rng = np.random.default_rng(0)
    points = rng.normal(size=(400, 2, 5))
    points = {
        "plain": points,
        "offset": points + 1e5,
        "ties": points.round(),
        "constant": 0 * points,
    }[form]
    distance, targets = Distance(points.astype(np.float32), metric), rng.integers(6, size=100)
    probes, references = np.arange(300), np.arange(300, 400)
    full = distance.exact(np.repeat(probes, 100), np.tile(references, 300)).reshape(300, 100)
    expected = -np.stack([full[:, targets == c].min(axis=1) for c in range(6)], axis=1)
    scores = class_scores(distance, probes, references, targets, 7)
    np.testing.assert_array_equal(
        precision_recall.votes(scores)[:, :6], precision_recall.votes(expected)
    )
    np.testing.assert_allclose(scores[:, :6], expected, atol=1e-2)
