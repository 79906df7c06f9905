"""How often intervals cover the truth, and how often equal models are told apart.

    python -m benchmarks.coverage

Each subject has a rate of its own, drawn from a beta distribution, so its walks are correlated.
"""

import numpy as np

from gaitbench.harness.metrics.comparison import difference
from gaitbench.harness.metrics.intervals import rate

SUBJECTS = 50
RATES = (0.2, 0.35, 0.5, 0.7, 0.85, 0.95, 0.99)
DESIGNS = ((2, 0.3), (20, 0.1), (20, 0.3), (220, 0.3))  # Trials a subject, and their correlation.


def subject_rates(rng, truth, correlation, runs):
    strength = 1 / correlation - 1
    return rng.beta(truth * strength, (1 - truth) * strength, (runs, SUBJECTS))


def coverage(truth, trials, correlation, runs):
    """Return the share of intervals that hold the truth, and their mean width."""
    rng, counts = np.random.default_rng(0), np.full(SUBJECTS, trials)
    hits = rng.binomial(trials, subject_rates(rng, truth, correlation, runs))
    estimates = [rate(row.astype(float), counts.astype(float), counts) for row in hits]
    low, high = np.array([(estimate.low, estimate.high) for estimate in estimates]).T
    return np.mean((low <= truth) & (truth <= high)), np.mean(high - low)


def false_verdicts(truth, trials, correlation, runs, seeds=1):
    """Return how often two models that are equal on average are told apart.

    They share half of what makes a subject hard. With seeds, each run of one is 3 points off or so.
    """
    rng, verdicts = np.random.default_rng(0), 0
    weights = np.full((seeds, SUBJECTS), 1 / SUBJECTS)
    for shared, *own in zip(
        *(subject_rates(rng, truth, correlation, runs) for _ in range(3)), strict=True
    ):
        models = []
        for rates in own:
            luck = rng.normal(0, 0.03 * (seeds > 1), (seeds, 1))
            hits = rng.binomial(trials, np.clip((shared + rates) / 2 + luck, 0, 1))
            models.append(np.stack([hits / trials * weights, weights], axis=1))
        verdicts += difference(*models).significant
    return verdicts / runs


def main(runs=10_000):
    print("| True rate | Coverage | Mean width, points | Equal models told apart | With 3 seeds |")
    print("|---|---|---|---|---|")
    for truth in RATES:
        covered, widths = np.array([coverage(truth, *design, runs) for design in DESIGNS]).T
        apart = [
            [false_verdicts(truth, *design, runs, seeds) for design in DESIGNS] for seeds in (1, 3)
        ]
        spans = [
            f"{100 * min(row):.1f} to {100 * max(row):.1f}" for row in (covered, widths, *apart)
        ]
        print(f"| {truth:.0%} | {' | '.join(spans)} |", flush=True)


if __name__ == "__main__":
    main()
