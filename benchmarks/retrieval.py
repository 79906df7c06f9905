"""CMC and mAP at Market-1501's size, beside torchreid's Cython.

    python -m benchmarks.retrieval TORCHREID_CHECKOUT

Ours is `gaitbench.metrics.identification`, with its checks and intervals.
"""

import argparse
import importlib.machinery
import importlib.util
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarks.scoring import product_alone, race, walks
from gaitbench.harness.metrics.distances import backends
from gaitbench.harness.metrics.identification.matching import Matches
from gaitbench.metrics import EmbeddingDistances, identification

PROBES, GALLERY, SUBJECTS, CAMERAS, MAX_RANK = 3368, 15913, 750, 6, 20
RANKS = (1, 5, 10, 20)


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


def compare(cython: Any, distance: Any, rank1: int, options: argparse.Namespace) -> None:
    channels = options.channels
    data = walks(SUBJECTS, CAMERAS, 5, (1, channels), "learned", rank1)
    rows = np.random.default_rng(0).permutation(len(data.subject))
    sides = probes, gallery = rows[:PROBES], rows[PROBES : PROBES + GALLERY]
    subjects = data.subject[probes], data.subject[gallery]
    cameras = data.view[probes], data.view[gallery]
    features = [torch.from_numpy(data.embeddings[side, 0]) for side in sides]
    matrix = distance.compute_distance_matrix(*features).numpy()

    def theirs(distances: Any) -> Any:
        return cython.evaluate_cy(distances, *subjects, *cameras, MAX_RANK)

    def ours(distances: Any) -> list[float]:
        scores = identification(
            distances, *subjects, probe_cameras=cameras[0], gallery_cameras=cameras[1]
        )
        return [scores[name].value for name in (*(f"rank{rank}" for rank in RANKS), "map")]

    ours(EmbeddingDistances(*features))  # Imports are timed on neither side.
    races = {
        "matrix": {"peer": lambda: theirs(matrix), "ours": lambda: ours(matrix)},
        "embeddings": {
            "peer": lambda: theirs(distance.compute_distance_matrix(*features).numpy()),
            "ours": lambda: ours(EmbeddingDistances(*features)),
            "product": product_alone(PROBES, GALLERY, (1, channels)),
        },
    }
    for start in options.start:
        (peer_seconds, (cmc, peer_map)), (seconds, found), *floor = race(
            races[start], options.repeats
        ).values()
        apart = np.abs(np.subtract(found, [*(cmc[rank - 1] for rank in RANKS), peer_map])).max()
        alone = "".join(f"the product alone {s:.2f} s {peer_seconds / s:.1f}x   " for s, _ in floor)
        print(
            f"from {start:10} torchreid {peer_seconds:.2f} s, ours {seconds:.3f} s "
            f"{peer_seconds / seconds:5.1f}x   {alone}rank-1 {found[0]:.1%}, mAP {found[-1]:.1%}, "
            f"within {100 * apart:.4f} points"
        )
        # torchreid rounds its distances, which can change the rank of a few probes.
        assert apart < 1e-3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, help="of deep-person-reid")
    parser.add_argument("--channels", type=int, default=512)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--rank1", type=int, nargs="+", choices=[90, 30], default=[90, 30])
    starts = ["matrix", "embeddings"]
    parser.add_argument("--start", nargs="+", choices=starts, default=starts)
    options = parser.parse_args()
    metrics = options.checkout / "torchreid" / "metrics"
    cython = load(metrics / "rank_cylib", "rank_cy")
    if cython is None:
        sys.exit(
            "torchreid's Cython is not built. "
            f"Run `python setup.py build_ext --inplace` in {metrics / 'rank_cylib'}."
        )
    backends.count_gpus = lambda: 0
    for rank1 in options.rank1:
        compare(cython, load(metrics, "distance"), rank1, options)


if __name__ == "__main__":
    main()
