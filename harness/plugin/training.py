"""The training data that `fit` is given, and its packed form on the way to a worker."""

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
    """A pickled validation protocol, and the indices of the walks that are left to train on."""

    kept: Ints
    digest: str
    content: bytes


@dataclass(frozen=True)
class Examples:
    """Compressed training walks and their classes, as they are sent to a worker."""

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
    """The annotations of one frame, with run-length masks, as they are sent to a worker."""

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
    """Annotated frames, as they are sent to a worker."""

    frames: Sequence[tuple[PackedClip, Instances]]
    classes: Sequence[str]


class TrainingData(ABC, Generic[Example]):
    """A sequence of examples, each decoded when it is indexed. It works in a `DataLoader`."""

    protocol: str | None = None
    """The protocol's name or file, for a set that came from `gaitbench.training_walks`."""
    rank: int = 0
    """This worker's number in the fit, from 0. Only rank 0's reports and checkpoints are kept."""
    world_size: int = 1
    """The number of workers that run this fit, which `--fit-workers` sets."""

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
        # A loader's subprocess gets the examples, but can't report steps.
        return {**vars(self), "_listen": None}

    def report(
        self, *, step: int | None = None, total: int | None = None, **values: SupportsFloat
    ) -> None:
        """Record one training step, for the progress bar and the training curves.

        Args:
            step: The step's number. By default, one more than the last.
            total: The number of steps in all, from which the time left is estimated.
            **values: Numbers to plot, such as `loss=0.3`.
        """
        self._step = self._step + 1 if step is None else int(step)
        if self._listen and os.getpid() == self._process:
            numbers = {name: float(to_numpy(value)) for name, value in values.items()}
            self._listen(TrainingStep(self._step, total, numbers))


class TrainingSet(TrainingData[TrainingWalk]):
    """The labelled walks that a recognizer's or a classifier's `fit` is given.

    It is a sequence of `TrainingWalk`, and works as a torch data set. gaitbench builds it. To get
    one outside `fit`, call `gaitbench.training_walks`.

    Args:
        examples: The compressed walks and their classes.
        width: The width that silhouettes are cut to.
        folder: The folder for checkpoints.
        listen: Is called with each step that `report` records.
        validator: Builds the validation set that `split` returns.

    Attributes:
        classes: The names of the classes: the training subjects, or the protocol's labels.
        targets: Each walk's index into `classes`. Reading it decodes no walk.
        folder: A folder for checkpoints. It is still there when an interrupted fit starts again.
        rank: This worker's number in the fit, from 0. Every rank gets all the walks.
        world_size: The number of workers that run this fit, which `--fit-workers` sets.
        protocol: The protocol's name or file, for a set from `gaitbench.training_walks`.

    Example:
        ```python
        def fit(self, train):
            for epoch in range(10):
                losses = [self.step(walk.silhouettes, walk.target) for walk in train]
                train.report(total=10, loss=np.mean(losses))
        ```
    """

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
        """Hold out some subjects, to choose settings or an epoch without using the test set.

        Returns:
            The walks that are left to train on, and a validation set. `validation.score(self)`
            returns the model's scores on it as a dictionary. If the protocol has too few subjects,
            the result is all the walks and None.
        """
        validation = self._examples.validation
        if not (validation and self._validator and self._listen):
            return self, None
        rest = TrainingSet(
            self._examples.part(validation.kept), self._width, self.folder, self._listen
        )
        rest.rank, rest.world_size = self.rank, self.world_size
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
    """The annotated frames that a segmenter's or a tracker's `fit` is given.

    It is a sequence of `TrainingFrame`, and works as a torch data set. gaitbench builds it.

    Args:
        examples: The stored frames and their annotations.
        folder: The folder for checkpoints.
        listen: Is called with each step that `report` records.

    Attributes:
        classes: The names of the classes. Class 0 is the background.
        ids: Each frame's `truth.ids`. Reading it decodes no image.
        folder: A folder for checkpoints. It is still there when an interrupted fit starts again.
        rank: This worker's number in the fit, from 0. Every rank gets all the frames.
        world_size: The number of workers that run this fit, which `--fit-workers` sets.

    Example:
        ```python
        def fit(self, train):
            boxes = np.concatenate([frame.truth.boxes for frame in train])
            self.typical_height = np.median(boxes[:, 3] - boxes[:, 1])
        ```
    """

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
