"""Simulated evaluations whose true score is known, one for each kind of interval and paired test.

Each subject (or image, or clip) has a rate of its own, drawn from a beta distribution, so its
trials are correlated. A function in `KINDS` returns the truth, and the two ends of each run's
interval. A function in `PAIRED` compares two models that are equal on average.
"""

from functools import cache, partial
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from gaitbench.harness.metrics.classification.precision_recall import macro_estimates
from gaitbench.harness.metrics.detection.coco import RankedDetections
from gaitbench.harness.metrics.detection.resampled_ap import COCO_STEPS, ImageResamples, bootstrap
from gaitbench.harness.metrics.scorecard import Scorecard
from gaitbench.harness.metrics.statistics.bootstrap import draw_counts
from gaitbench.harness.metrics.statistics.intervals import Estimate, over_seeds, rate_bounds
from gaitbench.harness.metrics.statistics.paired_test import Paired, difference
from gaitbench.harness.metrics.tracking.hota_mota_idf1 import _add_metrics, _metrics
from gaitbench.harness.metrics.verification.det import DetCurve
from gaitbench.harness.metrics.verification.weighted_distances import WeightedDistances

CLASSES = 4
FALSE_ACCEPTS = 0.1


class Design(NamedTuple):
    """`trials` are for each subject, and `correlation` is between two trials of one subject."""

    subjects: int
    trials: int
    correlation: float

    def __str__(self):
        return f"{self.subjects} x {self.trials}, {self.correlation}"

    def suits(self, kind):
        """Only rates, which are quick to simulate, get every design."""
        return kind in ("rate", "cells", "mAP") or self in FEW_DESIGNS

    def rates(self, rng, mean, *shape):
        """Return `[*shape, subjects]`: each subject's true rate."""
        strength = 1 / self.correlation - 1
        return rng.beta(mean * strength, (1 - mean) * strength, (*shape, self.subjects))

    def equal_models(self, rng, mean):
        """Return two models' rates. They share half of what makes a subject hard."""
        shared, *own = self.rates(rng, mean, 3)
        return (shared + np.array(own)) / 2


DESIGNS = [
    Design(subjects, *trials)
    for subjects in (5, 10, 20, 50, 200)
    for trials in ((2, 0.3), (20, 0.02), (20, 0.1), (20, 0.3), (220, 0.3), (220, 0.6))
]
FEW_DESIGNS = [Design(n, 20, correlation) for n in (10, 50) for correlation in (0.02, 0.3)]


def _ends(estimates):
    return np.array([(estimate.low, estimate.high) for estimate in estimates], dtype=float).T


def _even_bounds(design, rates):
    weights = np.full(design.subjects, 1 / design.subjects)
    return rate_bounds(rates, weights, design.subjects * design.trials)


def rate(rng, design, mean, runs):
    hits = rng.binomial(design.trials, design.rates(rng, mean, runs))
    return mean, *_even_bounds(design, hits / design.trials)


def cells(rng, design, mean, runs):
    """A mean of two cells, one of them harder and smaller. Subjects differ in their trials."""
    sizes = np.array([[design.trials], [design.trials / 3]])
    trials = np.ceil(sizes * rng.lognormal(0, 0.5, design.subjects)).astype(int)
    own = design.rates(rng, mean, runs, 1)
    shift = 0.3 * min(mean, 1 - mean) * np.array([[1], [-1]])
    # Scale each subject's rarer outcome, so that the two cells' rates average to its own.
    own = own + shift * np.minimum(own / mean, (1 - own) / (1 - mean))
    cell_weights = 0.5 / trials.sum(axis=1, keepdims=True)
    weights = (trials * cell_weights).sum(axis=0)
    sums = (rng.binomial(trials, own) * cell_weights).sum(axis=1)
    return mean, *rate_bounds(sums / weights, weights, trials.sum())


def mean_ap(rng, design, mean, runs):
    """A probe that is not ranked first still earns part of the credit: here 1/3 or 1/20."""
    missed = rng.binomial(design.trials, 1 - design.rates(rng, mean, runs))
    near = rng.binomial(missed, 0.3)
    credit = 1 - (near * 2 / 3 + (missed - near) * 0.95) / design.trials
    return 1 - (1 - mean) * (0.3 * 2 / 3 + 0.7 * 0.95), *_even_bounds(design, credit)


