"""What `--sandbox` adds to the time of a job.

    python -m benchmarks.sandbox [--seconds 120] [--repeats 3] [--data CASIA_A_FOLDER]

It times `submit` from start to exit, on a small convolutional network that is trained and scored.
The number of training steps is chosen so that the job takes about `--seconds` with `--workers 0`,
which is the quickest way to run it outside. Each way then takes turns, in a home with no cache.
"""

import argparse
import json
import os
import statistics
import tempfile
from pathlib import Path

from .running import Run, gaitbench

MODEL = """
import numpy as np
import torch
from torch import nn
from gaitbench import Recognizer

class Small(Recognizer):
    def __init__(self, steps=1):
        self.steps = steps
        # The second layer gets the optimiser's kernels, which a sandbox compiles for each job.
        layers = [nn.Conv2d(1, 64, 4, 4), nn.ReLU(), nn.Conv2d(64, 64, 3, 1, 1), nn.ReLU()]
        self.net = nn.Sequential(*layers, nn.Flatten(), nn.Linear(64 * 16 * 11, 128))

    def fit(self, train):
        images = torch.from_numpy(np.stack([walk.gei for walk in train]))[:, None]
        targets = torch.tensor([walk.target for walk in train])
        optimiser = torch.optim.SGD(self.net.parameters(), 0.01)
        for _ in range(self.steps):
            batch = torch.randint(len(images), [64])
            loss = nn.functional.cross_entropy(self.net(images[batch]), targets[batch])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            train.report(total=self.steps, loss=loss)

    def embed(self, walk):
        return self.net(torch.from_numpy(walk.silhouettes).float()[:, None]).mean(0)
"""
WAYS = {"--workers 0": ["--workers", 0], "--sandbox": ["--sandbox"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=120)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--data", type=Path, help="Score on CASIA-A, and not on the walkers.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="gaitbench-") as scratch:
        os.environ["GAITBENCH_HOME"] = f"{scratch}/home"
        (file := Path(scratch, "model", "small.py")).parent.mkdir()
        file.write_text(MODEL)
        gaitbench("data", "generate", "--subjects", 15, "--view", 0, "--view", 90)
        protocols = ["-p", "walkers/per-view"]
        if options.data:
            gaitbench("data", "add", options.data, "--name", "casia-a")
            protocols = ["-p", "casia-a/per-view", "--train-on", "walkers/per-view"]

        def submit(way: str, steps: int) -> Run:
            setting = ["--set", f"steps={steps}", "--fresh", "--json"]
            return gaitbench("submit", file, *protocols, *setting, *WAYS[way])

        submit("--workers 0", 2)  # It sets up the database, and compiles what scoring needs.
        few, more = (submit("--workers 0", steps).seconds for steps in (2, 202))
        steps = max(2, round((options.seconds - few) / max(more - few, 0.5) * 200))
        runs: dict[str, list[Run]] = {way: [] for way in WAYS}
        for _ in range(options.repeats):
            for way, own in runs.items():
                own.append(submit(way, steps))
    medians = {way: statistics.median(run.seconds for run in own) for way, own in runs.items()}
    for way, own in runs.items():
        times = ", ".join(f"{run.seconds:.1f}" for run in own)
        print(f"{way}: {medians[way]:.1f} s for {steps:,} steps (each run: {times})")
    outside, inside = medians.values()
    print(f"The sandbox adds {inside - outside:.1f} s, or {inside / outside - 1:.1%}.")
    scores = {_scores(run.output) for own in runs.values() for run in own}
    print(f"The scores are {'equal' if len(scores) == 1 else 'NOT equal'}.")


def _scores(output: str) -> str:
    return json.dumps([result["metrics"] for result in json.loads(output)["results"]])


if __name__ == "__main__":
    main()
