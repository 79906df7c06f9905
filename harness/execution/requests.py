"""What a protocol asks of a submission, and what comes back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ..arrays import Floats, Ints, Pixels


class Transform(Protocol):
    """A seeded change to a walk. Its `repr` names it in the cache."""

    def __call__(self, pixels: Pixels, rng: np.random.Generator) -> Pixels: ...


@dataclass(frozen=True, eq=False)
class Training:
    """Rows of a data set to fit on. `frames` limits each walk to some of its frames.

    It is `borrowed` if it comes from another protocol than the one being scored.
    """

    dataset: str
    rows: Ints
    targets: Ints
    classes: Sequence[str]
    frames: Sequence[Ints] | None = None
    borrowed: bool = False


@dataclass(frozen=True, eq=False)
class Request:
    """Which class of the submission, fitted on what, is given which walks.

    With `frames`, there is an output for each of those frames rather than one for each walk.
    """

    role: str
    training: Training | None
    dataset: str
    rows: Ints
    transform: Transform | None = None
    frames: Sequence[Ints] | None = None


@dataclass(frozen=True, eq=False)
class Outputs:
    """The answer to a request. It stays on disk until it is read."""

    stored: Floats
    positions: Ints
    metric: str

    def read(self) -> Floats:
        """Return `[outputs, parts, channels]` or `[outputs, classes]`, in the request's order."""
        if np.array_equal(self.positions, np.arange(len(self.stored))):
            return np.asarray(self.stored)
        return np.asarray(self.stored[self.positions])
