"""From raw PNG files to the CASIA-B table with an energy-image model, beside OpenGait.

    python -m benchmarks.whole_job OPENGAIT_CHECKOUT TREE [--frames N]

If TREE doesn't exist, synthetic walkers are written there with CASIA-B's names and gaps. The run
fails unless every aligned frame is bit-equal, and every cell agrees to OpenGait's rounding.
"""

import argparse
import json
import os
import pickle
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from gaitbench.harness.data.store.dataset import open_dataset
from gaitbench.harness.machine import count_cores
from gaitbench.protocols.datasets.walkers import CASIA_B, write_casia_b_tree

from . import opengait_evaluator
from .opengait_pretreatment import differences, pretreat
from .running import gaitbench


def their_cells(checkout: Path, pickles: Path) -> np.ndarray:
    files = [path for path in sorted(pickles.glob("*/*/*/*.pkl")) if path.parts[-4] >= "075"]
    walks = (pickle.loads(path.read_bytes())[..., 10:54] / np.float32(255) for path in files)
    data = {"embeddings": np.stack([walk.mean(axis=0).reshape(-1, 1) for walk in walks])}
    for name, place in (("labels", -4), ("types", -3), ("views", -2)):
        data[name] = [path.parts[place] for path in files]
    evaluator = opengait_evaluator.load(checkout)
    return np.array(opengait_evaluator.rank1_cells(evaluator, data, "CASIA-B", "euclidean"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("opengait", type=Path)
    parser.add_argument("tree", type=Path)
    parser.add_argument("--frames", type=int, default=CASIA_B.frames, help="in a generated walk")
    options = parser.parse_args()
    if not options.tree.exists():
        write_casia_b_tree(options.tree, replace(CASIA_B, frames=options.frames))
    for path in options.tree.rglob("*.png"):
        path.read_bytes()  # Both sides find the disk's cache warm.
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["GAITBENCH_HOME"] = str(Path(scratch, "home"))
        pickles, start = Path(scratch, "pickles"), time.perf_counter()
        pretreat(options.opengait, options.tree, pickles, workers=count_cores())
        aligned = time.perf_counter() - start
        cells = their_cells(options.opengait, pickles)
        whole = time.perf_counter() - start
        add, submit = gaitbench("data", "add", options.tree), gaitbench("submit", "gei", "--json")
        dataset = open_dataset("casia-b")
        if different := differences(dataset, pickles):
            sys.exit(f"{len(different)} walks differ from OpenGait's, such as {different[0]}")
    (result,) = json.loads(submit.output)["results"]
    ours = [result["matrices"][f"rank1/{name}"]["values"] for name in ("nm", "bg", "cl")]
    if (gap := np.abs(100 * np.array(ours) - cells).max()) > 0.00501:
        sys.exit(f"A cell differs from OpenGait's by {gap:.3f} points.")
    print(f"{dataset.info.walks:,} walks, {dataset.info.frames:,} frames")
    print(f"All frames are bit-equal, and all {cells.size} cells are within {gap:.4f} points.")
    for name, peer, own in (
        ("Adding", aligned, add.seconds),
        ("In all", whole, add.seconds + submit.seconds),
    ):
        print(f"{name}: OpenGait {peer:.1f} s, gaitbench {own:.1f} s, {peer / own:.1f}x")


if __name__ == "__main__":
    main()
