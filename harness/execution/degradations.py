"""Seeded degradations of aligned walks, for robustness protocols.

Each level is a percentage, so it means the same at any frame size.
"""

from dataclasses import dataclass

import numpy as np

from ..arrays import Pixels


@dataclass(frozen=True)
class Degrade:
    """A transform that applies one kind of damage, such as `"occluded"`, at a level."""

    damage: str
    level: int

    def __call__(self, pixels: Pixels, rng: np.random.Generator) -> Pixels:
        return _DAMAGES[self.damage](pixels, self.level / 100, rng)

    def __str__(self) -> str:
        return f"{self.damage} {self.level}%"


def _frames_lost(pixels: Pixels, share: float, rng: np.random.Generator) -> Pixels:
    """Keep one run of consecutive frames, with at least one frame."""
    kept = max(1, round(len(pixels) * (1 - share)))
    start = int(rng.random() * (len(pixels) - kept + 1))
    return pixels[start : start + kept]


def _occluded(pixels: Pixels, share: float, rng: np.random.Generator) -> Pixels:
    """Blank a band of rows, at one place for the whole walk."""
    height = pixels.shape[1]
    band = round(height * share)
    top = int(rng.random() * (height - band + 1))
    hidden = pixels.copy()
    hidden[:, top : top + band] = 0
    return hidden


def _eroded(pixels: Pixels, share: float, rng: np.random.Generator) -> Pixels:
    return _morphed(pixels, share, "erode")


def _dilated(pixels: Pixels, share: float, rng: np.random.Generator) -> Pixels:
    return _morphed(pixels, share, "dilate")


def _morphed(pixels: Pixels, share: float, operation: str) -> Pixels:
    """Move the outline by a disc whose radius is a share of the height."""
    import cv2

    radius = max(1, round(pixels.shape[1] * share))
    steps = np.arange(-radius, radius + 1)
    disc = (np.hypot(steps[:, None], steps) <= radius).astype(np.uint8)
    return np.stack([getattr(cv2, operation)(frame, disc) for frame in pixels])


def _shrunk(pixels: Pixels, share: float, rng: np.random.Generator) -> Pixels:
    """Scale the frames down and up again, to imitate a distant walker."""
    import cv2

    _, height, width = pixels.shape
    small = (max(1, round(width * (1 - share))), max(1, round(height * (1 - share))))
    frames = (cv2.resize(frame, small, interpolation=cv2.INTER_AREA) for frame in pixels)
    restored = [
        cv2.resize(frame, (width, height), interpolation=cv2.INTER_CUBIC) for frame in frames
    ]
    return np.stack(restored).astype(np.uint8)


_DAMAGES = {
    "frames-lost": _frames_lost,
    "occluded": _occluded,
    "eroded": _eroded,
    "dilated": _dilated,
    "shrunk": _shrunk,
}
