"""Multi-scale Retinex: evens out the lighting by dividing an image by blurred copies of itself.

The blurs are computed in the cosine (DCT) basis. With reflected borders, a blur only scales each
cosine, and a wide blur leaves very few of them. So even the widest blur costs only a few small
matrix products.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

SCALES = (15.0, 80.0, 250.0)
NEGLIGIBLE = 1e-7


def retinex(image: np.ndarray, scales: Sequence[float] = SCALES, offset: float = 1.0) -> np.ndarray:
    """Return the mean of `log I - log(F * I)`, for `[channels, height, width]` in 0..255.

    `F` is proportional to `exp(-(x² + y²) / scale²)`.
    """
    light = np.add(image, offset, dtype=np.float32, order="C")
    darkest = light.min(axis=(1, 2), keepdims=True)
    (down, down_gains), (across, across_gains) = (_cosines(n, *scales) for n in image.shape[1:])
    # Subtract the minimum first, so that a constant image gives exactly zero.
    spectrum = down @ (light - darkest) @ across.T
    result = np.zeros_like(light)
    for vertical, horizontal in zip(down_gains, across_gains, strict=True):
        rows, columns = len(vertical), len(horizontal)
        kept = spectrum[:, :rows, :columns] * np.outer(vertical, horizontal)
        blurred = np.maximum(down[:rows].T @ kept @ across[:columns], 0) + darkest
        result += np.log(light / blurred)
    return result / len(scales)


def min_max_scale(image: np.ndarray) -> np.ndarray:
    """Scale an image to the range 0..1. A constant image becomes zeros."""
    span = np.ptp(image)
    return (image - image.min()) / span if span else np.zeros_like(image)


@lru_cache(maxsize=64)
def _cosines(length: int, *scales: float) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return the orthonormal cosines that the blurs keep, and each blur's gain for each cosine."""
    gains = []
    for scale in scales:
        reach = np.arange(-int(5 * scale) - 1, int(5 * scale) + 2)
        # A reflected image has a period of twice its length, so wrap the kernel to that period.
        kernel = np.bincount(reach % (2 * length), np.exp(-((reach / scale) ** 2)), 2 * length)
        gain = np.fft.rfft(kernel / kernel.sum()).real[:length]
        gains.append(gain[: np.flatnonzero(abs(gain) > NEGLIGIBLE)[-1] + 1].astype(np.float32))
    angles = np.outer(np.arange(max(map(len, gains))), np.arange(length) + 0.5) * np.pi / length
    cosines = np.cos(angles)
    return (cosines / np.linalg.norm(cosines, axis=1, keepdims=True)).astype(np.float32), gains
