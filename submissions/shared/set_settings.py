"""The settings that GaitSet and GaitBase share."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from gaitbench import GaitbenchError

Share = Annotated[float, Field(ge=0, le=1)]
AtLeastTwo = Annotated[int, Field(ge=2)]

ROWS = 16  # of the last maps, from a silhouette that isn't shrunk
WARM_UP = 0.05  # The share of the steps over which a cosine schedule rises.


@dataclass(frozen=True, kw_only=True)
class SetSettings:
    dimensions: PositiveInt = 256  # of a strip's embedding
    shrink: Literal[1, 2, 4] = 1  # Silhouettes are averaged over squares of this side.
    energy: bool = False  # The set is the walk's energy image alone.
    mirror: bool = False  # A test walk's embedding is averaged with its mirror image's.
    metric: Literal["euclidean", "cosine"] = "euclidean"
    precision: Literal["float32", "bfloat16", "float16"] = "float32"  # outside training

    identities: AtLeastTwo = 8  # in a batch
    walks: AtLeastTwo = 16  # of each
    frames: PositiveInt = 30  # from each
    margin: NonNegativeFloat = 0.2
    cross_entropy: NonNegativeFloat = 0.0  # Its weight, beside the triplet loss's 1.
    scale: PositiveFloat = 16.0  # of the cosines that it is taken on
    smoothing: Share = 0.1  # of its labels

    optimiser: Literal["sgd", "adam"] = "sgd"
    rate: PositiveFloat = 0.1
    decay: NonNegativeFloat = 5e-4
    steps: NonNegativeInt
    steps_per_walk: PositiveInt | None = None  # A small training set needs fewer steps.
    milestones: tuple[PositiveInt, ...] = ()  # The rate falls tenfold at each.
    cosine: bool = False  # The rate warms up, then falls along a cosine.

    flip: Share = 0.0  # Each of these four is the chance that a training walk gets it.
    rotate: Share = 0.0
    perspective: Share = 0.0
    erase: Share = 0.0
    jitter: NonNegativeFloat = 0.0  # How far each corner of the image strays, in pixels.
    girth: Share = 0.0  # The most that an outline moves out or in, in pixels.

    def check_strips(self, strips: int, parameter: str) -> None:
        if (rows := ROWS // self.shrink) % strips:
            raise GaitbenchError(
                f"At shrink={self.shrink} the last maps have {rows} rows, which don't divide into "
                f"{strips} strips. Change: --set {parameter}=VALUE"
            )

    def steps_for(self, walks: int) -> int:
        return min(self.steps, self.steps_per_walk * walks) if self.steps_per_walk else self.steps

    def rate_share(self, step: int, steps: int) -> float:
        share = 0.1 ** sum(step >= milestone for milestone in self.milestones)
        if self.cosine:
            share *= min((step + 1) / (WARM_UP * steps), 1)
            share *= (1 + math.cos(math.pi * step / steps)) / 2
        return share
