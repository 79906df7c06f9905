"""What `fit` is given."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, SupportsFloat, SupportsIndex, TypeVar

import numpy as np

from ..arrays import Floats, Ints
from ..data.packed_walk import PackedWalk
from ..scenes.scenes import PackedClip
from .clip import TrainingFrame
from .detections import Detections
from .torch_support import to_numpy
from .walk import TrainingWalk

Example = TypeVar("Example")


@dataclass(frozen=True)
class TrainingStep:
    """One report from `fit`."""

    step: int
    total: int | None
    values: dict[str, float]


StepListener = Callable[[TrainingStep], None]


@dataclass(frozen=True)
class PackedValidation:
    """A validation protocol, pickled until it is wanted, and the walks left to train on."""

    kept: Ints
    digest: str
    content: bytes


@dataclass(frozen=True)
class Examples:
    """Training walks as they travel: compressed, with their classes."""

    walks: Sequence[PackedWalk]
    targets: Ints
    classes: Sequence[str]
    frames: Sequence[Ints] | None = None
    validation: PackedValidation | None = None

    def part(self, places: Ints) -> "Examples":
        """Return some of them, with only their own classes."""
        present, targets = np.unique(self.targets[places], return_inverse=True)
        frames = self.frames and [self.frames[place] for place in places]
        classes = [self.classes[target] for target in present]
        return Examples([self.walks[place] for place in places], targets, classes, frames)


@dataclass(frozen=True)
class Instances:
    """The truth of one frame as it travels, with masks as run lengths."""

    frame: int
    boxes: Floats
    masks: list[bytes] | None
    labels: Ints
    ids: Ints

    def decoded(self, height: int, width: int) -> Detections:
        from ..scenes import masks

        planes = None
        if self.masks is not None:
            planes = np.zeros((len(self.masks), height, width), bool)
            for plane, counts in zip(planes, self.masks, strict=True):
                plane[:] = masks.decode(counts, height, width)
        boxes, labels, ids = self.boxes.copy(), self.labels.copy(), self.ids.copy()
        return Detections(boxes, planes, np.ones(len(boxes)), labels, ids)


@dataclass(frozen=True)
class FrameExamples:
    """Annotated frames as they travel."""

    frames: Sequence[tuple[PackedClip, Instances]]
    classes: Sequence[str]


class TrainingData(ABC, Generic[Example]):
    """Examples, decoded as they are indexed. It works in a torch `DataLoader`."""

    protocol: str | None = None
    """The protocol's name or file, for a set that came from `gaitbench.training_walks`."""

    def __init__(self, classes: Sequence[str], folder: Path, listen: StepListener) -> None:
        self.classes = list(classes)
        """The names of the classes: training subjects, or the protocol's labels."""
        self.folder = folder
        """For checkpoints. It is still there when an interrupted fit starts again."""
        self._listen: StepListener | None = listen
        self._process = os.getpid()
        self._step = 0

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def __getitem__(self, index: SupportsIndex) -> Example: ...

    def __iter__(self) -> Iterator[Example]:
        return (self[index] for index in range(len(self)))

    def __getstate__(self) -> dict[str, Any]:
        # A loader's subprocess gets the examples, but not the line to the terminal.
        return {**vars(self), "_listen": None}

    def report(
        self, *, step: int | None = None, total: int | None = None, **values: SupportsFloat
    ) -> None:
        """Record figures such as `loss=0.3` as training curves. `total` gives the time left."""
        self._step = self._step + 1 if step is None else int(step)
        if self._listen and os.getpid() == self._process:
            figures = {name: float(to_numpy(value)) for name, value in values.items()}
            self._listen(TrainingStep(self._step, total, figures))


class TrainingSet(TrainingData[TrainingWalk]):
    """The walks that a recognizer or a classifier is fitted on."""

    def __init__(
        self,
        examples: Examples,
        width: int,
        folder: Path,
        listen: StepListener,
        validator: Callable[[Examples, int], Any] | None = None,
    ) -> None:
        super().__init__(examples.classes, folder, listen)
        self.targets = np.array(examples.targets, dtype=np.int64)
        """Each walk's index into `classes`."""
        self._examples, self._width, self._validator = examples, width, validator

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_validator": None}

    def split(self) -> tuple["TrainingSet", Any]:
        """Return the walks to go on with, and a validation set whose `score(self)` gives figures.

        Where the protocol has no subjects to spare, return all the walks and None.
        """
        held = self._examples.validation
        if not (held and self._validator and self._listen):
            return self, None
        rest = TrainingSet(self._examples.part(held.kept), self._width, self.folder, self._listen)
        return rest, self._validator(self._examples, len(rest.classes))

    def __len__(self) -> int:
        return len(self._examples.walks)

    def __getitem__(self, index: SupportsIndex) -> TrainingWalk:
        index, frames = index.__index__(), self._examples.frames
        packed = self._examples.walks[index]
        pixels, target = packed.unpack(self._width), int(self._examples.targets[index])
        chosen = np.zeros(len(pixels), dtype=bool)
        chosen[slice(None) if frames is None else frames[index]] = True
        return TrainingWalk(pixels, target, chosen, packed.inputs.values())


class TrainingFrames(TrainingData[TrainingFrame]):
    """The annotated frames that a segmenter or a tracker is fitted on. Class 0 is background."""

    def __init__(self, examples: FrameExamples, folder: Path, listen: StepListener) -> None:
        super().__init__(examples.classes, folder, listen)
        self.ids = [truth.ids.copy() for _, truth in examples.frames]
        """Each frame's `truth.ids`, which need no decoding."""
        self._frames = examples.frames

    def __len__(self) -> int:
        return len(self._frames)

    def __getitem__(self, index: SupportsIndex) -> TrainingFrame:
        clip, truth = self._frames[index.__index__()]
        (image,) = clip.decode([truth.frame])
        return TrainingFrame(image, truth.decoded(clip.height, clip.width))
