"""Time the commands from start to exit, in a new home.

python -m benchmarks.commands            the everyday ones, on walkers
python -m benchmarks.commands ou-mvlp    `score`, on made-up embeddings of OU-MVLP's size
python -m benchmarks.commands video      tracking, as a video grows tenfold
"""

import os
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np

from gaitbench.protocols.datasets.walkers import OU_MVLP, ou_mvlp_keys

from .running import gaitbench
from .scoring import walks

OU_MVLP_TEST_WALKS = 133_780


def timed(label: str, *arguments: object) -> None:
    run = gaitbench(*arguments)
    print(f"| {label} | {run.seconds:.1f} s | {run.megabytes:,.0f} MB |", flush=True)


def everyday(folder: Path) -> None:
    model = folder / "mine.py"
    gaitbench("new", model)
    timed("`--help`", "--help")
    timed("The first `submit gei`, which generates the walkers", "submit", "gei")
    timed("`submit` of a new model on 2,200 walks", "submit", model)
    timed("The same again, from the cache", "submit", model)
    timed("A new model with `--workers 0`", "submit", model, "--set", "strips=8", "--workers", 0)
    timed("`check`", "check", model)
    timed("`results`", "results")
    timed("`compare`", "compare", "gei", "Mine")
    timed("`export` of three entries", "export", folder / "export")
    for name in ("robustness", "known-covariates", "view", "single-to-multi"):
        timed(f"`submit gei -p walkers/{name}`", "submit", "gei", "-p", f"walkers/{name}")
    timed(
        "`submit tracked-gei`, end to end", "submit", "tracked-gei", "-p", "walkers/single-to-multi"
    )


def ou_mvlp(folder: Path) -> None:
    _write_ou_mvlp(folder / "embeddings.npz")
    size = (folder / "embeddings.npz").stat().st_size / 2**20
    label = f"`score` of {OU_MVLP_TEST_WALKS:,} embeddings ({size:,.0f} MB) on `ou-mvlp/per-view`"
    timed(label, "score", folder / "embeddings.npz", "-p", "ou-mvlp/per-view")


def _write_ou_mvlp(path: Path) -> None:
    keys = np.array(ou_mvlp_keys(OU_MVLP, gaps=False))
    numbers = keys[:, 0].astype(int)
    keys = keys[(numbers % 2 == 0) | (numbers == 10307)]
    keys = keys[np.sort(np.random.default_rng(0).permutation(len(keys))[:OU_MVLP_TEST_WALKS])]
    subject, _, run, view = (np.unique(column, return_inverse=True)[1] for column in keys.T)
    made = walks(subject.max() + 1, 14, 2, (16, 256), "learned", 90).embeddings
    embeddings = made.reshape(14, 2, -1, 16, 256)[view, run, subject]
    labels = dict(zip(("subject", "condition", "run", "view"), keys.T, strict=True))
    np.savez(path, embeddings=embeddings, **labels)


def video(folder: Path) -> None:
    for frames in (300, 3000):
        sequence = folder / f"video-{frames}"
        _write_sequence(sequence, frames)
        gaitbench("data", "add", sequence, "--name", sequence.name)
        protocol = f"{sequence.name}/tracking"
        label = f"`submit colour-tracker` on {frames:,} frames of 640x480"
        timed(label, "submit", "colour-tracker", "-p", protocol, "--workers", 0)


def _write_sequence(folder: Path, frames: int) -> None:
    """Write three boxes that cross a picture, in MOTChallenge's layout."""
    (folder / "gt").mkdir(parents=True)
    writer = cv2.VideoWriter(
        str(folder / "video.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 25, (640, 480)
    )
    lines = []
    for frame in range(frames):
        image = np.full((480, 640, 3), 128, np.uint8)
        for person, colour in enumerate(np.eye(3) * 255):
            x, y = abs(frame * (person + 3) % 1160 - 580), 20 + 150 * person
            image[y : y + 120, x : x + 50] = colour
            lines.append(f"{frame + 1},{person + 1},{x + 1},{y + 1},50,120,1,1,1")
        writer.write(image)
    writer.release()
    (folder / "gt" / "gt.txt").write_text("\n".join(lines))


if __name__ == "__main__":
    chosen = {"everyday": everyday, "ou-mvlp": ou_mvlp, "video": video}[[*sys.argv, "everyday"][1]]
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["GAITBENCH_HOME"] = str(Path(scratch, "home"))
        os.environ.pop("MLFLOW_TRACKING_URI", None)
        chosen(Path(scratch))
