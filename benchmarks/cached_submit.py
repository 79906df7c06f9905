"""What checking the cache costs a model with a large checkpoint.

    python -m benchmarks.cached_submit [--megabytes 1024] [--workers 0] [--other SRC]

It times a `submit` whose fit and outputs are cached, from start to exit. The model reads its
checkpoint in `__init__`. `--other` is the `src` folder of another version, which takes turns with
this one in a home of its own.
"""

import argparse
import os
import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np

from .running import Run, gaitbench

MODEL = """
from pathlib import Path
import numpy as np
from gaitbench import Recognizer

class Pretrained(Recognizer):
    def __init__(self):
        self.weights = np.load(Path(__file__).with_name("weights.npy"), mmap_mode="r")[:2816].copy()

    def fit(self, train):
        self.mean = np.mean([walk.gei for walk in train], axis=0)

    def embed(self, walk):
        return (walk.gei - self.mean).ravel() * self.weights
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1024)
    parser.add_argument("--workers", type=int, default=0)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--other", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="gaitbench-") as scratch:
        file = Path(scratch, "model", "pretrained.py")
        file.parent.mkdir()
        file.write_text(MODEL)
        weights = np.random.default_rng(0).random(options.megabytes * 2**18, np.float32)
        np.save(file.with_name("weights.npy"), weights)
        versions = {"this": {}}
        if options.other:
            versions["other"] = {"PYTHONPATH": str(options.other.resolve())}

        def submit(name: str) -> Run:
            with patch.dict(os.environ, versions[name], GAITBENCH_HOME=f"{scratch}/{name}"):
                return gaitbench(
                    "submit", file, "-p", "walkers/per-view", "--workers", options.workers
                )

        # The first round fills the cache.
        _, *rounds = [{name: submit(name) for name in versions} for _ in range(options.repeats + 1)]
    for name in versions:
        seconds = min(runs[name].seconds for runs in rounds)
        cpu_seconds = min(runs[name].cpu_seconds for runs in rounds)
        print(f"{name}: {seconds:.2f} s, {cpu_seconds:.2f} s of CPU (least of {len(rounds)})")


if __name__ == "__main__":
    main()
