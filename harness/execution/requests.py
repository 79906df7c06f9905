"""What a protocol asks of a submission, and what comes back."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Protocol, SupportsIndex

import numpy as np
import pandas as pd

from ..arrays import Floats, Ints
from ..data.packed_walk import PackedWalk
from ..plugin.training import FrameExamples, PackedValidation
from .recipes import ClipInput, Transform

if TYPE_CHECKING:
    from ..metrics.identification.matching import EmbeddingSpace
    from ..metrics.identification.precomputed import PrecomputedSpace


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
    validation: PackedValidation | None = None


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
    """A tracker's way to compare these outputs."""
    distances: Callable[[Floats, Floats], Floats] | None = None
    """A recognizer's own distances between these outputs, in place of `metric`."""

    def reranked(self) -> "Outputs":
        from ..metrics.identification.reranking import k_reciprocal

        return replace(self, distances=partial(k_reciprocal, metric=self.metric))

    def space(self, embeddings: Floats) -> "EmbeddingSpace | PrecomputedSpace":
        """Return these and other outputs of the same model, ready to be matched."""
        from ..metrics.identification.matching import EmbeddingSpace
        from ..metrics.identification.precomputed import PrecomputedSpace

        if self.distances:
            return PrecomputedSpace(embeddings, self.distances)
        return EmbeddingSpace(embeddings, self.metric)

    def read(self) -> Floats:
        """Return `[outputs, parts, channels]` or `[outputs, classes]`, in the request's order."""
        if np.array_equal(self.positions, np.arange(len(self.stored))):
            return np.asarray(self.stored)
        return np.asarray(self.stored[self.positions])


def read_together(outputs: Sequence[Outputs]) -> Floats:
    """Return one model's outputs end to end, without a copy of each beside them."""
    ends = np.cumsum([len(each.positions) for each in outputs])
    joined = np.empty((ends[-1], *outputs[0].stored.shape[1:]), outputs[0].stored.dtype)
    for each, place in zip(outputs, np.split(joined, ends[:-1]), strict=True):
        np.take(
            each.stored, each.positions, axis=0, out=place, mode="clip"
        )  # "raise" would buffer.
    return joined
