"""Content fingerprints: eight bytes for one input of one walk, equal or close for true copies.

A hash would change with another processor's rounding, and a plain measurement, such as the mean
silhouette, would identify the person. So each byte is a random projection of the walk, modulo a
short period (universal quantization: Boufounos and Rane, 2013). Rounding moves a byte by a step or
two. A real change, or another walk of the same person, wraps around and gives unrelated bytes.

Boards store these bytes, so a change to any number here separates new results from their boards.
"""

import hashlib
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import cv2
import numpy as np
import xxhash
from numpy.typing import NDArray

from ..arrays import Bools, Floats, Pixels
from ..hashing import fingerprint

SIZE = 8
"""Bytes in a fingerprint. Unrelated walks match with a chance of about four in a million."""

_STEPS = 16  # A byte's steps in one tolerance, so its period is 16 tolerances.
_WEIGHT_FRAMES = 128  # The projections' weights repeat after so many frames.
_WINDOW = 20  # Half the width of the part of a 64x44 frame that is measured.
_POSE_TOLERANCE = 0.005  # Of the body's spread: about a quarter of a pixel.
_COLOUR_TOLERANCE = 1.5  # Grey levels, in the means of 8x8 blocks.
_ARRAY_TOLERANCE = 1e-4  # Of each channel's size: about a thousand roundings of a float32.
_ARRAY_FEATURES = 256
_CHUNK_VALUES = 2**20


def silhouette_fingerprint(frames: Pixels) -> bytes:
    """Return the fingerprint of aligned frames, cut to 64x44 or to a multiple of that.

    It measures each row's area, and its lean to the left or right, which a mirror reverses. Both
    are taken about the body's own centre: rounding can move a whole frame by one column.
    """
    pixels, scale = frames.astype(np.float32), frames.shape[1] / 64
    columns, x = pixels.sum(axis=1), np.arange(frames.shape[2], dtype=np.float32) / scale
    window = np.ones_like(columns)
    for _ in range(3):
        weights = columns * window
        centre = (weights * x).sum(axis=1, keepdims=True) / (weights.sum(axis=1, keepdims=True) + 1)
        window = np.cos(np.clip((x - centre) / _WINDOW, -1, 1) * np.float32(np.pi / 2)) ** 2
    rows = pixels @ np.stack([window, window * (x - centre) / 4], axis=2) / 255 / scale**0.5
    # The centre counts so little that one moved frame passes, and another alignment does not.
    place = centre * min(0.3 * len(frames) ** 0.5, 2)
    return _project(np.hstack([rows.reshape(len(frames), -1), place]))


def pose_fingerprint(poses: Floats) -> bytes:
    """Return the fingerprint of `[frames, joints, (x, y, confidence)]`, in any unit of length."""
    values = poses.astype(np.float64)
    spread = float(values[..., :2].std(axis=1).mean()) or 1.0
    values[..., :2] /= spread
    features = values.reshape(len(values), -1) / values[0].size ** 0.5
    unit = np.full((len(values), 1), np.log(spread))
    return _project(np.hstack([features, unit]) / _POSE_TOLERANCE)


def colour_fingerprint(jpegs: Sequence[Pixels]) -> bytes:
    """Return the fingerprint of a walk's colour crops, which are JPEG files."""
    small = np.array([cv2.imdecode(jpeg, cv2.IMREAD_REDUCED_COLOR_8) for jpeg in jpegs])
    return _project(small.reshape(len(small), -1) / small[0].size ** 0.5 / _COLOUR_TOLERANCE)


