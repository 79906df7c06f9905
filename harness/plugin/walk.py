"""What a model is given: a walk, and nothing that says whose it is."""

import random
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..arrays import Bools, Pixels


class Walk:
    """One person's pass in front of one camera, as aligned silhouettes. `len` counts its frames."""

    def __init__(self, pixels: Pixels, entropy: int | Sequence[int] = 0) -> None:
        self.pixels = pixels
        """uint8 `[frames, height, width]`: a quarter of the bytes to move to a GPU."""
        self._entropy = entropy

    def __len__(self) -> int:
        return len(self.pixels)

    @cached_property
    def silhouettes(self) -> NDArray[np.float32]:
        """float32 `[frames, height, width]`, in 0..1."""
        return np.divide(self.pixels, 255, dtype=np.float32)

    @cached_property
    def gei(self) -> NDArray[np.float32]:
        """The gait energy image: the mean silhouette, `[height, width]`."""
        return np.divide(self.pixels.sum(0, dtype=np.uint32), 255 * len(self), dtype=np.float32)

    @cached_property
    def rng(self) -> np.random.Generator:
        """Seeded from the walk's content, so that sampling frames gives the same result twice."""
        return np.random.default_rng(self._entropy)


class TrainingWalk(Walk):
    """A walk with its class. Its `rng` differs each time, so each epoch samples other frames."""

    def __init__(self, pixels: Pixels, target: int, train_frames: Bools) -> None:
        # `random` follows the run's seed, and torch reseeds it in each loader process and epoch.
        super().__init__(pixels, random.getrandbits(64))
        self.target = target
        """An index into `train.classes`."""
        self.train_frames = train_frames
        """The frames to train on: all, unless the protocol splits a walk's frames."""
