"""A short job: a ResNet on CASIA-A with `gaitbench submit`, beside the same model in a bare loop.

    python -m benchmarks.short_job CASIA_A_FOLDER [--subjects 20] [--network resnet18.a1_in1k]

Both are timed from start to exit. The bare loop is given aligned frames, and scores nothing. The
run fails unless its embeddings have the same rank-1 as the submission.
"""

import argparse
import json
import os
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.running import Run, gaitbench, python
from benchmarks.submissions import timm_frames
from gaitbench.harness.data.store.dataset import open_dataset

PROTOCOL = "casia-a/per-view"
BARE_LOOP = """
import runpy, sys, time
import numpy as np, torch
from gaitbench import Walk

file, network, frames, output = sys.argv[1:]
model = runpy.run_path(file)["TimmFrames"](network)
model.network.eval()
walks, start = list(np.load(frames).values()), time.perf_counter()
with torch.no_grad():
    np.save(output, [model.embed(Walk(walk)).numpy() for walk in walks])
print(time.perf_counter() - start)
"""


def rank1(run: Run) -> dict[str, list[list[float]]]:
    """Return the rank-1 of every cell, from a command's JSON."""
    (result,) = json.loads(run.output)["results"]
    return {name: m["values"] for name, m in result["matrices"].items() if name.startswith("rank1")}


def compare(options: argparse.Namespace, folder: Path) -> None:
    for subject in sorted(options.casia_a.glob("*/"))[: options.subjects]:
        shutil.copytree(subject, folder / "frames" / subject.name)
    gaitbench("data", "add", folder / "frames", "--layout", "casia-a")
    # After these two, the database and the downloaded weights are there for both sides.
    gaitbench("submit", "gei", "-p", PROTOCOL, "--workers", 0)
    width = timm_frames.TimmFrames(options.network).size[1]
    dataset = open_dataset("casia-a")
    walks = dataset.packed(range(len(dataset.walks)))
    np.savez(folder / "frames.npz", *(walk.unpack(width) for walk in walks))

    file, bare, ours = timm_frames.__file__, [], []
    arguments = [file, options.network, folder / "frames.npz", folder / "bare.npy"]
    submit = ["submit", file, "-p", PROTOCOL, "--set", f"network={options.network}", "--fresh"]
    if options.workers is not None:
        submit += ["--workers", options.workers]
    for _ in range(options.rounds):
        bare.append(python("-c", BARE_LOOP, *arguments))
        ours.append(gaitbench(*submit, "--json"))

    names = ("subject", "condition", "run", "view")
    labels = {name: dataset.walks[name].to_numpy(str) for name in names}
    np.savez(folder / "bare.npz", embeddings=np.load(folder / "bare.npy"), **labels)
    expected = rank1(gaitbench("score", folder / "bare.npz", "-p", PROTOCOL, "--json"))
    if not expected or any(rank1(run) != expected for run in ours):
        sys.exit(f"Rank-1 differs. The bare loop has {expected}, and submit {rank1(ours[-1])}.")
    peer, own = (statistics.median(run.seconds for run in runs) for runs in (bare, ours))
    loop = statistics.median(float(run.output) for run in bare)
    print(f"{options.network} on {len(walks)} walks, {dataset.info.frames:,} frames")
    print(f"Rank-1 is the same in every cell, and {np.mean([*expected.values()]):.1%} on average.")
    print(f"A bare loop: {peer:.1f} s, of which the loop itself takes {loop:.1f} s")
    print(f"gaitbench submit: {own:.1f} s, {peer / own:.2f}x as fast")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("casia_a", type=Path, help="with a folder of frames for each subject")
    parser.add_argument("--subjects", type=int, default=20)
    parser.add_argument("--network", default="resnet18.a1_in1k", help="a name in timm")
    parser.add_argument("--workers", type=int, help="as for submit")
    parser.add_argument("--rounds", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="gaitbench-") as scratch:
        os.environ["GAITBENCH_HOME"] = str(Path(scratch, "home"))
        compare(options, Path(scratch))


if __name__ == "__main__":
    main()