def array_fingerprint(array: NDArray[Any]) -> bytes:
    """Return the fingerprint of any array of `[frames, ...]`. Whole numbers must match exactly."""
    if array.dtype.kind != "f":
        digest = xxhash.xxh3_128()
        for chunk in frame_chunks(array):
            digest.update(chunk.astype("<i8").tobytes())
        return exact_fingerprint(array.shape, digest.hexdigest())
    frames = array.reshape(len(array), -1, array.shape[-1] if array.ndim > 1 else 1)

    def finite_chunks() -> Iterator[NDArray[np.float64]]:
        for chunk in frame_chunks(frames):
            yield np.where(np.isfinite(chunk), chunk, 0).astype(np.float64)

    # Each channel of the last axis has its own scale, so that a large one can't hide the others.
    scales = np.sum([np.abs(chunk).mean(axis=1).sum(axis=0) for chunk in finite_chunks()], axis=0)
    scales = (scales + (1e-3 * scales.mean() or 1.0)) / len(frames)
    size = frames[0].size
    signs, sums = _signs(size), []
    starts = np.arange(0, size, -(-size // _ARRAY_FEATURES))
    for chunk in finite_chunks():
        # Sums with random signs keep distances, and bound the memory that large frames take.
        values = (chunk / scales).reshape(len(chunk), size) * signs
        sums.append(np.add.reduceat(values, starts, axis=1) / size**0.5)
    unit = np.log(scales) @ signs[: len(scales)] / len(scales) ** 0.5
    features = np.hstack([np.vstack(sums), np.full((len(frames), 1), unit)])
    gaps = xxhash.xxh3_128_hexdigest(np.packbits(np.isfinite(array)).data)
    parts = as_rows([_project(features / _ARRAY_TOLERANCE), exact_fingerprint(array.shape, gaps)])
    return parts.sum(axis=0, dtype=np.uint8).tobytes()


def exact_fingerprint(*values: Any) -> bytes:
    """Return the fingerprint of JSON-like values that no processor rounds."""
    return bytes.fromhex(fingerprint(*values))[:SIZE]


def frame_chunks(array: NDArray[Any]) -> Iterator[NDArray[Any]]:
    """Yield an array some frames at a time, so that a copy in a wider type stays small."""
    step = max(_CHUNK_VALUES // array[0].size, 1)
    return (array[start : start + step] for start in range(0, len(array), step))


def as_rows(fingerprints: Sequence[bytes]) -> Pixels:
    """Return fingerprints as an array of `[walks, bytes]`."""
    return np.frombuffer(b"".join(fingerprints), np.uint8).reshape(-1, SIZE)


def matching_walks(ours: bytes, theirs: bytes) -> Bools:
    """Compare two equally long runs of fingerprints, and return which of the pairs match."""
    steps = (np.frombuffer(ours, np.uint8) - np.frombuffer(theirs, np.uint8)).view(np.int8)
    return np.asarray(np.square(steps.reshape(-1, SIZE), dtype=float).mean(axis=1) <= _STEPS**2)


def _project(features: NDArray[Any]) -> bytes:
    """Reduce `[frames, features]` to bytes. The tolerance is a distance of 1 in each frame."""
    weights, total = _weights(features.shape[1]), np.zeros(SIZE)
    for start in range(0, len(features), _WEIGHT_FRAMES):
        part = features[start : start + _WEIGHT_FRAMES].astype(np.float64).ravel()
        total += np.einsum("kf,f->k", weights[:, : len(part)], part)
    return (np.rint(total / len(features) ** 0.5 * _STEPS) % 256).astype(np.uint8).tobytes()


def _signs(count: int) -> NDArray[np.int8]:
    stream = hashlib.shake_128(b"gaitbench signs").digest(count)
    return np.frombuffer(stream, np.int8) % 2 * 2 - 1


@lru_cache(maxsize=8)
def _weights(features: int) -> NDArray[np.float64]:
    # From a hash, since NumPy doesn't promise the same random numbers in every version.
    stream = hashlib.shake_128(b"gaitbench").digest(SIZE * _WEIGHT_FRAMES * features)
    uniform = np.frombuffer(stream, np.uint8).reshape(SIZE, -1) / 255 - 0.5
    return uniform * np.sqrt(12)  # Their variance is 1.
