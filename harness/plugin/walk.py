"""The walks that a model is given."""

import random
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arrays import Bools, Ints, Pixels
from ..data.hidden import HIDDEN
from ..data.packed_walk import PackedInput, cut


class Walk:
    """One person's pass in front of one camera, which papers call a sequence.

    It has the inputs that the model lists in `inputs`, and no label. Frame `k` of each input shows
    the same moment, and `len(walk)` is the number of frames. An input that a manifest or a plug-in
    adds is an attribute too: a model that lists `"flow"` reads `walk.flow`. Each input is
    unpacked when it is first read.

    Attributes:
        silhouettes: The aligned silhouettes as float32 `[frames, height, width]`, from 0 to 1.
        gei: The gait energy image, which is the mean silhouette.
        hidden: With `"hidden"`: which pixels of the silhouettes' frames show someone else.
        rng: A NumPy generator that gives the same numbers each time for this walk.

    Example:
        ```python
        class MeanSilhouette(Recognizer):
            def embed(self, walk):
                return walk.silhouettes.mean(axis=0).ravel()
        ```
    """

    pixels: Pixels
    """The silhouettes as uint8 `[frames, height, width]`. They are a quarter of the size."""
    masks: Bools
    """With `"masks"`: the silhouettes before alignment, `[frames, height, width]`."""
    rgb: Pixels
    """With `"rgb"`: uint8 `[frames, 128, 88, (red, green, blue)]`, cropped like silhouettes."""
    boxes: Ints
    """With `"masks"` or `"rgb"`: the person's box, `[frames, (left, top, right, bottom)]`."""
    raw_rgb: Pixels
    """With `"rgb"` from OpenGait's pickles: their pictures, `[frames, height, width, 3]`."""
    aspect_ratios: NDArray[np.float64]
    """With `"rgb"` from such pickles: the true width of each picture, divided by its height."""
    raw_masks: Pixels
    """With `"rgb"` from such pickles: the masks of `raw_rgb`, if they lay beside it."""
    parsing: Pixels
    """With `"parsing"`: the label of each pixel's body part, `[frames, 64, 44]`."""
    points: NDArray[Any]
    """With `"points"`: for each frame, float32 `[points, (x, y, z)]`. Their lengths differ."""
    depth: NDArray[Any]
    """With `"depth"`: a LiDAR's depth pictures, uint8 `[frames, (red, green, blue), 64, 64]`."""
    smpl: NDArray[np.float32]
    """With `"smpl"`: `[frames, 85]`: 3 for the camera, 72 for the pose and 10 for the shape."""
    pose: NDArray[np.float32]
    """With `"pose"`: `[frames, joints, (x, y, confidence)]`. A joint not found is all 0."""
    joints: tuple[str, ...]
    """With `"pose"`: the name of each joint, such as `"left_knee"`."""
    joint_layout: str
    """With `"pose"`: what that list is called, such as `"coco-17"`."""
    skeleton_maps: Pixels
    """With `"skeleton_maps"`: the poses as pictures, uint8 `[frames, (bones, joints), 64, 64]`."""
    joints3d: NDArray[np.float32]
    """With `"joints3d"`: `[frames, joints, (x, y, z)]`, in metres."""
    joints3d_names: tuple[str, ...]
    """With `"joints3d"`: the name of each joint, such as `"left_knee"`."""
    frame_numbers: Ints
    """With any input but silhouettes: each frame's time, from 0. A left-out frame is a gap."""

    def __init__(
        self, pixels: Pixels, entropy: int | Sequence[int] = 0, inputs: Iterable[PackedInput] = ()
    ) -> None:
        if pixels.shape[1]:
            self.pixels = pixels
        self.wanted: Bools = np.ones(len(pixels), bool)
        """The frames that will be scored: all, unless the protocol scores some single frames."""
        self._entropy = entropy
        self._packed = {name: packed for packed in inputs for name in packed.gives}
        self._frames = np.arange(len(pixels))  # The place of each frame in the packed inputs.

    def __getattr__(self, name: str) -> Any:
        if name in vars(self).get("_packed", ()):
            return vars(self).setdefault(name, self._packed[name].unpack(name, self._frames))
        if name in ("pixels", "silhouettes", "gei"):
            raise AttributeError(
                'This walk has no silhouettes. List "silhouettes" in the model\'s `inputs`.'
            )
        raise AttributeError(
            f"This walk has no {name}. List what it needs in the model's `inputs`."
        )

    def part(self, frames: slice | Ints | Bools, entropy: int | Sequence[int] = 0) -> "Walk":
        """Return some of its frames as a walk. Only those frames are unpacked.

        Args:
            frames: A slice, an array of frame indices, or a boolean for each frame.
            entropy: The seed of the new walk's `rng`.

        Returns:
            A walk with all the same inputs, still in step.

        Example:
            ```python
            crops = walk.part(slice(0, 30)).rgb
            ```
        """
        part = Walk(np.zeros((0, 0, 0), np.uint8), entropy)
        part._packed = self._packed
        for name in {"_frames", "wanted", *Walk.__annotations__, *self._packed}:
            if isinstance(unpacked := vars(self).get(name), np.ndarray):
                setattr(part, name, unpacked[frames].copy())
        return part

    def __len__(self) -> int:
        return len(self._frames)

    @cached_property
    def silhouettes(self) -> NDArray[np.float32]:
        """The aligned silhouettes as float32 `[frames, height, width]`, from 0 to 1."""
        return np.divide(self.pixels, 255, dtype=np.float32)

    @cached_property
    def gei(self) -> NDArray[np.float32]:
        """The gait energy image: the mean silhouette, `[height, width]`."""
        return np.divide(self.pixels.sum(0, dtype=np.uint32), 255 * len(self), dtype=np.float32)

    @cached_property
    def hidden(self) -> Bools:
        """Where other people's masks are, as bool `[frames, height, width]`, aligned alike."""
        if HIDDEN not in self._packed:
            return np.zeros(self.pixels.shape, bool)
        squares = self._packed[HIDDEN].unpack(HIDDEN, self._frames)
        return np.array(cut(squares, self.pixels.shape[2]), bool)

    @cached_property
    def rng(self) -> np.random.Generator:
        """A generator that is seeded from the walk's content, so that sampling is repeatable."""
        return np.random.default_rng(self._entropy)


class TrainingWalk(Walk):
    """A walk with its class, as `fit` gets it from the training set.

    Its `rng` differs each time that it is taken from the set, so each epoch samples other frames.

    Attributes:
        target: The index of its class in `train.classes`.
        train_frames: For each frame, whether the protocol allows training on it.

    Example:
        ```python
        def fit(self, train):
            images = np.stack([walk.gei.ravel() for walk in train])
            self.lda.fit(images, [walk.target for walk in train])
        ```
    """

    def __init__(
        self, pixels: Pixels, target: int, train_frames: Bools, inputs: Iterable[PackedInput] = ()
    ) -> None:
        # `random` follows the run's seed, and torch reseeds it in each loader process and epoch.
        super().__init__(pixels, random.getrandbits(64), inputs)
        self.target = target
        """An index into `train.classes`."""
        self.train_frames = train_frames
        """The frames to train on: all, unless the protocol splits a walk's frames."""