def seeds(rng, design, mean, runs):
    """The mean over three seeds. A seed moves the rarer outcome by a fifth or so."""
    own = design.rates(rng, mean, runs, 1)
    luck = rng.normal(0, 0.2, (runs, 3, 1)).clip(-1, 1) * np.minimum(own, 1 - own)
    rates = rng.binomial(design.trials, own + luck) / design.trials
    figures = np.stack([rates.mean(axis=-1), *_even_bounds(design, rates)], axis=-1)
    return mean, *_ends(over_seeds([Estimate(*seed) for seed in run]) for run in figures)


def _paired_rates(rates):
    weights = np.full_like(rates, 1 / rates.shape[-1])
    return Paired.from_sums(np.stack([rates * weights, weights], axis=1))


def gap(rng, design, mean, runs):
    """The difference from a model that fixes half of each subject's errors, on average."""
    worse = design.rates(rng, mean, runs)
    better = worse + (1 - worse) * design.rates(rng, 0.5, runs)
    rates = rng.binomial(design.trials, np.stack([better, worse], axis=1)) / design.trials
    found = (difference(*map(_paired_rates, run[:, None])).estimate for run in rates)
    return (1 - mean) / 2, *_ends(found)


def macro_f1(rng, design, mean, runs, *, by_subject=False):
    """Errors go to any other class alike, so that the true F1 and recall are the accuracy."""
    subjects = np.arange(design.subjects).repeat(design.trials)
    classes = design.subjects if by_subject else CLASSES
    truth = subjects if by_subject else np.arange(len(subjects)) % classes
    found = []
    for own in design.rates(rng, mean, runs):
        wrong = rng.random(len(truth)) > own[subjects]
        shares = np.eye(classes)[(truth + wrong * rng.integers(1, classes, len(truth))) % classes]
        found.append(macro_estimates(shares, truth, subjects)["recall" if by_subject else "f1"])
    return mean, *_ends(found)


def verification(rng, design, mean, runs, *, equal_error):
    """Normal distances, of which a share `correlation` is due to the subjects in the pair."""
    count, shared = design.subjects, design.correlation
    subject = np.arange(count).repeat(design.trials)
    left, right = np.tile(np.nonzero(~np.eye(count, dtype=bool)), 2 if count < 20 else 1)
    apart = 2 * ndtri(mean) if equal_error else ndtri(mean) - ndtri(FALSE_ACCEPTS)
    found = []
    for hardness, lure in rng.normal(size=(runs, 2, count)) * shared**0.5:
        noise = rng.normal(size=len(subject) + len(left)) * (1 - shared) ** 0.5
        own = hardness[subject] + noise[: len(subject)] - apart
        other = (lure[left] + lure[right]) / 2**0.5 + noise[len(subject) :]
        genuine = WeightedDistances(own, np.ones(len(own)), subject, subject)
        curve = DetCurve(genuine, WeightedDistances(other, np.ones(len(other)), left, right), 0)
        found.append(curve.equal_error() if equal_error else curve.misses_at(FALSE_ACCEPTS))
    return 1 - mean, *_ends(found)


def _detections(rng, rates, labels, each=4):
    """Each instance is found at the image's rate. A hard image has false boxes too."""
    images = np.arange(len(rates)).repeat(each)
    label_of, rankings = rng.integers(labels, size=len(images)), []
    for truth in (images[label_of == label] for label in np.unique(label_of)):
        chances = rates[truth], (1 - rates[truth]) / 2
        found, false = (truth[rng.random(len(truth)) < chance] for chance in chances)
        hit = np.arange(len(found) + len(false)) < len(found)
        order = np.argsort(-rng.normal(1.5 * hit))
        image, hit = np.append(found, false)[order], hit[order][None]
        rankings.append(RankedDetections(truth, image, np.zeros_like(image), hit, ~hit))
    return rankings


def _ap(rankings, counts):
    return ImageResamples(counts, np.arange(len(counts))).sweep(rankings, COCO_STEPS)[0, 0]


@cache
def _counts(units):
    """The data itself, and then the draws."""
    return np.hstack([np.ones((units, 1), np.float32), draw_counts(units)])


