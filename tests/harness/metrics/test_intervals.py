import numpy as np
import pytest
from scipy import stats

from benchmarks.coverage import RATES, coverage, false_verdicts, key, old_figures
from benchmarks.simulated_scores import DESIGNS, KINDS, PAIRED, Design
from gaitbench.harness.metrics.classification.precision_recall import macro_estimates
from gaitbench.harness.metrics.scale import ERROR_RATE, RATE, Scale, error_count
from gaitbench.harness.metrics.statistics.bootstrap import Bootstrap, draw_counts
from gaitbench.harness.metrics.statistics.intervals import Estimate, over_seeds, rate, rate_bounds
from gaitbench.harness.metrics.statistics.paired_test import Paired, behind, difference
from gaitbench.harness.metrics.verification.det import DetCurve
from gaitbench.harness.metrics.verification.weighted_distances import WeightedDistances

MEANS = ["rate", "cells", "mAP"]
STRONG = Design(50, 20, 0.3)


def of(hits, trials):
    counts = np.full(len(hits), trials)
    return rate(np.array(hits, float), counts.astype(float), counts)


def sums(rates):
    weights = np.full(len(rates), 1 / len(rates))
    return Paired.from_sums(np.stack([rates * weights, weights])[None])


@pytest.mark.parametrize("kind", MEANS)
def test_means_cover_the_truth_and_are_little_wider_than_before(kind):
    for design in (design for design in DESIGNS if design.subjects in (5, 50)):
        found = {truth: coverage(kind, design, truth, runs=1500) for truth in RATES}
        assert min(covered for covered, _ in found.values()) >= 0.93, design
        assert found[0.5][1] <= 1.1 * old_figures()[key(kind, design, 0.5)][1], design


def test_fifty_subjects_at_99_percent_are_covered():
    design = Design(50, 220, 0.3)
    assert old_figures()[key("rate", design, 0.99)][0] < 0.85
    covered, width = coverage("rate", design, 0.99, runs=5000)
    assert covered >= 0.93
    assert width < 0.1


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind not in MEANS])
def test_every_other_interval_covers_the_truth(kind):
    # These are too slow for many runs. A coverage of 93% gives under 85% once in fifty samples.
    half, top = (coverage(kind, STRONG, truth, runs=40) for truth in (0.5, 0.995))
    assert half[0] >= 0.85
    assert top[0] >= 0.93
    assert half[1] <= 1.15 * old_figures()[key(kind, STRONG, 0.5)][1]


@pytest.mark.parametrize("kind", ["rate", "3 seeds"])
def test_equal_models_are_seldom_told_apart(kind):
    assert 0.02 < false_verdicts(kind, STRONG, 0.7, runs=1500) <= 0.06


@pytest.mark.parametrize("kind", ["AP", "HOTA"])
def test_equal_detectors_and_trackers_are_seldom_told_apart(kind):
    rng = np.random.default_rng(0)
    p = [PAIRED[kind](rng, Design(20, 20, 0.3), 0.7).p for _ in range(200)]
    assert np.mean(np.less(p, 0.05)) <= 0.08
    assert stats.kstest(p, "uniform").pvalue > 0.01


@pytest.mark.parametrize("subjects", [5, 8, 20, 50])
@pytest.mark.parametrize("uneven", [0, 1.5])
def test_one_more_miss_never_raises_a_bound(subjects, uneven):
    rng = np.random.default_rng(0)
    trials = np.ceil(30 * rng.lognormal(0, uneven, subjects))
    chances = rng.beta(*rng.lognormal(0, 2.5, (2, 300, 1)) + 0.01, (300, subjects))
    hits = rng.binomial(trials.astype(int), chances)
    # Each result, and then the same with one more miss by each subject in turn.
    fewer = (hits[:, None] - np.eye(subjects + 1, subjects, -1)).clip(0)
    low, high = rate_bounds(fewer / trials, trials / trials.sum(), trials.sum())
    assert (low <= low[:, :1] + 1e-9).all()
    assert (high <= high[:, :1] + 1e-9).all()
    values = fewer.sum(axis=-1) / trials.sum()
    assert ((low <= values) & (values <= high) & (high - low > 1e-4)).all()


def test_the_first_miss_does_not_raise_the_lower_bound():
    perfect, missed = of([220] * 50, 220), of([219] + [220] * 49, 220)
    assert missed.low <= perfect.low == pytest.approx(0.929, abs=5e-4)


def test_at_middling_rates_the_interval_is_students():
    hits = np.random.default_rng(0).binomial(200, np.linspace(0.3, 0.7, 50))
    theirs = stats.ttest_1samp(hits / 200, 0).confidence_interval(0.958)
    ours = of(hits, 200)
    assert (ours.low, ours.high) == pytest.approx(theirs)


