"""How often intervals cover the truth, how wide they are, and how often equal models differ.

    python -m benchmarks.coverage [--runs N] [--only KIND...] [--save FILE]

The old widths are in `coverage-0.1.0.json`. They come from the same simulation, with the intervals
of gaitbench 0.1.0. `--save` writes such a file for today's intervals.
"""

import argparse
import json
from functools import cache
from pathlib import Path

import numpy as np

from .simulated_scores import DESIGNS, FEW_DESIGNS, KINDS, PAIRED, Design

RATES = (0.2, 0.5, 0.8, 0.95, 0.99, 0.995)
OLD = Path(__file__).with_name("coverage-0.1.0.json")


def coverage(kind: str, design: Design, rate: float, runs: int) -> tuple[float, float]:
    """Return the share of intervals that hold the truth, and their mean width."""
    truth, low, high = KINDS[kind](np.random.default_rng(0), design, rate, runs)
    # A missing interval covers nothing.
    return float(np.mean((low <= truth) & (truth <= high))), float(np.nanmean(high - low))


def false_verdicts(kind: str, design: Design, rate: float, runs: int) -> float:
    """Return how often two models that are equal on average are told apart."""
    rng = np.random.default_rng(0)
    return float(np.mean([PAIRED[kind](rng, design, rate).significant for _ in range(runs)]))


@cache
def old_figures() -> dict[str, list[float]]:
    """Return the coverage and the mean width in 0.1.0, by `key`."""
    return json.loads(OLD.read_text())


def key(kind: str, design: Design, rate: float) -> str:
    return f"{kind}; {design}; {rate}"


def runs_for(kind: str, runs: int) -> int:
    """Return more runs for the kinds that are vectorised, and fewer for the slowest."""
    if kind in ("rate", "cells", "mAP"):
        return 10 * runs
    return runs // 2 if kind in ("EER", "TAR", "macro recall of subjects") else runs


def print_coverage(kinds: list[str], runs: int) -> dict[str, list[float]]:
    print("| Interval | Subjects | Lowest coverage: old | new | Width at 50%: old | new ", end="")
    print("| Most widened | Width at 99%: old | new |\n" + "|---" * 9 + "|")
    found = {}
    for kind in kinds:
        designs = [design for design in DESIGNS if design.suits(kind)]
        for subjects in sorted({design.subjects for design in designs}):
            cells = [[(kind, d, r) for r in RATES] for d in designs if d.subjects == subjects]
            for cell in (cell for row in cells for cell in row):
                found[key(*cell)] = np.round(coverage(*cell, runs_for(kind, runs)), 4).tolist()
            old, new = (
                100 * np.array([[figures[key(*cell)] for cell in row] for row in cells])
                for figures in (old_figures(), found)
            )
            half, top = RATES.index(0.5), RATES.index(0.99)
            texts = [f"{side[..., 0].min():.1f}" for side in (old, new)]
            texts += [f"{side[:, half, 1].mean():.1f}" for side in (old, new)]
            texts.append(f"{(new[:, half, 1] / old[:, half, 1]).max() - 1:+.0%}")
            texts += [f"{side[:, top, 1].mean():.1f}" for side in (old, new)]
            print(f"| {kind} | {subjects} | {' | '.join(texts)} |", flush=True)
    return found


def print_false_verdicts(kinds: list[str], runs: int) -> None:
    rates = (0.5, 0.8, 0.99)
    print(f"\n| Equal models told apart | {' | '.join(f'At {rate:.0%}' for rate in rates)} |")
    print("|---" * (len(rates) + 1) + "|")
    for kind in kinds:
        shares = [np.mean([false_verdicts(kind, d, r, runs) for d in FEW_DESIGNS]) for r in rates]
        print(f"| {kind} | {' | '.join(f'{100 * share:.1f}' for share in shares)} |", flush=True)


def main(runs: int = 300, only: list[str] | None = None, save: Path | None = None) -> None:
    found = print_coverage([kind for kind in KINDS if not only or kind in only], runs)
    print_false_verdicts([kind for kind in PAIRED if not only or kind in only], runs)
    if save:
        save.write_text(json.dumps(found))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=300)
    parser.add_argument("--only", nargs="+", choices=list(KINDS | PAIRED))
    parser.add_argument("--save", type=Path)
    main(**vars(parser.parse_args()))
