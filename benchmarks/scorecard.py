"""A whole scorecard at CASIA-B's size, beside OpenGait's rank-1 alone.

    python -m benchmarks.scorecard OPENGAIT_CHECKOUT [--shape 16 256]

Ours is the call that `submit` and `score` make for `casia-b/lt`. It gives CMC, mAP, mINP,
verification and open-set rates, all their intervals, and the worst misses. Neither side reads or
stores a file. OpenGait is written for CUDA, but here both sides run on the CPU.
"""

import argparse
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import opengait_evaluator
from benchmarks.scoring import product_alone, race, walks
from gaitbench.harness.arrays import Floats
from gaitbench.harness.execution.messages import Outputs
from gaitbench.harness.metrics.distances import backends
from gaitbench.harness.metrics.scorecard import Scorecard
from gaitbench.protocols.protocol import one_protocol

SUBJECTS, VIEWS = range(75, 125), range(0, 181, 18)
RUNS = [*product(["nm"], range(1, 7)), *product(["bg", "cl"], [1, 2])]
_NOISE = {90: 1.1, 30: 2.2}  # It gives about this rank-1 among so few subjects.


def made_up_walks(shape: tuple[int, int], rank1: int) -> tuple[pd.DataFrame, Floats]:
    """Return the labels of CASIA-B's 5,500 test walks, and made-up embeddings."""
    rows = [
        (f"{subject:03d}", condition, f"{run:02d}", f"{view:03d}")
        for subject, (condition, run), view in product(SUBJECTS, RUNS, VIEWS)
    ]
    sizes = len(VIEWS), len(RUNS), len(SUBJECTS)
    made = walks(sizes[2], sizes[0], sizes[1], shape, "learned", rank1, _NOISE[rank1]).embeddings
    embeddings = made.reshape(*sizes, *shape).swapaxes(0, 2).reshape(-1, *shape)
    return pd.DataFrame(rows, columns=["subject", "condition", "run", "view"]), embeddings


def ours(labels: pd.DataFrame, embeddings: Floats) -> Scorecard:
    applied = one_protocol("casia-b/lt").over(labels, None)
    outputs = Outputs(embeddings, applied.split.test, "euclidean")
    return applied.protocol.kind.checked_score(labels, applied.split, [outputs])


def compare(checkout: Path, shape: tuple[int, int], rank1: int, repeats: int) -> None:
    labels, embeddings = made_up_walks(shape, rank1)
    evaluator = opengait_evaluator.load(checkout)
    given = {
        "embeddings": np.ascontiguousarray(embeddings.swapaxes(1, 2)),
        "labels": labels["subject"].tolist(),
        "types": (labels["condition"] + "-" + labels["run"]).tolist(),
        "views": labels["view"].tolist(),
    }
    jobs = {
        "peer": lambda: opengait_evaluator.rank1_cells(evaluator, given, "CASIA-B", "euclidean"),
        "ours": lambda: ours(labels, embeddings),
        "product": product_alone(3300, 2200, shape),
    }
    ours(labels, embeddings)  # Imports are timed on neither side.
    (peer_seconds, cells), (seconds, card), (floor, _) = race(jobs, repeats).values()
    found = 100 * np.array([matrix.values for matrix in card.matrices])
    apart = np.abs(found - np.reshape(cells, found.shape)).max()
    print(
        f"OpenGait {peer_seconds:.2f} s, ours {seconds:.2f} s {peer_seconds / seconds:4.1f}x   "
        f"the matrix products alone {floor:.2f} s {peer_seconds / floor:4.1f}x   "
        f"rank-1 {found.mean():.1f}%, {found.size} cells within {apart:.3f} points"
    )
    # OpenGait rounds its distances, which can change one of a cell's 100 probes.
    assert apart < 1.01


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, help="of OpenGait")
    parser.add_argument("--shape", type=int, nargs=2, default=[16, 256], help="parts, channels")
    parser.add_argument("--rank1", type=int, nargs="+", choices=[90, 30], default=[90, 30])
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    backends.count_gpus = lambda: 0
    for rank1 in options.rank1:
        compare(options.checkout, tuple(options.shape), rank1, options.repeats)


if __name__ == "__main__":
    main()
