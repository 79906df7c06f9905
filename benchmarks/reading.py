"""Time the way from the store to a model's uint8 frames, on one core.

    python -m benchmarks.reading FOLDER_OR_ARCHIVE [...]

Each data set is added to a temporary home. The median of the rounds is reported.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path
from statistics import median

from gaitbench.harness.data.store.dataset import Dataset
from gaitbench.protocols.datasets import add


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", type=Path, nargs="+", help="data sets, as downloaded")
    parser.add_argument("--rounds", type=int, default=15)
    arguments = parser.parse_args()
    for source in arguments.sources:
        with tempfile.TemporaryDirectory() as home:
            os.environ["GAITBENCH_HOME"] = home
            dataset = add(source)
            for width in (44, 64):
                rate = median(_frames_a_second(dataset, width) for _ in range(arguments.rounds))
                print(f"{dataset.name} at 64x{width}: {rate:,.0f} frames/s")


def _frames_a_second(dataset: Dataset, width: int) -> float:
    start = time.perf_counter()
    frames = sum(len(walk.unpack(width)) for walk in dataset.packed(dataset.walks.index))
    return frames / (time.perf_counter() - start)


if __name__ == "__main__":
    main()
