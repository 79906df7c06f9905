"""What a worker is sent: recipes for inputs, and for the model that answers them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ..arrays import Ints, Pixels
from ..data.packed_walk import PackedWalk
from ..plugin.training import Instances
from ..scenes.scenes import PackedClip

State = dict[str, bytes]
"""The files that a model's `save` wrote, by their relative paths."""


class Transform(Protocol):
    """A seeded change to a walk. Its `repr` names it in the cache."""

    def __call__(self, pixels: Pixels, rng: np.random.Generator) -> Pixels: ...


@dataclass(frozen=True)
class ModelSetup:
    """One class of a submission, its fitted state if it has one, and the classes that it uses."""

    role: str
    state: State | None = None
    uses: tuple["ModelSetup", ...] = ()

    def roles(self) -> set[str]:
        """Return its own role, and all that it uses."""
        return {self.role}.union(*(other.roles() for other in self.uses))


@dataclass(frozen=True, eq=False)
class ModelInstance:
    """An instance of a model. A worker keeps one until it is sent another."""

    setup: ModelSetup
    seed: int
    threads: int | None


@dataclass(frozen=True)
class WalkInput:
    """One walk. With `frames`, there is an output for each of those."""

    walk: PackedWalk
    transform: Transform | None = None
    frames: Ints | None = None


@dataclass(frozen=True)
class ClipInput:
    """A clip's first `length` frames, to be tracked; or some `frames` to segment or `crops` of."""

    clip: PackedClip
    length: int
    frames: Sequence[int] | None = None
    crops: Sequence[Instances] | None = None
