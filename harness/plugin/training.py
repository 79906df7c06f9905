"""What `fit` is given."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, SupportsFloat, SupportsIndex

import numpy as np

from ..arrays import Ints
from ..data.packed import PackedWalk
from .walk import TrainingWalk


@dataclass(frozen=True)
class TrainingStep:
    """One report from `fit`."""

    step: int
    total: int | None
    values: dict[str, float]


@dataclass(frozen=True)
class Examples:
    """Training walks as they travel: compressed, with their classes."""

    walks: Sequence[PackedWalk]
    targets: Ints
    classes: Sequence[str]
    frames: Sequence[Ints] | None = None


class TrainingSet:
    """The training walks, decoded as they are indexed. It works in a torch `DataLoader`."""

    def __init__(
        self, examples: Examples, width: int, folder: Path, listen: Callable[[TrainingStep], None]
    ) -> None:
        self.targets = np.array(examples.targets, dtype=np.int64)
        """Each walk's index into `classes`."""
        self.classes = list(examples.classes)
        """The names of the classes: training subjects, or a classification protocol's labels."""
        self.folder = folder
        """For checkpoints. It is still there when an interrupted fit starts again."""
        self._examples = examples
        self._width = width
        self._listen: Callable[[TrainingStep], None] | None = listen
        self._process = os.getpid()
        self._step = 0

    def __len__(self) -> int:
        return len(self._examples.walks)

    def __getitem__(self, index: SupportsIndex) -> TrainingWalk:
        index = index.__index__()
        pixels = self._examples.walks[index].unpack(self._width)
        chosen = np.zeros(len(pixels), dtype=bool)
        chosen[slice(None) if self._examples.frames is None else self._examples.frames[index]] = (
            True
        )
        return TrainingWalk(pixels, int(self._examples.targets[index]), chosen)

    def __iter__(self) -> Iterator[TrainingWalk]:
        return (self[index] for index in range(len(self)))

    def __getstate__(self) -> dict[str, Any]:
        # A loader's subprocess gets the walks, but not the line to the terminal.
        return {**vars(self), "_listen": None}

    def report(
        self, *, step: int | None = None, total: int | None = None, **values: SupportsFloat
    ) -> None:
        """Record figures such as `loss=0.3` as training curves. `total` gives the time left."""
        self._step = self._step + 1 if step is None else int(step)
        if self._listen and os.getpid() == self._process:
            figures = {name: _number(value) for name, value in values.items()}
            self._listen(TrainingStep(self._step, total, figures))


def _number(value: Any) -> float:
    return float(value.detach() if hasattr(value, "detach") else value)