def test_more_misses_never_raise_a_resampled_lower_bound():
    rng, subjects = np.random.default_rng(0), np.arange(12).repeat(4)
    truth, predicted = np.arange(48) % 3, np.arange(48) % 3
    left, right = np.nonzero(~np.eye(12, dtype=bool))
    impostor = WeightedDistances(rng.normal(size=len(left)), np.ones(len(left)), left, right)
    distances, lows = np.full(48, -9.0), []
    for missed in rng.permutation(48)[:30]:
        curve = DetCurve(WeightedDistances(distances, np.ones(48), subjects, subjects), impostor, 0)
        recall = macro_estimates(np.eye(3)[predicted], truth, subjects)["recall"]
        lows.append([recall.low, 1 - curve.misses_at(0.1).high, 1 - curve.equal_error().high])
        distances[missed], predicted[missed] = 9, (truth[missed] + 1) % 3
    assert (np.diff(lows, axis=0) <= 1e-9).all()


@pytest.mark.parametrize("scale", [RATE, ERROR_RATE, Scale(minimum=None), error_count("people")])
@pytest.mark.parametrize("value", [0, 0.5, 1])
def test_equal_draws_give_neither_a_score_nor_a_difference_zero_width(value, scale):
    flat = Bootstrap(value, np.full(1000, float(value)), 20)
    found = flat.estimate(scale)
    assert found.low <= value <= found.high
    assert found.low < found.high
    side = Paired.from_draws(np.array([value]), flat.stored()[None])
    gap = difference(side, side, scale)
    assert gap.estimate.low < -0.1 < 0.1 < gap.estimate.high
    assert not gap.significant


def test_draws_are_the_same_in_every_version_since_stored_ones_are_paired_with_new_ones():
    assert draw_counts(5)[:, :2].T.tolist() == [[2, 1, 0, 1, 1], [0, 0, 1, 2, 2]]
    assert (draw_counts(3000).sum(axis=0) == 3000).all()


@pytest.mark.parametrize("gain", [0, 0.25])
def test_a_difference_has_width_when_every_subject_gains_the_same(gain):
    found = difference(sums(np.full(50, 0.5 + gain)), sums(np.full(50, 0.5)))
    assert found.estimate.low < gain - 0.005 < gain + 0.05 < found.estimate.high
    assert found.significant == (found.estimate.low > 0) == (gain > 0)


def test_the_mean_over_seeds_stays_in_its_metrics_range():
    seeds = [Estimate(0.1, 0.05, 0.2), Estimate(0.9, 0.8, 0.95)]
    assert over_seeds(seeds) == Estimate(0.5, 0, 1)
    assert over_seeds(seeds, Scale(minimum=None)).low < 0
    assert over_seeds(seeds, error_count("people")).high > 1


def test_one_trial_a_subject_is_close_to_clopper_and_pearson():
    ours, exact = of([1] * 140 + [0] * 60, 1), stats.binomtest(140, 200).proportion_ci()
    assert (ours.low, ours.high) == pytest.approx((exact.low, exact.high), abs=5e-4)


def test_repeating_each_subjects_outcome_narrows_nothing():
    once, often = of([1] * 35 + [0] * 15, 1), of([100] * 35 + [0] * 15, 100)
    assert often.high - often.low >= once.high - once.low


def test_a_perfect_score_has_width_and_few_subjects_have_no_interval():
    assert of([20] * 50, 20).low == pytest.approx(0.025 ** (1 / 50))
    assert of([1, 2, 2], 2).low is None


def test_the_paired_difference_is_the_paired_t_test():
    first, second = np.random.default_rng(0).random((2, 30))
    ours, theirs = difference(sums(first), sums(second)), stats.ttest_rel(first, second)
    assert ours.p == pytest.approx(theirs.pvalue)
    ends = theirs.confidence_interval(0.958)
    assert (ours.estimate.low, ours.estimate.high) == pytest.approx(ends, abs=1e-4)
    ours, theirs = difference(sums(first), sums(second / 3)), stats.ttest_rel(first, second / 3)
    assert ours.estimate.low == pytest.approx(theirs.confidence_interval().low)


def test_a_fifth_of_a_point_is_a_tie_unless_the_paired_test_says_otherwise():
    rng = np.random.default_rng(0)
    base, noise = rng.uniform(0.5, 0.9, 50), rng.normal(0, 0.05, 50)
    noisy, steady = base + noise - noise.mean() + 0.002, base + 0.002 + noise / 100
    assert behind(sums(noisy), [sums(base), sums(base - 0.2)]).tolist() == [False, True]
    assert behind(sums(steady), [sums(base)]).all()
    assert not behind(sums(base), [sums(base)]).any()
    assert behind(sums(base), [sums(steady)], ERROR_RATE).all()
