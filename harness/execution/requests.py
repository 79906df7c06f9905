"""What a protocol asks of a submission, and what comes back."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol, SupportsIndex

import numpy as np
import pandas as pd

from ..arrays import Floats, Ints
from ..data.packed import PackedWalk
from ..plugin.training import FrameExamples
from .recipes import ClipInput, Transform


class Walks(Protocol):
    """A stored data set, or walks that were taken from scenes."""

    @property
    def name(self) -> str: ...

    @property
    def walks(self) -> pd.DataFrame:
        """A row for each: its labels, and `frames`."""

    def digests(self, rows: Iterable[SupportsIndex]) -> list[str]:
        """Return a hash of each one's content, without reading it."""

    def packed(self, rows: Iterable[SupportsIndex]) -> list[PackedWalk]: ...


@dataclass(frozen=True, eq=False)
class Training:
    """Rows of a data set to fit on. `frames` limits each walk to some of its frames.

    It is `borrowed` if it comes from another protocol than the one being scored.
    """

    dataset: str | Walks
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
    dataset: str | Walks
    rows: Ints
    transform: Transform | None = None
    frames: Sequence[Ints] | None = None


@dataclass(frozen=True, eq=False)
class ClipRequest:
    """Clips for the segmenter or the tracker. Their `names` stay on the driver, for messages."""

    role: str
    dataset: str
    clips: Sequence[ClipInput]
    names: Sequence[str]


AnyTraining = Training | FrameExamples


@dataclass(frozen=True, eq=False)
class Outputs:
    """Arrays that answer a request. They stay on disk until they are read."""

    stored: Floats
    positions: Ints
    metric: str
    similarity: Callable[[Floats, Floats], Floats] | None = None
    """A tracker's way to compare these outputs. It holds until the next request."""

    def read(self) -> Floats:
        """Return `[outputs, parts, channels]` or `[outputs, classes]`, in the request's order."""
        if np.array_equal(self.positions, np.arange(len(self.stored))):
            return np.asarray(self.stored)
        return np.asarray(self.stored[self.positions])
