"""From raw PNG files to the CASIA-B table, beside OpenGait's pretreatment, model and evaluator.

    python -m benchmarks.whole_job OPENGAIT_CHECKOUT TREE [--frames N]
    python -m benchmarks.whole_job OPENGAIT_CHECKOUT TREE --model gaitbase --subjects 2 --frames 10

The model is the energy image, or one of OpenGait's with seeded weights. If TREE doesn't exist,
synthetic walkers are written there with CASIA-B's names. Every step is a process, timed from start
to exit. The run fails unless every aligned frame is bit-equal, and every cell agrees to OpenGait's
rounding. OpenGait is written for CUDA. Here both sides run on the CPU.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from gaitbench.harness.data.alignment import align
from gaitbench.harness.data.store.dataset import open_dataset
from gaitbench.harness.machine import count_cores
from gaitbench.protocols.datasets.walkers import CASIA_B, write_casia_b_tree

from .opengait_models import CONFIGS, write_checkpoint
from .opengait_pretreatment import differences, pretreat
from .running import gaitbench, python

FIRST_TESTED = 75


def write_tree(folder: Path, frames: int, subjects: int | None) -> None:
    """Write all subjects with CASIA-B's gaps, or a few without them, since a cell needs walks."""
    chosen = range(FIRST_TESTED, FIRST_TESTED + subjects) if subjects else None
    write_casia_b_tree(folder, replace(CASIA_B, frames=frames), gaps=not chosen, subjects=chosen)


def model_arguments(checkout: Path, name: str, folder: Path) -> tuple[list[str], list[str]]:
    """Return the words that choose a model, for `opengait_table` and for `gaitbench submit`."""
    if name == "gei":
        return [], ["gei"]
    sample = np.stack([align(frame, 64) for frame in CASIA_B.render(CASIA_B.keys()[5])[::10]])
    parameters = write_checkpoint(checkout, name, sample, folder / "weights.pt")
    settings = [f"--set={key}={value}" for key, value in parameters.items()]
    return [parameters["config"], parameters["checkpoint"]], ["opengait", *settings]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("opengait", type=Path)
    parser.add_argument("tree", type=Path)
    parser.add_argument("--model", choices=["gei", *CONFIGS], default="gei")
    parser.add_argument("--frames", type=int, default=CASIA_B.frames, help="in a generated walk")
    parser.add_argument("--subjects", type=int, help="generate only so many, all of them tested")
    options = parser.parse_args()
    if not options.tree.exists():
        write_tree(options.tree, options.frames, options.subjects)
    for path in options.tree.rglob("*.png"):
        path.read_bytes()  # Both sides find the disk's cache warm.
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["GAITBENCH_HOME"] = str(Path(scratch, "home"))
        theirs, submission = model_arguments(options.opengait, options.model, Path(scratch))
        pickles, start = Path(scratch, "pickles"), time.perf_counter()
        pretreat(options.opengait, options.tree, pickles, workers=count_cores())
        aligned = time.perf_counter() - start
        table = python("-m", "benchmarks.opengait_table", options.opengait, pickles, *theirs)
        add = gaitbench("data", "add", options.tree)
        submit = gaitbench("submit", *submission, "-p", "casia-b/lt", "--json")
        dataset = open_dataset("casia-b")
        if different := differences(dataset, pickles):
            sys.exit(f"{len(different)} walks differ from OpenGait's, such as {different[0]}")
    (result,) = json.loads(submit.output)["results"]
    cells = np.array(json.loads(table.output))
    ours = [result["matrices"][f"rank1/{name}"]["values"] for name in ("nm", "bg", "cl")]
    if (gap := np.abs(100 * np.array(ours) - cells).max()) > 0.00501:
        sys.exit(f"A cell differs from OpenGait's by {gap:.3f} points.")
    print(f"{dataset.info.walks:,} walks, {dataset.info.frames:,} frames")
    print(f"All frames are bit-equal, and all {cells.size} cells are within {gap:.4f} points.")
    for name, peer, own in (
        ("Adding", aligned, add.seconds),
        ("The model and the table", table.seconds, submit.seconds),
        ("In all", aligned + table.seconds, add.seconds + submit.seconds),
    ):
        print(f"{name}: OpenGait {peer:.1f} s, gaitbench {own:.1f} s, {peer / own:.2f}x")


if __name__ == "__main__":
    main()
