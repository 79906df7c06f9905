"""A request's inputs, as the driver holds them. Only the driver knows their names."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats, Ints
from ..data.walk_names import walk_names
from ..plugin import preflight
from ..plurals import counted
from .cache.keys import clip_key, walk_key
from .failures import ModelError, WorkerDiedError
from .messages import ClipInput, ClipRequest, Request, WalkInput, Walks, parse_detections

TRIAL_FRAMES = 6
FRAMES_PER_TIME_LIMIT = 100
"""A clip gets one time limit for each this many frames."""


class Inputs(ABC):
    """The walks or clips of one request, which are chosen by their index in it.

    Attributes:
        family: Inputs of one family share a preflight.
        keys: Each input's key in the output cache, which also covers any transform.
        blobs: The hash of each input's content, under which nodes cache it.
        lengths: Each input's number of frames.
    """

    noun: str
    sample_size: int

    def __init__(self, family: str, keys: list[str], blobs: list[str], lengths: Ints) -> None:
        self.family, self.keys, self.blobs, self.lengths = family, keys, blobs, lengths
        # Each distinct input once, in the order of its hash, which says nothing of its labels.
        self.order: Ints = np.unique(np.array(keys), return_index=True)[1]

    @abstractmethod
    def build(self, indices: Ints) -> list[Any]:
        """Return what a worker is sent."""

    @abstractmethod
    def name(self, index: int) -> str:
        """Return an input's name, for an error message."""

    @abstractmethod
    def trial(self, indices: Ints | None = None) -> "Inputs":
        """Return some inputs in the form that checks use. By default, those of the preflight."""

    def time_factor(self, indices: Ints) -> float:
        """Return how many times the time limit a call with these inputs may take."""
        return 1.0

    def sample(self, count: int | None = None, among: Ints | None = None) -> Ints:
        """Return the indices of a few inputs, from the shortest to the longest."""
        among = self.order if among is None else among
        return among[preflight.choose(self.lengths[among], count or self.sample_size)]

    def typical(self) -> "Inputs":
        """Return the preflight's input of middle length."""
        sample = self.sample()
        return self.trial(sample[[len(sample) // 2]])

    def spacing(self, outputs: Floats, metric: str) -> float:
        return preflight.spacing(outputs, metric)

    def rounding(self, outputs: Floats, metric: str) -> float:
        return preflight.rounding(outputs, metric)

    def tolerance(self, outputs: Floats, metric: str, precision: str, device: str) -> float:
        return preflight.tolerance(outputs, metric, precision, device)

    def optimiser_tolerance(self, outputs: Floats, metric: str, precision: str) -> float:
        return preflight.optimiser_tolerance(outputs, metric, precision)

    def change(self, before: Floats, after: Floats, metric: str) -> float:
        return preflight.change(before, after, metric)

    def keys_at(self, indices: Ints) -> list[str]:
        return [self.keys[index] for index in indices]

    def name_input(self, error: ModelError, indices: Ints) -> ModelError:
        """Return a worker's error with the name of the input that caused it."""
        if error.index is not None:
            return error.naming(self.name(indices[error.index]))
        if not isinstance(error, WorkerDiedError):
            return error
        others = f", or one of the {len(indices) - 1} sent with it" if len(indices) > 1 else ""
        return error.naming(self.name(indices[0]) + others)


class WalkInputs(Inputs):
    """Walks for a recognizer or a classifier."""

    noun, sample_size = "walk", preflight.WALKS

    def __init__(self, request: Request, dataset: Walks) -> None:
        self._request, self._dataset = request, dataset
        keys = digests = dataset.digests(request.rows)
        if request.transform or request.frames is not None:
            frames = [None] * len(digests) if request.frames is None else request.frames
            keys = [
                walk_key(digest, request.transform, chosen)
                for digest, chosen in zip(digests, frames, strict=True)
            ]
        lengths = dataset.walks["frames"].to_numpy()[request.rows]
        super().__init__(f"{dataset.name} {request.frames is None}", keys, digests, lengths)

    def build(self, indices: Ints) -> list[WalkInput]:
        request = self._request
        walks = self._dataset.packed(request.rows[indices])
        return [
            WalkInput(walk, request.transform, request.frames[index] if request.frames else None)
            for walk, index in zip(walks, indices, strict=True)
        ]

    def trial(self, indices: Ints | None = None) -> Inputs:
        indices, request = self.sample() if indices is None else indices, self._request
        frames = request.frames and [request.frames[index] for index in indices]
        return WalkInputs(
            replace(request, rows=request.rows[indices], frames=frames), self._dataset
        )

    def name(self, index: int) -> str:
        frames = counted(self.lengths[index], "frame")
        changed = f", then {self._request.transform}" if self._request.transform else ""
        (name,) = walk_names(self._dataset.walks.iloc[self._request.rows[[index]]])
        return f"a walk of {frames}{changed} ({self._dataset.name} {name})"


class ClipInputs(Inputs):
    """Clips whose crops are to be described."""

    noun, sample_size = "scene", 3

    def __init__(self, request: ClipRequest) -> None:
        self._request = request
        digests = [item.clip.digest for item in request.clips]
        keys = [clip_key(item) for item in request.clips]
        self.frames = sum(len(c.frames or c.crops or range(c.length)) for c in request.clips)
        lengths = np.array([item.length for item in request.clips])
        super().__init__(request.dataset, keys, digests, lengths)

    def time_factor(self, indices: Ints) -> float:
        return max(1.0, float(self.lengths[indices].sum()) / FRAMES_PER_TIME_LIMIT)

    def build(self, indices: Ints) -> list[ClipInput]:
        items = [self._request.clips[index] for index in indices]
        for item in items:
            item.clip.check()
        return items

    def name(self, index: int) -> str:
        return f"the scene {self._request.names[index]} of {self._request.dataset}"

    def trial(self, indices: Ints | None = None) -> Inputs:
        """Return a few frames of a few clips, since the checks run each input several times."""
        indices = self.sample() if indices is None else indices
        clips = [
            replace(item, frames=item.frames[:2])
            if item.frames
            else replace(item, crops=item.crops[:TRIAL_FRAMES])
            if item.crops
            else replace(item, length=min(item.length, TRIAL_FRAMES))
            for item in self.build(indices)
        ]
        names = [self._request.names[index] for index in indices]
        return type(self)(replace(self._request, clips=clips, names=names))


class DetectionInputs(ClipInputs):
    """Clips to segment or track. A change is the share of detections that are no longer there."""

    def spacing(self, outputs: Floats, metric: str) -> float:
        return 1.0

    def rounding(self, outputs: Floats, metric: str) -> float:
        return 0.0

    def tolerance(self, outputs: Floats, metric: str, precision: str, device: str) -> float:
        return preflight.TOLERATED

    def optimiser_tolerance(self, outputs: Floats, metric: str, precision: str) -> float:
        return 0.0 if precision == "float32" else preflight.TOLERATED

    def change(self, before: Floats, after: Floats, metric: str) -> float:
        sides = parse_detections(before), parse_detections(after)
        if not all(sides):
            return float(any(sides))
        names = pd.factorize(np.array([str(row[:3]) for side in sides for row in side]))[0]
        numbers = np.array([[*row[3:8], row[8] ** 0.5] for side in sides for row in side])
        first, second = np.split(np.column_stack([names, numbers]), [len(sides[0])])
        # The same frame, id and label; within a pixel; and within a point of confidence.
        tolerances = np.array([0, 1, 1, 1, 1, 0.01, 1])
        found = sum(bool((np.abs(second - row) <= tolerances).all(axis=1).any()) for row in first)
        return 1 - found / max(map(len, sides))
