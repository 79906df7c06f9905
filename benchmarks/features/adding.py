"""Adding data in each of its forms, and data of awkward shapes."""

import shutil
from itertools import product
from pathlib import Path

import cv2
import numpy as np

from benchmarks.many_walks import write_tree
from gaitbench.protocols.datasets.walkers import Walkers, write_casia_b_tree

from .bench import Bench
from .everyday import INLINE


def formats(bench: Bench) -> None:
    """`data add` of the same 320x240 frames in three forms, and of videos of 640x480."""
    tree = bench.folder / "tree"
    write_casia_b_tree(tree, Walkers(subjects=2, views=(0, 54, 90), frames=82), gaps=False)
    frames = sum(1 for _ in tree.rglob("*.png"))
    sources = {
        f"A folder of {frames:,} PNG files": tree,
        "As a zip": shutil.make_archive(str(tree), "zip", tree),
        "As a tar.gz": shutil.make_archive(str(tree), "gztar", tree),
        "Four videos of 120 frames, from a fixed camera": _write_videos(bench.folder, 120),
    }
    for index, (label, source) in enumerate(sources.items()):
        segmenter = ["--segmenter", "background"] if "videos" in label else []
        bench.command(label, "data", "add", source, "--name", f"set-{index}", *segmenter)


def shapes(bench: Bench) -> None:
    """Many short walks and a few long ones: `data add`, then `submit gei --workers 0`."""
    bench.first_use()
    subjects = 8000 if bench.long else 400
    write_tree(bench.folder / "short", subjects)
    short = bench.folder / "short", "per-view", f"{28 * subjects:,} walks of two frames"
    long = _write_long_walks(bench.folder, 5000), "gallery-probe", "Eight walks of 5,000 frames"
    for name, (source, protocol, label) in {"short": short, "long": long}.items():
        bench.command(f"{label}: `data add`", "data", "add", source, "--name", name)
        bench.command(f"{label}: `data show`", "data", "show", name)
        bench.command(f"{label}: `submit`", "submit", "gei", "-p", f"{name}/{protocol}", *INLINE)


def _write_manifest(folder: Path, suffix: str, subjects: int) -> tuple[Path, list[Path]]:
    """Return a manifest with a gallery walk and a probe of each subject, and its walks' files."""
    rows = [
        (f"{subject}-{role}{suffix}", str(subject), role)
        for subject, role in product(range(subjects), ("gallery", "probe"))
    ]
    (folder / "walks.csv").write_text("\n".join(["path,subject,role", *map(",".join, rows)]))
    return folder / "walks.csv", [folder / row[0] for row in rows]


def _write_long_walks(folder: Path, frames: int) -> Path:
    spec, (manifest, files) = (
        Walkers(subjects=4, runs=(2, 0, 0)),
        _write_manifest(folder, ".npy", 4),
    )
    sideways = [key for key in spec.keys() if key[3] == "090"]  # noqa: SIM118 (no dict)
    for file, key in zip(files, sideways, strict=True):
        walk = spec.render(key)
        np.save(file, walk[np.arange(frames) % len(walk)])
    return manifest


def _write_videos(folder: Path, frames: int) -> Path:
    """Write a dark figure that crosses a textured scene."""
    manifest, files = _write_manifest(folder, ".mp4", 2)
    scene = cv2.resize(
        np.random.default_rng(0).integers(120, 220, (24, 32, 3), np.uint8), (640, 480)
    )
    for index, file in enumerate(files):
        writer = cv2.VideoWriter(str(file), cv2.VideoWriter.fourcc(*"mp4v"), 25, (640, 480))
        for frame in range(frames):
            centre, radii = (640 * frame // frames, 260), (25 + 4 * index + frame % 12, 140)
            writer.write(cv2.ellipse(scene.copy(), centre, radii, 0, 0, 360, (60, 20, 20), -1))
        writer.release()
    return manifest
