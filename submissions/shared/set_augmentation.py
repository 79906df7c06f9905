"""Augmentation for GaitSet and GaitBase. All the frames of a walk get the same random change."""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from gaitbench import TrainingWalk, Walk
from gaitbench.submissions.shared.sampling import sample_evenly
from gaitbench.submissions.shared.set_settings import SetSettings

Frames = NDArray[np.float32]  # [frames, height, width], in 0..1

DEGREES = 10
TAPER = 0.2  # The most that perspective moves a corner inwards, as a share of the width.
ERASED = (0.05, 0.2)
"""The smallest and largest share of the image that random erasing covers."""
MAX_ASPECT = 3.3  # The largest ratio of an erased rectangle's sides.
CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


def augmented_frames(walk: TrainingWalk, settings: SetSettings, rng: Generator) -> Frames:
    """Sample frames from a training walk, and augment them as the settings say."""
    chosen = Walk(
        walk.pixels[sample_evenly(np.flatnonzero(walk.train_frames), settings.frames, rng)]
    )
    frames = chosen.gei[None] if settings.energy else chosen.silhouettes
    if settings.girth:
        frames = thickened(frames, rng.uniform(-settings.girth, settings.girth))
    frames = _warped(frames, settings, rng)
    if rng.random() < settings.erase:
        _erase(frames, rng)
    return frames[:, :, ::-1] if rng.random() < settings.flip else frames


def thickened(frames: Frames, pixels: float) -> Frames:
    """Grow or shrink the outline by part of a pixel, as another segmentation threshold would."""
    move = cv2.dilate if pixels > 0 else cv2.erode
    moved = np.stack([move(frame, CROSS) for frame in frames])
    return frames + np.float32(abs(pixels)) * (moved - frames)


def _warped(frames: Frames, settings: SetSettings, rng: Generator) -> Frames:
    """Apply perspective, rotation and jitter in one warp, by moving the image's corners."""
    height, width = frames.shape[1:]
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * [width - 1.0, height - 1.0]
    centre, moved = corners.mean(axis=0), corners + rng.normal(0, settings.jitter, (4, 2))
    if rng.random() < settings.perspective:
        moved[:, 0] += rng.uniform(0, TAPER * width, 4) * [1, -1, -1, 1]
    if rng.random() < settings.rotate:
        angle = np.radians(rng.uniform(-DEGREES, DEGREES))
        cos, sin = np.cos(angle), np.sin(angle)
        moved = (moved - centre) @ [[cos, sin], [-sin, cos]] + centre
    if np.array_equal(moved, corners):
        return frames
    matrix = cv2.getPerspectiveTransform(moved.astype(np.float32), corners.astype(np.float32))
    return np.stack([cv2.warpPerspective(frame, matrix, (width, height)) for frame in frames])


def _erase(frames: Frames, rng: Generator) -> None:
    shape = np.array(frames.shape[1:])
    area, ratio = rng.uniform(*ERASED) * shape.prod(), MAX_ASPECT ** rng.uniform(-1, 1)
    sides = np.minimum(np.sqrt([area * ratio, area / ratio]).round().astype(int), shape)
    top, left = rng.integers(shape - sides + 1)
    frames[:, top : top + sides[0], left : left + sides[1]] = 0
