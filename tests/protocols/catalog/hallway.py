"""A generated copy of the example plug-in's data set."""

from itertools import product

import numpy as np

from gaitbench.protocols.datasets.walkers import MARKER, Walkers
from tests.harness.data.trees import npy, slow_align, walk_files

_TAKES = {"normal-1": ("nm", "01"), "normal-2": ("nm", "02"), "bag-1": ("bg", "01")}
_VIEWS = {"front": "036", "side": "090"}


def hallway_files(subjects=12):
    """Return its files by path: six walks a subject, each with silhouettes and `widths`."""
    walkers, files = Walkers(frames=6), {MARKER: b""}
    for subject, take, view in product(range(1, subjects + 1), _TAKES, _VIEWS):
        frames = walkers.render((f"{subject:03d}", *_TAKES[take], _VIEWS[view]))
        folder = f"person-{subject:02d}/{take}"
        files |= walk_files(f"{folder}/camera-{view}", frames)
        widths = np.stack([slow_align(frame)[:, 10:54].mean(axis=1) / 255 for frame in frames])
        files[f"{folder}/widths-{view}.npy"] = npy(widths.astype(np.float32))
    return files
