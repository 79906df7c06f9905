"""One-way hashes of frames, for finding copies of a walk in other data sets.

Each frame has two hashes. The exact one is of its pixels. The motion one is of the 20 frames that
start with it, and often survives resizing and mirroring. Neither matches another walk of the same
person, and neither can be turned back into a picture.
"""

import io
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import xxhash
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ..arrays import Bools, Ints
from .fingerprints import frame_chunks
from .packed_walk import PackedWalk

Hashes = NDArray[np.uint64]

VERSION = 1
"""Raise it with any change to the hashes, so that those in the store are made again."""
EXACT, MOTION = 0, 1
"""The columns of an array of hashes, which is `[frames, 2]`."""
MOTION_BITS = 45
"""Different walks' motion hashes match once in 2**45, as estimated on CASIA-A and CASIA-C."""
NO_HASH = 0
"""For a frame that shows nothing, such as an all-white one, or that has too few frames after it."""

_HEIGHT, _WIDTH = 64, 44
_BANDS, _STEPS, _STEP_FRAMES = 16, 6, 3
_RUN_VALUES, _LEAST_CHANGES = 64, 16
_FILTER_SIZE, _CHUNK = 1 << 24, 1 << 20


def silhouette_hashes(walk: PackedWalk) -> Hashes:
    """Return the hashes of aligned silhouettes, on the 64x44 cut that every copy contains."""
    frames = walk.unpack_usual()
    if walk.height != _HEIGHT:
        size, cubic = (_WIDTH, _HEIGHT), cv2.INTER_CUBIC
        frames = np.stack([cv2.resize(frame, size, interpolation=cubic) for frame in frames])
    sums = cv2.reduce(frames.reshape(-1, _WIDTH), 1, cv2.REDUCE_SUM, dtype=cv2.CV_32S)
    rows = np.asarray(sums, np.int64).reshape(len(frames), _HEIGHT)
    hashes = np.zeros((len(frames), 2), np.uint64)
    hashes[:, EXACT] = _digests(frames)
    hashes[(rows == rows[:, :1]).all(axis=1), EXACT] = NO_HASH
    motion = _motion_hashes(rows)
    hashes[: len(motion), MOTION] = motion
    return hashes


def exact_hashes(frames: Iterable[NDArray[Any]]) -> Hashes:
    """Return the hashes of poses or camera pictures, which have no motion hash."""
    exact = [NO_HASH if (frame == frame[0]).all() else _digests([frame])[0] for frame in frames]
    hashes = np.zeros((len(exact), 2), np.uint64)
    hashes[:, EXACT] = np.array(exact, np.uint64)
    return hashes


