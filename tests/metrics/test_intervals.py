import numpy as np
import pytest
from scipy import stats

from benchmarks.coverage import DESIGNS, coverage, false_verdicts
from gaitbench.harness.metrics.comparison import difference, ranks
from gaitbench.harness.metrics.intervals import rate


def of(hits, trials):
    counts = np.full(len(hits), trials)
    return rate(np.array(hits, float), counts.astype(float), counts)


def sums(rates):
    return np.stack([rates / len(rates), np.full(len(rates), 1 / len(rates))])[None]


@pytest.mark.parametrize("truth", [0.2, 0.5, 0.85])
@pytest.mark.parametrize("design", DESIGNS)
def test_intervals_cover_the_truth_at_fifty_subjects(truth, design):
    covered, width = coverage(truth, *design, runs=1500)
    assert covered >= 0.93
    assert width < 0.25


@pytest.mark.parametrize("seeds", [1, 3])
def test_equal_models_are_seldom_told_apart(seeds):
    assert 0.02 < false_verdicts(0.7, 20, 0.3, runs=3000, seeds=seeds) <= 0.06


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
    assert (ours.estimate.low, ours.estimate.high) == pytest.approx(theirs.confidence_interval())


def test_a_fifth_of_a_point_is_a_tie_unless_the_paired_test_says_otherwise():
    rng = np.random.default_rng(0)
    base, noise = rng.uniform(0.5, 0.9, 50), rng.normal(0, 0.05, 50)
    noisy, steady = base + noise - noise.mean() + 0.002, base + 0.002 + noise / 100
    assert ranks([sums(noisy), sums(base), sums(base - 0.2)]).tolist() == [1, 1, 3]
    assert ranks([sums(steady), sums(base)]).tolist() == [1, 2]
    assert ranks([sums(base), sums(base)]).tolist() == [1, 1]
