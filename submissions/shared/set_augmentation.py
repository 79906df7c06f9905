"""Augmentation of silhouettes. All the frames of a walk get the same random change.

Drawing the changes is quick, and applying them is slow. So every worker of a fit draws them for the
whole batch, and applies them only to its own walks. The batch is then the same for any number of
workers.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from gaitbench import TrainingWalk, Walk
from gaitbench.submissions.shared.distributed.sampling import Indices, sample_evenly
from gaitbench.submissions.shared.set_settings import SetSettings

Frames = NDArray[np.float32]  # [frames, height, width], in 0..1

DEGREES = 10
TAPER = 0.2  # The most that perspective moves a corner inwards, as a share of the width.
ERASED = (0.05, 0.2)
"""The smallest and largest share of the image that random erasing covers."""
MAX_ASPECT = 3.3  # The largest ratio of an erased rectangle's sides.
CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
SKIPPED = 4  # An ordered clip leaves out this many of the frames that it spans.


@dataclass(frozen=True)
class Augmentation:
    """The random choices for one training walk."""

    frames: Indices  # Among the walk's training frames.
    energy: bool
    girth: float
    warp: cv2.typing.MatLike | None
    erased: tuple[slice, slice] | None
    flip: bool

    @classmethod
    def draw(
        cls, length: int, size: tuple[int, int], settings: SetSettings, rng: Generator
    ) -> "Augmentation":
        """Choose frames and changes for a walk with `length` training frames of this size."""
        return cls(
            frames=_choose_frames(length, settings, rng),
            energy=settings.energy,
            girth=rng.uniform(-settings.girth, settings.girth) if settings.girth else 0,
            warp=_choose_warp(size, settings, rng),
            erased=_choose_rectangle(size, rng) if rng.random() < settings.erase else None,
            flip=rng.random() < settings.flip,
        )

    def apply(self, walk: TrainingWalk) -> Frames:
        chosen = Walk(walk.pixels[np.flatnonzero(walk.train_frames)[self.frames]])
        frames = chosen.gei[None] if self.energy else chosen.silhouettes
        if self.girth:
            frames = thickened(frames, self.girth)
        if self.warp is not None:
            frames = np.stack([cv2.warpPerspective(f, self.warp, f.shape[::-1]) for f in frames])
        if self.erased:
            frames[:, *self.erased] = 0
        return frames[:, :, ::-1] if self.flip else frames


def thickened(frames: Frames, pixels: float) -> Frames:
    """Grow or shrink the outline by part of a pixel, as another segmentation threshold would."""
    move = cv2.dilate if pixels > 0 else cv2.erode
    moved = np.stack([move(frame, CROSS) for frame in frames])
    return frames + np.float32(abs(pixels)) * (moved - frames)


def _choose_frames(length: int, settings: SetSettings, rng: Generator) -> Indices:
    """Return a set of frames, or a clip from a random start. A short walk is repeated."""
    if not settings.ordered:
        return sample_evenly(np.arange(length), settings.frames, rng)
    span = settings.frames + SKIPPED
    start = rng.integers(length - span + 1 if length >= span else length)
    return (start + np.sort(rng.permutation(span)[: settings.frames])) % length


def _choose_warp(
    size: tuple[int, int], settings: SetSettings, rng: Generator
) -> cv2.typing.MatLike | None:
    """Combine perspective, rotation and jitter in one warp, by moving the image's corners."""
    height, width = size
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * [width - 1.0, height - 1.0]
    centre, moved = corners.mean(axis=0), corners + rng.normal(0, settings.jitter, (4, 2))
    if rng.random() < settings.perspective:
        moved[:, 0] += rng.uniform(0, TAPER * width, 4) * [1, -1, -1, 1]
    if rng.random() < settings.rotate:
        angle = np.radians(rng.uniform(-DEGREES, DEGREES))
        cos, sin = np.cos(angle), np.sin(angle)
        moved = (moved - centre) @ [[cos, sin], [-sin, cos]] + centre
    if np.array_equal(moved, corners):
        return None
    return cv2.getPerspectiveTransform(moved.astype(np.float32), corners.astype(np.float32))


def _choose_rectangle(size: tuple[int, int], rng: Generator) -> tuple[slice, slice]:
    shape = np.array(size)
    area, ratio = rng.uniform(*ERASED) * shape.prod(), MAX_ASPECT ** rng.uniform(-1, 1)
    sides = np.minimum(np.sqrt([area * ratio, area / ratio]).round().astype(int), shape)
    top, left = rng.integers(shape - sides + 1)
    return slice(top, top + sides[0]), slice(left, left + sides[1])