def _ap_bootstrap(rng, rates, labels=1):
    rankings = _detections(rng, rates, labels)
    draws = _ap(rankings, _counts(len(rates)))
    return bootstrap(draws[0], draws[1:], len(rates), rankings)


def average_precision(rng, design, mean, runs, *, labels=1):
    many = design._replace(subjects=100_000)
    each_once = np.ones((many.subjects, 1), np.float32)
    truth = _ap(_detections(rng, many.rates(rng, mean), labels), each_once)
    found = (_ap_bootstrap(rng, own, labels).estimate() for own in design.rates(rng, mean, runs))
    return truth[0], *_ends(found)


def _tracking_counts(rng, rates, trials):
    """Clips of uneven lengths, in which misses, false boxes and switches go together."""
    true = np.ceil(trials * np.random.default_rng(1).lognormal(0, 0.5, len(rates))).astype(int)
    hits, false = rng.binomial(true, rates), rng.binomial(true, (1 - rates) / 4)
    counts = {"true": true, "switches": rng.binomial(true, (1 - rates) / 10)}
    counts |= {"id_hits": hits, "clear_hits": hits, "id_false": false, "clear_false": false}
    hota = {"hota_hits": hits, "hota_false": false, "association": hits * rates}
    counts |= {name: sums[:, None] for name, sums in hota.items()}
    return {name: sums.astype(float) for name, sums in counts.items()}


def _tracking_card(rng, rates, trials):
    card = Scorecard([""] * len(rates))
    _add_metrics(card, _tracking_counts(rng, rates, trials), 1.0)
    return card


@cache
def _tracking_runs(design, mean, runs):
    """Return the true metrics and each run's estimates. All the tracking metrics share them."""
    rng = np.random.default_rng(0)
    many = _tracking_counts(rng, design._replace(subjects=200_000).rates(rng, mean), design.trials)
    truth = _metrics({name: sums.sum(axis=0)[None] for name, sums in many.items()})
    frames = _tracking_counts(rng, np.ones(design.subjects), design.trials)["true"].sum()
    truth["switches"] = truth["switches"] * frames / many["true"].sum()
    rates = design.rates(rng, mean, runs)
    return truth, [_tracking_card(rng, own, design.trials).metrics for own in rates]


def tracking(rng, design, mean, runs, *, metric):
    truth, found = _tracking_runs(design, mean, runs)
    return truth[metric][0], *_ends(metrics[metric] for metrics in found)


def paired_rates(rng, design, mean, *, seeds=1):
    """With several seeds, each run of a model is 3 points off or so."""
    luck = rng.normal(0, 0.03 if seeds > 1 else 0, (2, seeds, 1))
    rates = np.clip(design.equal_models(rng, mean)[:, None] + luck, 0, 1)
    return difference(*map(_paired_rates, rng.binomial(design.trials, rates) / design.trials))


def _paired_draws(value, stored):
    return Paired.from_draws(np.array([value]), stored[None])


def paired_ap(rng, design, mean):
    sides = (_ap_bootstrap(rng, rates) for rates in design.equal_models(rng, mean))
    return difference(*(_paired_draws(side.value, side.stored()) for side in sides))


def paired_tracking(rng, design, mean, *, metric):
    cards = [_tracking_card(rng, rates, design.trials) for rates in design.equal_models(rng, mean)]
    sides = (_paired_draws(card.metrics[metric].value, card.draws[metric]) for card in cards)
    return difference(*sides, cards[0].scales[metric])


_TRACKING = {"HOTA": "hota", "IDF1": "idf1", "MOTA": "mota", "switches": "switches"}
KINDS = {
    "rate": rate,
    "cells": cells,
    "mAP": mean_ap,
    "3 seeds": seeds,
    "difference": gap,
    "macro F1": macro_f1,
    "macro recall of subjects": partial(macro_f1, by_subject=True),
    "EER": partial(verification, equal_error=True),
    "TAR": partial(verification, equal_error=False),
    "AP": average_precision,
    "AP of 20 classes": partial(average_precision, labels=20),
    **{kind: partial(tracking, metric=metric) for kind, metric in _TRACKING.items()},
}
PAIRED = {
    "rate": paired_rates,
    "3 seeds": partial(paired_rates, seeds=3),
    "AP": paired_ap,
    **{kind: partial(paired_tracking, metric=metric) for kind, metric in _TRACKING.items()},
}
