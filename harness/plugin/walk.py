"""What a model is given: a walk, and nothing that says whose it is."""

import random
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arrays import Bools, Ints, Pixels
from ..data.packed_walk import PackedInput


class Walk:
    """One person's pass in front of one camera. `len` counts its frames.

    It has the inputs that the model lists in `inputs`, and they are in step: frame `k` of each
    shows the same moment. Each is unpacked when it is first read.
    """

    pixels: Pixels
    """The silhouettes as uint8 `[frames, height, width]`: a quarter of the bytes to move."""
    masks: Bools
    """With `"masks"`: the silhouettes before alignment, `[frames, height, width]`."""
    rgb: Pixels
    """With `"rgb"`: uint8 `[frames, 128, 88, (red, green, blue)]`, framed as silhouettes are."""
    boxes: Ints
    """With either: where the person is in the picture, `[frames, (left, top, right, bottom)]`."""
    pose: NDArray[np.float32]
    """With `"pose"`: `[frames, joints, (x, y, confidence)]`. A joint not found is all 0."""
    joints: tuple[str, ...]
    """With `"pose"`: the name of each joint, such as `"left_knee"`."""
    joint_layout: str
    """With `"pose"`: what that list is called, such as `"coco-17"`."""
    frame_numbers: Ints
    """With any of those: each frame's time, from 0. A frame that was left out leaves a gap."""

    def __init__(
        self, pixels: Pixels, entropy: int | Sequence[int] = 0, inputs: Iterable[PackedInput] = ()
    ) -> None:
        if pixels.shape[1]:
            self.pixels = pixels
        self.wanted: Bools = np.ones(len(pixels), bool)
        """The frames that will be scored: all, unless the protocol scores some single frames."""
        self._entropy = entropy
        self._packed = {name: packed for packed in inputs for name in packed.gives}
        self._frames = np.arange(len(pixels))  # its place in what is packed

    def __getattr__(self, name: str) -> Any:
        if name in vars(self).get("_packed", ()):
            return vars(self).setdefault(name, self._packed[name].unpack(name, self._frames))
        if name in ("pixels", "silhouettes", "gei"):
            raise AttributeError(
                'This walk has no silhouettes. List "silhouettes" in the model\'s `inputs`.'
            )
        hint = " List what it needs in the model's `inputs`." * (name in Walk.__annotations__)
        raise AttributeError(f"This walk has no {name}.{hint}")

    def part(self, frames: slice | Ints | Bools, entropy: int | Sequence[int] = 0) -> "Walk":
        """Return some of its frames as a walk, with every input in step. Only they are unpacked."""
        part = Walk(np.zeros((0, 0, 0), np.uint8), entropy)
        part._packed = self._packed
        for name in ("_frames", "wanted", *Walk.__annotations__):
            if isinstance(held := vars(self).get(name), np.ndarray):
                setattr(part, name, held[frames].copy())
        return part

    def __len__(self) -> int:
        return len(self._frames)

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
        self, pixels: Pixels, target: int, train_frames: Bools, inputs: Iterable[PackedInput] = ()
    ) -> None:
        # `random` follows the run's seed, and torch reseeds it in each loader process and epoch.
        super().__init__(pixels, random.getrandbits(64), inputs)
        self.target = target
        """An index into `train.classes`."""
        self.train_frames = train_frames
        """The frames to train on: all, unless the protocol splits a walk's frames."""
