"""Turns walks into images for a network: one for each walk, or one for each frame."""

from collections.abc import Callable, Iterable

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from gaitbench import TrainingSet, Walk

CACHE_BYTES = 2**30
CHUNK = 32

ToImages = Callable[[Walk], np.ndarray]
"""Turns a walk into `[1, ...]` or `[frames, ...]`, as uint8 or as float32 in 0..1."""


class TrainingImages:
    """The images of a training set, made only from its training frames. Index it with an array.

    The first gigabyte of images is cached. The others are made again each time they are used.
    """

    def __init__(
        self, train: TrainingSet, to_images: ToImages, each_frame: bool, most: int | None = None
    ) -> None:
        self._train, self._to_images, self._each_frame = train, to_images, each_frame
        counts = [walk.train_frames.sum() for walk in train] if each_frame else [1] * len(train)
        rng = np.random.default_rng(torch.initial_seed())
        kept = np.sort(rng.permutation(sum(counts))[:most])
        self._walks = np.repeat(np.arange(len(train)), counts)[kept]
        self._places = kept - (np.cumsum(counts) - counts)[self._walks]
        self.targets = train.targets[self._walks]
        self._cache: list[np.ndarray] = []
        for members in np.split(np.arange(len(kept)), np.flatnonzero(np.diff(self._walks)) + 1):
            self._cache.extend(self._make(members))
            if len(self._cache) * self._cache[0].nbytes >= CACHE_BYTES:
                break

    def __len__(self) -> int:
        return len(self._walks)

    def __getitem__(self, chosen: np.ndarray) -> Tensor:
        cached = self._cache
        images = [cached[k] if k < len(cached) else self._make(np.array([k]))[0] for k in chosen]
        return as_tensor(np.stack(images))

    def _make(self, members: np.ndarray) -> np.ndarray:
        """Return some images of one walk."""
        walk = self._train[self._walks[members[0]]]
        frames = np.flatnonzero(walk.train_frames)
        if self._each_frame:
            frames = frames[self._places[members]]
        return self._to_images(walk.part(frames))


def as_tensor(images: np.ndarray) -> Tensor:
    tensor = torch.from_numpy(images)
    return tensor / 255 if tensor.dtype == torch.uint8 else tensor


def resize_square(images: np.ndarray, side: int) -> np.ndarray:
    """Resize each of `[images, height, width]` to a square."""
    method = cv2.INTER_AREA if side < min(images.shape[1:3]) else cv2.INTER_LINEAR
    return np.stack([cv2.resize(image, (side, side), interpolation=method) for image in images])


def chunks(indices: np.ndarray) -> list[np.ndarray]:
    """Split indices into batches of `CHUNK`."""
    return np.split(indices, range(CHUNK, len(indices), CHUNK))


def predict(function: Callable[[Tensor], Tensor], batches: Iterable[Tensor], device: str) -> Tensor:
    """Apply a network to each batch without gradients, and join the results on the CPU."""
    with torch.no_grad():
        return torch.cat([function(batch.to(device)).float().cpu() for batch in batches])


def mean_embedding(features: Tensor) -> Tensor:
    """Average `[images, channels]` into one unit vector. Each image has the same weight."""
    return normalize(normalize(features).mean(dim=0), dim=0)


def sample_frames(walk: Walk, most: int | None) -> Walk:
    """Return at most `most` frames, spread evenly from the smallest silhouette to the largest.

    The choice does not depend on the order of the frames.
    """
    if most is None or len(walk) <= most:
        return walk
    areas = walk.pixels.sum(axis=(1, 2), dtype=np.uint32)
    order = sorted(range(len(walk)), key=lambda frame: (areas[frame], walk.pixels[frame].tobytes()))
    return walk.part(np.array(order)[(2 * np.arange(most) + 1) * len(walk) // (2 * most)])
