"""One fit on two workers, against the same fit on one. Each worker has one core.

    python -m benchmarks.fit_workers [--steps 25] [--frames 4]

It trains GaitBase's published network on batches of 8 x 4 walks. The fit is timed by
gaitbench, from the call of `fit` to the saved weights. The commands are timed from start to exit.
"""

import argparse
import os
import tempfile
from pathlib import Path

from gaitbench import add_walkers
from gaitbench.runner.results.stored import stored_entries

from .running import gaitbench

SUITE = """
[[runs]]
submission = "gaitbase"
protocols = "walkers/per-view"
set = {{ preset = "paper", walks = 4, frames = {frames}, steps = {steps} }}
needs = {{ cores = 1, gpus = 0 }}
fit_workers = {workers}
"""


def main(folder: Path, steps: int, frames: int) -> None:
    add_walkers(subjects=33, views=(54, 90), frames=4)
    gaitbench("submit", "gei", "-p", "walkers/per-view", "--workers", 0)  # It makes the database.
    fits, commands = {}, {}
    for workers in (1, 2):
        text = SUITE.format(steps=steps, frames=frames, workers=workers)
        (suite := folder / "suite.toml").write_text(text)
        earlier = {entry.id for entry in stored_entries()}
        commands[workers] = gaitbench("run", suite, "--workers", workers).seconds
        (entry,) = (entry for entry in stored_entries() if entry.id not in earlier)
        fits[workers] = entry.first.cost["training_seconds"]
        print(f"--fit-workers {workers}: the fit took {fits[workers]:.1f} s, ", end="")
        print(f"and the command {commands[workers]:.1f} s", flush=True)
    print(f"The fit is {fits[1] / fits[2]:.2f}x as fast, ", end="")
    print(f"and the command {commands[1] / commands[2]:.2f}x.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=25)
    parser.add_argument("--frames", type=int, default=4, help="of each walk in a batch")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["GAITBENCH_HOME"] = str(Path(scratch, "home"))
        main(Path(scratch), **vars(parser.parse_args()))
