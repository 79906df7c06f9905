"""The data that passes between a protocol, the engine and the workers.

A protocol sends the engine a request and gets `Outputs`. The engine sends a worker inputs, which
carry no labels, and gets an `OutputBatch` or a `FitResult`.
"""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol, SupportsIndex

import numpy as np

from ..arrays import Floats, Ints, Pixels
from ..data.packed_walk import PackedWalk
from ..identity.trace import Trace
from ..plugin.training import FrameExamples, Instances, PackedValidation
from ..plugin.traits import Description
from ..scenes.scenes import PackedClip

if TYPE_CHECKING:  # These are slow to import, and a worker rarely needs them.
    import pandas as pd

    from ..metrics.identification.matching import EmbeddingSpace
    from ..metrics.identification.precomputed import PrecomputedSpace

# From the engine to a worker.

State = dict[str, bytes]
"""The files that a model's `save` wrote, by their relative paths."""


class Transform(Protocol):
    """A seeded change to a walk. Its `repr` is part of the cache key."""

    def __call__(self, pixels: Pixels, rng: np.random.Generator) -> Pixels: ...


@dataclass(frozen=True)
class ModelSetup:
    """One class of a submission, its fitted state if it has one, and the classes that it uses.

    One that is built for `fitting` is not given its test parameters.
    """

    role: str
    state: State | None = None
    uses: tuple["ModelSetup", ...] = ()
    fitting: bool = False

    @classmethod
    def of(cls, role: str, description: Description, states: Mapping[str, State]) -> "ModelSetup":
        """Return the setup of a role and of all that it uses, with those states that are given."""
        uses = (cls.of(used, description, states) for used in description.roles[role].uses)
        return cls(role, states.get(role), tuple(uses))

    def roles(self) -> set[str]:
        """Return its own role, and all that it uses."""
        return {self.role}.union(*(other.roles() for other in self.uses))


@dataclass(frozen=True, eq=False)
class ModelInstance:
    """The model that a worker should build. It keeps the model until it is sent another."""

    setup: ModelSetup
    seed: int
    threads: int | None


@dataclass(frozen=True)
class WalkInput:
    """One walk for a worker. With `frames`, there is an output for each of those frames."""

    walk: PackedWalk
    transform: Transform | None = None
    frames: Ints | None = None


@dataclass(frozen=True)
class ClipInput:
    """One clip for a worker.

    With `frames`, they are segmented. With `crops`, they are described. With neither, the first
    `length` frames are tracked.
    """

    clip: PackedClip
    length: int
    frames: Sequence[int] | None = None
    crops: Sequence[Instances] | None = None


# From a worker to the engine.


@dataclass(frozen=True)
class WorkerStatus:
    """What a worker's outputs depend on, the size of its model, and whether torch is imported."""

    trace: Trace
    device: str
    hardware: str
    parameters: int | None
    has_torch: bool = False


@dataclass(frozen=True)
class OutputBatch:
    """The outputs of some inputs, stacked; how many each input gave; and the time it took.

    Attributes:
        optimiser_error: What went wrong, if some inputs had to run without the optimiser.
        steps: The steps that the optimiser has taken on this model.
        pays: Whether they save time, by its estimate.
    """

    values: Floats
    counts: list[int]
    seconds: float
    status: WorkerStatus
    steps: tuple[str, ...] = ()
    optimiser_error: str = ""
    pays: bool = False

    def split(self) -> list["OutputBatch"]:
        """Return a batch for each input, with an equal share of the time."""
        each = np.split(self.values, np.cumsum(self.counts)[:-1])
        seconds = self.seconds / len(each)
        return [replace(self, values=one, counts=[len(one)], seconds=seconds) for one in each]

    @staticmethod
    def joined(parts: Sequence["OutputBatch"]) -> "OutputBatch":
        return replace(
            parts[-1],
            values=np.concatenate([part.values for part in parts]),
            counts=[count for part in parts for count in part.counts],
            seconds=sum(part.seconds for part in parts),
            optimiser_error=max(part.optimiser_error for part in parts),
        )


@dataclass(frozen=True)
class FitResult:
    """The state that a fit saved, the time it took, and whether it replaced loaded weights."""

    state: State
    seconds: float
    status: WorkerStatus
    replaced_weights: bool = False


DETECTION_FIELDS = (
    *("frame", "identity", "label", "x", "y", "width", "height", "score", "area", "mask"),
)
"""The output for a clip is bytes: one JSON list of these fields for each detection, on a line."""


def parse_detections(content: Any) -> list[list[Any]]:
    """Return the rows of `DETECTION_FIELDS` in a segmenter's or a tracker's output."""
    return json.loads(b"[" + b",".join(filter(None, content.tobytes().split(b"\n"))) + b"]")


# Between a protocol and the engine.


class Walks(Protocol):
    """A stored data set, or walks that were taken from scenes."""

    @property
    def name(self) -> str: ...

    @property
    def walks(self) -> "pd.DataFrame":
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
    """A request for a model's outputs on some walks. A kind's `plan` returns a list of them.

    Attributes:
        role: The class of the submission that is asked: "recognizer" or "classifier".
        training: What that class is fitted on first, or None if it has no `fit`.
        dataset: The data set's name.
        rows: The walks, as positions in the data set's table.
        transform: A change to each walk before the model reads it, as in robustness protocols.
        frames: Some frames of each walk. There is then an output for each of those frames.

    Example:
        ```python
        def plan(self, dataset, walks, split, role, training):
            return [Request(role, training, dataset, rows) for rows in (split.train, split.test)]
        ```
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
    """A model's answer to one `Request`. The arrays stay on disk until `read` is called.

    Attributes:
        stored: The cached arrays, which may hold other walks too.
        positions: The row in `stored` of each output.
        metric: The model's distance between embeddings: "euclidean" or "cosine".
        similarity: A tracker's own way to compare its outputs.
        distances: If it isn't None, use it in place of `metric`. It takes the embeddings of the
            probes and of the gallery, and returns `[probes, gallery]`.

    Example:
        ```python
        embeddings = outputs[0].read()  # [walks, parts, channels]
        ```
    """

    stored: Floats
    positions: Ints
    metric: str
    similarity: Callable[[Floats, Floats], Floats] | None = None
    distances: Callable[[Floats, Floats], Floats] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle only its own rows of `stored`."""
        rows = np.arange(len(self.positions))
        return Outputs, (self.read(), rows, self.metric, self.similarity, self.distances)

    def reranked(self) -> "Outputs":
        """Return the same outputs, to be matched by k-reciprocal re-ranking."""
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