def array_hashes(array: NDArray[Any]) -> Hashes:
    """Return the hashes of any array of `[frames, ...]`, the same in any type that holds it.

    Different people's walks may share a frame that says little, such as a flag or an empty map. So
    small frames are hashed in runs of several, and a run whose values rarely change has no hash.
    """
    frames = array.reshape(len(array), -1)
    run = -(-_RUN_VALUES // frames.shape[1])
    hashes = np.zeros((len(frames), 2), np.uint64)
    if len(frames) < run:
        return hashes
    start = 0
    for chunk in frame_chunks(sliding_window_view(frames, run, axis=0)):
        with np.errstate(over="ignore"):  # Each run is `[values of a frame, frames]`.
            runs = np.nan_to_num(np.array(chunk, "<f4", order="C"), copy=False)
        ordered = runs if run > 1 else runs.reshape(len(runs), 1, -1)
        changes = np.count_nonzero(ordered[..., 1:] != ordered[..., :-1], axis=(1, 2))
        (kept,) = np.nonzero(changes >= _LEAST_CHANGES)
        hashes[start + kept, EXACT] = _digests(runs[place] for place in kept)
        start += len(runs)
    return hashes


def _motion_hashes(row_sums: Ints) -> Hashes:
    """Hash where and when the area of the upper and the lower body changes most sharply.

    The second difference in time removes the person's shape and leaves mostly the noise of one
    recording. The place of its peak changes little when the frames are resized.
    """
    change = np.diff(row_sums.reshape(len(row_sums), _BANDS, -1).sum(axis=2), 2, axis=0)
    if len(change) < _STEPS * _STEP_FRAMES:
        return np.zeros(0, np.uint64)
    steps = sliding_window_view(change, _STEP_FRAMES, axis=0)
    halves = steps.reshape(len(steps), 2, -1)
    peaks = np.concatenate([halves, -halves], axis=2).argmax(axis=2).astype(np.uint8)
    span = (_STEPS - 1) * _STEP_FRAMES + 1

    def windows(values: Any) -> NDArray[Any]:
        return sliding_window_view(values, span, axis=0)[:, :, ::_STEP_FRAMES]

    hashes = _digests(np.ascontiguousarray(windows(peaks)))
    hashes[~windows(halves.any(axis=2)).all(axis=(1, 2))] = NO_HASH  # A still picture has no peak.
    return hashes


def _digests(arrays: Iterable[Any]) -> Hashes:
    return np.fromiter(map(xxhash.xxh3_64_intdigest, arrays), np.uint64)


@dataclass(frozen=True, eq=False)
class FrameHashes:
    """The hashes of many walks or scenes, end to end.

    Attributes:
        subjects: Each walk's subject.
        lengths: Each walk's number of rows in `values`.
        values: `[frames, 2]`.
    """

    subjects: NDArray[np.str_]
    lengths: Ints
    values: Hashes

    @classmethod
    def collect(cls, walks: Iterable[tuple[str, Hashes]]) -> "FrameHashes":
        """Join pairs of a subject and the hashes of one of its walks."""
        subjects, lengths, buffer = [], [], io.BytesIO()
        for subject, hashes in walks:
            subjects.append(subject)
            lengths.append(len(hashes))
            buffer.write(hashes.tobytes())
        values = np.frombuffer(buffer.getbuffer(), np.uint64).reshape(-1, 2)
        return cls(np.array(subjects, np.str_), np.array(lengths, np.int64), values)

    @classmethod
    def load(cls, folder: Path) -> "FrameHashes":
        """Read what `save` wrote. The hashes stay on disk until they are used."""
        subjects, lengths = np.load(folder / "subjects.npy"), np.load(folder / "lengths.npy")
        return cls(subjects, lengths, np.load(folder / "values.npy", mmap_mode="r"))

    def save(self, folder: Path) -> None:
        for name, array in vars(self).items():
            np.save(folder / f"{name}.npy", array)

    def sample(self, chosen: Bools, most: int) -> "FrameHashes":
        """Return about `most` evenly spaced frames of the `chosen` walks, with some of each."""
        lengths = self.lengths[chosen]
        stride = max(-(-int(lengths.sum()) // most), 1)
        counts = np.maximum(lengths // stride, np.minimum(lengths, 2))
        walk = np.repeat(np.arange(len(counts)), counts)
        place = np.arange(len(walk)) - (counts.cumsum() - counts)[walk]
        starts = (self.lengths.cumsum() - self.lengths)[chosen]
        rows = starts[walk] + place * lengths[walk] // counts[walk]
        return FrameHashes(self.subjects[chosen], counts, np.asarray(self.values[rows]))

    def find(self, wanted: Hashes) -> tuple[Ints, Ints, Hashes]:
        """Return the walk, the column and the value of each hash that is in the sorted `wanted`."""
        # A table of the hashes' low bits rules out most frames far faster than a search does.
        mask, possible = np.uint64(_FILTER_SIZE - 1), np.zeros(_FILTER_SIZE, bool)
        possible[wanted & mask] = True
        flat, found = self.values.reshape(-1), [np.zeros(0, np.int64)]
        for start in range(0, len(flat), _CHUNK):
            chunk = flat[start : start + _CHUNK]
            places = np.flatnonzero(possible[(chunk & mask).view(np.int64)] & (chunk != NO_HASH))
            places = places[chunk[places].argsort()]  # Sorted values are searched faster.
            nearest = wanted.take(wanted.searchsorted(chunk[places]), mode="clip")
            found.append(start + places[nearest == chunk[places]])
        places = np.concatenate(found)
        walks = self.lengths.cumsum().searchsorted(places // 2, side="right")
        return walks, places % 2, np.asarray(flat[places])
