"""Adding each modality at two sizes, to show that memory doesn't grow with the frames."""

import pickle
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from gaitbench.protocols.datasets.walkers import Walkers, sensors

from .bench import Bench

_FRAMES = 30
_KEY = ("001", "nm", "01", "090")

Writer = Callable[[Path, np.random.Generator], Path]
"""Saves a walk that no other call gives, in an empty folder. Returns what a manifest lists."""


def each_input(bench: Bench) -> None:
    """`data add` of a manifest with one input, in walks of 30 frames."""
    for label, (column, write) in _writers().items():
        rng, rows, folder = np.random.default_rng(0), [], bench.folder / "walks"
        for walks in (600, 6000) if bench.long else (60, 600):
            for walk in range(len(rows), walks):
                (folder / str(walk)).mkdir(parents=True)
                rows.append(f"{write(folder / str(walk), rng)},{walk // 10}")
            (folder / "walks.csv").write_text("\n".join([f"{column},subject", *rows]))
            bench.command(
                f"{label}, {walks * _FRAMES:,} frames", "data", "add", folder / "walks.csv"
            )
            shutil.rmtree(bench.home)
        shutil.rmtree(folder)


def _writers() -> dict[str, tuple[str, Writer]]:
    spec = Walkers(frames=4 * _FRAMES)
    scene = spec.scene(_KEY)
    maps, depth = sensors.parse(*scene)[:_FRAMES], sensors.lidar_depth(*scene)[:_FRAMES]
    poses = spec.poses(_KEY)[:_FRAMES]

    def pickled(make: Callable[[np.random.Generator], Any]) -> Writer:
        return lambda folder, rng: _save(folder / "000.pkl", make(rng))

    def holed(pictures: Any) -> Callable[[np.random.Generator], Any]:
        return lambda rng: pictures * (rng.random(pictures.shape[-2:]) > 0.03)

    def images(folder: Path, rng: np.random.Generator) -> Path:
        for number, labels in enumerate(holed(maps)(rng)):
            cv2.imwrite(folder / f"{number}.png", labels.repeat(2, 0).repeat(2, 1))
        return folder

    def colour(folder: Path, rng: np.random.Generator) -> Path:
        _save(folder / "000-ratios.pkl", np.full(_FRAMES, 0.4))
        return _save(folder / "000-rgbs.pkl", rng.integers(0, 256, depth.shape, np.uint8))

    def clouds(rng: np.random.Generator) -> Any:
        return [rng.random((length, 3)) for length in rng.integers(300, 1300, _FRAMES)]

    skeletons = pickled(lambda rng: poses + rng.random(poses.shape) * [1, 1, 0])
    return {
        "Parsing, from pickles": ("input.parsing", pickled(holed(maps))),
        "Parsing, from PNG files of 128x88": ("input.parsing", images),
        "Points, 800 a frame": ("input.points", pickled(clouds)),
        "Depth": ("input.depth", pickled(holed(depth))),
        "SMPL": ("input.smpl", pickled(lambda rng: rng.random((_FRAMES, 85)))),
        "Colour pickles of 64x64": ("rgb", colour),
        "Poses": ("pose", skeletons),
        "3D joints": ("input.joints3d", pickled(lambda rng: rng.random((_FRAMES, 20, 3)))),
        "Skeleton maps": ("input.skeleton_maps", pickled(holed(depth[:, :2]))),
    }


def _save(path: Path, value: Any) -> Path:
    path.write_bytes(pickle.dumps(value))
    return path
