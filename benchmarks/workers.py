"""What the harness adds to a model's own time, and what a second worker gains.

    python -m benchmarks.workers [--seconds 120]

The model does a fixed amount of single-threaded arithmetic for each frame. The bare loop has its
walks in memory, and scores nothing. The commands are timed from start to exit.
"""

import argparse
import os
import runpy
import tempfile
import time
from pathlib import Path

from threadpoolctl import threadpool_limits

from gaitbench import Walk
from gaitbench.harness.data.store.dataset import open_dataset
from gaitbench.protocols.protocol import one_protocol

from .running import gaitbench

MODEL = """
import numpy as np
from gaitbench import Recognizer

class Laborious(Recognizer):
    needs = {"cores": 1}

    def __init__(self, layers=1):
        self.layers = layers
        self.weights = np.random.default_rng(0).normal(0, 0.06, (256, 256)).astype(np.float32)

    def embed(self, walk):
        features = walk.silhouettes.reshape(-1, 256)
        for _ in range(self.layers):
            features = np.tanh(features @ self.weights) + 0.1
        return walk.gei.reshape(11, 256) + features.mean(axis=0)
"""


def bare_loop(model, walks) -> float:
    start = time.perf_counter()
    with threadpool_limits(1):
        for pixels in walks:
            model.embed(Walk(pixels))
    return time.perf_counter() - start


def main(folder: Path, seconds: float) -> None:
    (file := folder / "laborious.py").write_text(MODEL)
    cls = runpy.run_path(str(file))["Laborious"]
    gaitbench("submit", "gei")  # The walkers, the database and compiled code are then there.
    dataset = open_dataset("walkers")
    rows = one_protocol("walkers/per-view").kind.split(dataset.walks).test
    walks = [walk.unpack(44) for walk in dataset.packed(rows)]
    layers = round(1.03 * seconds / bare_loop(cls(50), walks[::10]) * 5)
    bare = bare_loop(cls(layers), walks)
    print(f"A bare loop over {len(walks):,} walks: {bare:.1f} s", flush=True)
    taken = {}
    for workers in (1, 2):
        options = ["--set", f"layers={layers}", "--workers", workers, "--fresh"]
        taken[workers] = gaitbench("submit", file, *options).seconds
    print(f"One worker: {taken[1]:.1f} s, {taken[1] / bare - 1:.1%} more")
    print(f"Two workers: {taken[2]:.1f} s, {taken[1] / taken[2]:.2f}x")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=120)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["GAITBENCH_HOME"] = str(Path(scratch, "home"))
        main(Path(scratch), parser.parse_args().seconds)
