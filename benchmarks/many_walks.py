"""Time adding trees in OU-MVLP's layout, to see that time and memory follow the number of walks.

    python -m benchmarks.many_walks SUBJECTS [SUBJECTS ...]

A subject has 28 walks, each of two small frames, so the cost of the walk itself is what shows.
Each size is added by a new process.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path

import cv2
import numpy as np

from gaitbench.protocols.datasets.walkers import OU_MVLP

_ADD = """
import resource, sys, time
from gaitbench.protocols.datasets import add
start = time.perf_counter()
walks = len(add(sys.argv[1]).walks)
seconds = time.perf_counter() - start
own, workers = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
cpu = sum(usage.ru_utime + usage.ru_stime for usage in (own, workers))
print(f"{walks:,} walks: {seconds:.1f} s, {cpu:.1f} s of CPU, {own.ru_maxrss / 1024:.0f} MB")
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("subjects", type=int, nargs="+")
    for subjects in parser.parse_args().subjects:
        with tempfile.TemporaryDirectory() as scratch:
            write_tree(Path(scratch, "tree"), subjects)
            os.environ["GAITBENCH_HOME"] = str(Path(scratch, "home"))
            subprocess.run([sys.executable, "-c", _ADD, Path(scratch, "tree")], check=True)


def write_tree(root: Path, subjects: int) -> None:
    rng = np.random.default_rng(0)
    frame = np.zeros((48, 64), np.uint8)
    for subject, view, run in product(range(1, subjects + 1), OU_MVLP.views, ("00", "01")):
        folder = root / f"Silhouette_{view:03d}-{run}" / f"{subject:05d}"
        folder.mkdir(parents=True)
        for name in ("0001.png", "0002.png"):
            frame[4:44, 24:40] = 255 * (np.arange(16) < rng.integers(10, 16, (40, 1)))
            cv2.imwrite(folder / name, frame)


if __name__ == "__main__":
    main()
