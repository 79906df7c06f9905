"""What a metric reads, against every order of the tied walks."""

from itertools import permutations

import numpy as np
import pytest

from gaitbench.extend import Metric, Scorecard, Trials, add_metric
from gaitbench.harness.metrics.detection.average_precision import score_segmentation
from gaitbench.harness.metrics.identification import matching
from gaitbench.harness.scenes import annotations, masks
from gaitbench.metrics import EmbeddingDistances, ranking_trials
from tests.harness.metrics.test_detection import SIDE, images


def test_ranks_are_means_over_all_orders_of_tied_walks(monkeypatch):
    monkeypatch.setattr(matching, "_BLOCK_PROBES", 7)
    random = np.random.default_rng(0)
    probes, gallery = random.integers(3, size=(30, 2)), random.integers(3, size=(6, 2))
    subjects, enrolled = random.integers(4, size=30), np.array([0, 0, 0, 1, 1, 2])
    trials = ranking_trials(EmbeddingDistances(probes, gallery), subjects, enrolled)
    reciprocal, ranks = trials.expected(lambda rank: 1 / rank), trials.match_ranks
    orders = np.array(list(permutations(range(6))))
    for probe, subject in enumerate(subjects):
        distances = np.linalg.norm(gallery - probes[probe], axis=1)
        possible = orders[(np.diff(distances[orders]) >= 0).all(axis=1)]
        slow = np.array([np.flatnonzero(enrolled[order] == subject) + 1 for order in possible])
        np.testing.assert_allclose(ranks[probe], slow.mean(axis=0))
        assert reciprocal[probe] == pytest.approx((1 / slow[:, 0]).mean() if slow.size else 0)
    np.testing.assert_allclose(trials.found_by(2), trials.expected(lambda rank: rank <= 2))
    np.testing.assert_allclose(trials.found_by(500), trials.enrolled)
    some = trials[subjects == 1]
    assert some.probes.tolist() == (np.flatnonzero(subjects == 1) + 6).tolist()
    assert [len(own) for own in some.match_ranks] == [2] * len(some.galleries)


def test_a_metric_can_not_change_what_the_next_one_reads():
    trials = ranking_trials(EmbeddingDistances([[0.0]], [[0.0], [1.0]]), [1], [1, 2])
    trials.found_by(1)[:] = 0
    walks = trials.walks
    walks.loc[0, "subject"] = "x"
    assert (trials.found_by(1)[0], trials.walks["subject"][0]) == (1, "1")
    with pytest.raises(ValueError, match="read-only"):
        trials.embeddings[0] = 5


def test_each_image_has_its_own_overlaps():
    def row(item, width):
        mask = np.zeros((SIDE, SIDE), bool)
        mask[:10, :width] = True
        return annotations.from_mask(masks.encode(mask), SIDE, SIDE) | {"item": item}

    sides = [row(0, 10), row(2, 10), row(2, 20)], [row(1, 10), row(2, 5)]
    trials = score_segmentation(images(3), *map(annotations.table, sides)).trials[""]
    for kind in ("mask", "box"):
        assert [iou.tolist() for iou in trials.ious(kind)] == [[[]], [], [[0.5], [0.25]]]


class Given(Metric):
    unit, higher_is_better, minimum = "ranks", False, 1

    def __init__(self, values):
        self.values = values

    def measure(self, trials):
        return self.values


def test_the_interval_of_a_skewed_mean_covers():
    """A few subjects have far worse ranks than the rest."""
    random, subjects, covered = np.random.default_rng(0), np.arange(200) // 4, []
    for _ in range(300):
        ranks = 1 + random.poisson(random.lognormal(0, 1.5, 50)[subjects])
        card = Scorecard(list(map(str, range(50))))
        add_metric(card, "rank", Given(ranks), Trials(subjects))
        covered.append(card.metrics["rank"].low < 1 + np.exp(1.125) < card.metrics["rank"].high)
    assert np.mean(covered) >= 0.93


def test_rounding_leaves_no_score_outside_its_interval():
    for count in range(5, 40):
        card = Scorecard(list(map(str, range(count))))
        add_metric(card, "rank", Given(np.ones(count)), Trials(np.arange(count)))
        assert card.metrics["rank"].low <= card.metrics["rank"].value < card.metrics["rank"].high
