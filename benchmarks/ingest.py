"""Time adding a folder of PNG frames, beside OpenGait's pretreatment on the same cores.

    python -m benchmarks.ingest OPENGAIT_CHECKOUT FOLDER [FOLDER ...]

Each side runs as a new process, from start to exit. The two alternate, after a read that warms the
disk cache, and the median round is reported. Any frame that is not bit-equal fails the run.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import loky  # type: ignore[import-untyped, unused-ignore]
import pandas as pd

from gaitbench.harness.data.store.dataset import open_dataset

from .opengait_pretreatment import differences, pretreat

_ADD = "import sys; from gaitbench.protocols.datasets import add; add(sys.argv[1], name='timed')"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("opengait", type=Path, help="a checkout of OpenGait")
    parser.add_argument("folders", type=Path, nargs="+", help="data sets, unpacked")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    for folder in arguments.folders:
        for path in folder.rglob("*.png"):
            path.read_bytes()
        rounds = [_round(arguments.opengait, folder) for _ in range(arguments.rounds)]
        table = pd.concat(rounds).groupby(level=0, sort=False).median()
        table["ratio"] = table["OpenGait"] / table["gaitbench"]
        print(f"\n{folder.name}, on {loky.cpu_count()} cores; all frames bit-equal")
        print(table.to_string(float_format="{:,.2f}".format))


def _round(opengait: Path, folder: Path) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as scratch:
        pickles, home = Path(scratch, "pickles"), Path(scratch, "home")
        os.environ["GAITBENCH_HOME"] = str(home)
        peer = partial(pretreat, opengait, folder, pickles, workers=loky.cpu_count())
        add = partial(subprocess.run, [sys.executable, "-c", _ADD, folder], check=True)
        costs = {"OpenGait": _costs(peer, pickles), "gaitbench": _costs(add, home)}
        dataset = open_dataset("timed")
        if different := differences(dataset, pickles):
            sys.exit(f"{len(different)} walks differ from OpenGait's, such as {different[0]}")
    table = pd.DataFrame(costs)
    table.loc["microseconds a frame"] = table.loc["seconds"] * 1e6 / dataset.info.frames
    return table


def _costs(run: Callable[[], object], output: Path) -> dict[str, float]:
    wall, cpu = time.perf_counter(), _child_cpu()
    run()
    return {
        "seconds": time.perf_counter() - wall,
        "CPU seconds": _child_cpu() - cpu,
        "MB on disk": sum(path.stat().st_size for path in output.rglob("*.*")) / 1e6,
    }


def _child_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


if __name__ == "__main__":
    main()
