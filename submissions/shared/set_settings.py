"""The settings that GaitSet, GaitBase and DeepGaitV2 share."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from gaitbench import GaitbenchError

Share = Annotated[float, Field(ge=0, le=1)]
AtLeastTwo = Annotated[int, Field(ge=2)]

ROWS = 16
"""The height of the last feature maps, when `shrink` is 1."""
WARM_UP = 0.05
"""The share of the steps in which a cosine schedule warms up."""


@dataclass(frozen=True, kw_only=True)
class SetSettings:
    dimensions: PositiveInt = 256  # The size of each strip's embedding.
    shrink: Literal[1, 2, 4] = 1  # Silhouettes are downsampled by this factor.
    energy: bool = False  # Use the walk's energy image in place of its frames.
    mirror: bool = False  # A test walk's embedding is averaged with its mirror image's.
    metric: Literal["euclidean", "cosine"] = "euclidean"
    precision: Literal["float32", "bfloat16", "float16"] = "float32"  # For inference.

    identities: AtLeastTwo = 8  # The subjects in a batch.
    walks: AtLeastTwo = 16  # The walks of each subject.
    frames: PositiveInt = 30  # The frames from each walk.
    ordered: bool = False  # Those frames are a clip, in their order, and not a random set.
    margin: NonNegativeFloat = 0.2
    cross_entropy: NonNegativeFloat = 0.0  # The weight of this loss. The triplet loss has 1.
    scale: PositiveFloat = 16.0  # The cross-entropy's logits are cosines times this.
    smoothing: Share = 0.1  # The cross-entropy's label smoothing.

    optimiser: Literal["sgd", "adam"] = "sgd"
    rate: PositiveFloat = 0.1
    decay: NonNegativeFloat = 5e-4
    mixed_precision: bool = True  # Train in 16 bits, if the device supports them.
    steps: NonNegativeInt
    steps_per_walk: PositiveInt | None = None  # A small training set needs fewer steps.
    milestones: tuple[PositiveInt, ...] = ()  # The rate is divided by 10 at each of these steps.
    cosine: bool = False  # The rate warms up, then falls along a cosine.

    flip: Share = 0.0  # This and the next three are probabilities for each training walk.
    rotate: Share = 0.0
    perspective: Share = 0.0
    erase: Share = 0.0
    jitter: NonNegativeFloat = 0.0  # The random shift of each image corner, in pixels.
    girth: Share = 0.0  # The most that an outline grows or shrinks, in pixels.

    def check_strips(self, strips: int, parameter: str) -> None:
        """Raise an error if the last feature maps can't be cut into equal strips."""
        if (rows := ROWS // self.shrink) % strips:
            raise GaitbenchError(
                f"At shrink={self.shrink} the last maps have {rows} rows, which don't divide into "
                f"{strips} strips. Change: --set {parameter}=VALUE"
            )

    def steps_for(self, walks: int) -> int:
        """Return the number of steps for a training set with this many walks."""
        return min(self.steps, self.steps_per_walk * walks) if self.steps_per_walk else self.steps

    def rate_share(self, step: int, steps: int) -> float:
        """Return the factor that multiplies the learning rate at a step."""
        share = 0.1 ** sum(step >= milestone for milestone in self.milestones)
        if self.cosine:
            share *= min((step + 1) / (WARM_UP * steps), 1)
            share *= (1 + math.cos(math.pi * step / steps)) / 2
        return share
