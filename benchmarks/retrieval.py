"""CMC and mAP at Market-1501's size, beside torchreid's Cython.

python -m benchmarks.retrieval TORCHREID_CHECKOUT
"""

import argparse
import importlib.machinery
import importlib.util
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarks.scoring import race, walks
from gaitbench.harness.metrics.identification.matching import (
    EmbeddingSpace,
    Matches,
    match_distances,
)

PROBES, GALLERY, SUBJECTS, CAMERAS, MAX_RANK = 3368, 15913, 750, 6, 50


def load(folder: Path, name: str) -> Any:
    """Import one module, source or built, without the package around it; None if it is absent."""
    spec = importlib.machinery.PathFinder.find_spec(name, [str(folder)])
    if spec is None or spec.loader is None:
        return None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def summary(matches: Matches) -> tuple[Any, float]:
    return matches.cmc[matches.enrolled].mean(axis=0), matches.ap[matches.enrolled].mean()


def compare(cython: Any, distance: Any, channels: int, rank1: int, repeats: int) -> None:
    data = walks(SUBJECTS, CAMERAS, 5, (1, channels), "learned", rank1)
    rows = np.random.default_rng(0).permutation(len(data.subject))
    sides = probes, gallery = rows[:PROBES], rows[PROBES : PROBES + GALLERY]
    subjects = data.subject[probes], data.subject[gallery]
    cameras = data.view[probes], data.view[gallery]
    features = [torch.from_numpy(data.embeddings[side, 0]) for side in sides]
    matrix = distance.compute_distance_matrix(*features).numpy()

    def theirs(distances: Any) -> Any:
        return cython.evaluate_cy(distances, *subjects, *cameras, MAX_RANK)

    def from_matrix() -> Any:
        return summary(match_distances(matrix, *subjects, max_rank=MAX_RANK, cameras=cameras))

    def from_embeddings() -> Any:
        space = EmbeddingSpace(data.embeddings, "euclidean", device="cpu")
        return summary(
            space.match(*sides, data.subject, max_rank=MAX_RANK, cameras=data.view, retrieval=True)
        )

    from_embeddings()  # Imports are timed on neither side.
    races = {
        "a matrix": (lambda: theirs(matrix), from_matrix),
        "embeddings": (
            lambda: theirs(distance.compute_distance_matrix(*features).numpy()),
            from_embeddings,
        ),
    }
    for start, (peer, own) in races.items():
        results = race({"peer": peer, "own": own}, repeats)
        (peer_seconds, (peer_cmc, peer_map)), (seconds, (cmc, mean_ap)) = results.values()
        print(
            f"from {start:10} torchreid {peer_seconds:.2f} s, ours {seconds:.3f} s "
            f"{peer_seconds / seconds:5.1f}x   rank-1 {cmc[0]:.1%}, mAP {mean_ap:.1%}, "
            f"within {100 * max(*abs(cmc - peer_cmc), abs(mean_ap - peer_map)):.4f} points"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, help="of deep-person-reid")
    parser.add_argument("--channels", type=int, default=512)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    metrics = options.checkout / "torchreid" / "metrics"
    cython = load(metrics / "rank_cylib", "rank_cy")
    if cython is None:
        sys.exit(
            "torchreid's Cython is not built. "
            f"Run `python setup.py build_ext --inplace` in {metrics / 'rank_cylib'}."
        )
    for rank1 in (90, 30):
        compare(cython, load(metrics, "distance"), options.channels, rank1, options.repeats)


if __name__ == "__main__":
    main()
