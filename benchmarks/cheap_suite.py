"""How a suite of cheap models, whose time goes to scoring, gains from more workers.

    python -m benchmarks.cheap_suite [--models 6] [--workers 1 2]

Each model has three seeds, and returns 16 x 256 values for each of the built-in walkers' 2,200 test
walks. The driver and each worker get one thread, so that cores are added only by adding workers.
"""

import argparse
import os
import tempfile
from pathlib import Path

from .running import gaitbench

MODEL = """
import numpy as np
from gaitbench import Recognizer

class Cheap(Recognizer):
    needs = {"cores": 1}

    def __init__(self, power=1):
        self.power, self.pixels = power, np.random.randint(0, 64 * 44, (16, 256))

    def embed(self, walk):
        return walk.gei.ravel()[self.pixels] ** self.power
"""
SUITE = """
protocols = ["walkers/per-view"]
seeds = 3

[[runs]]
submission = "cheap.py"
grid = {{ power = {powers} }}
"""


def main(folder: Path, models: int, workers: list[int]) -> None:
    (folder / "cheap.py").write_text(MODEL)
    powers = [1 + number / models for number in range(models)]
    (suite := folder / "suite.toml").write_text(SUITE.format(powers=powers))
    gaitbench("submit", "gei")  # The walkers, the database and compiled code are then there.
    os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    taken = [gaitbench("run", suite, "--workers", count, "--fresh").seconds for count in workers]
    for count, seconds in zip(workers, taken, strict=True):
        print(f"Workers: {count}; {seconds:.1f} s; {taken[0] / seconds:.2f}x")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, default=6)
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["GAITBENCH_HOME"] = str(Path(scratch, "home"))
        main(Path(scratch), arguments.models, arguments.workers)
