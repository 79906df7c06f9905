"""What a model is given: a walk, and nothing that says whose it is."""

import random
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arrays import Bools, Ints, Pixels

Unpackers = Iterable[Callable[[], dict[str, Any]]]


class Walk:
    """One person's pass in front of one camera, as aligned silhouettes. `len` counts its frames."""

    masks: Bools
    """With `"masks"` in `inputs`: the silhouettes before alignment, `[frames, height, width]`."""
    boxes: Ints
    """With `"masks"`: where the person is in each, as `[frames, (left, top, right, bottom)]`."""

    def __init__(
        self, pixels: Pixels, entropy: int | Sequence[int] = 0, more: Unpackers = ()
    ) -> None:
        self.pixels = pixels
        """uint8 `[frames, height, width]`: a quarter of the bytes to move to a GPU."""
        self.wanted: Bools = np.ones(len(pixels), bool)
        """The frames that will be scored: all, unless the protocol scores some single frames."""
        self._entropy, self._more = entropy, list(more)

    def __getattr__(self, name: str) -> Any:
        # The other inputs are unpacked when they are first read.
        while name in Walk.__annotations__ and self._more and name not in vars(self):
            vars(self).update(self._more.pop()())
        if name in vars(self):
            return vars(self)[name]
        hint = " List what it needs in the model's `inputs`." * (name in Walk.__annotations__)
        raise AttributeError(f"This walk has no {name}.{hint}")

    def part(self, frames: slice | Ints | Bools, entropy: int | Sequence[int] = 0) -> "Walk":
        """Return some of its frames as a walk, with every input in step."""

        def taken() -> dict[str, Any]:
            held = {name: getattr(self, name, None) for name in Walk.__annotations__}
            return {
                name: value[frames].copy() if isinstance(value, np.ndarray) else value
                for name, value in held.items()
                if value is not None
            }

        part = Walk(self.pixels[frames].copy(), entropy, [taken])
        part.wanted = self.wanted[frames].copy()
        return part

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

    def __init__(
        self, pixels: Pixels, target: int, train_frames: Bools, more: Unpackers = ()
    ) -> None:
        # `random` follows the run's seed, and torch reseeds it in each loader process and epoch.
        super().__init__(pixels, random.getrandbits(64), more)
        self.target = target
        """An index into `train.classes`."""
        self.train_frames = train_frames
        """The frames to train on: all, unless the protocol splits a walk's frames."""
