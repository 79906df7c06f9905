"""A request's inputs, on the driver, which alone can say whose they are."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats, Ints
from ..data.walk_names import walk_names
from ..hashing import fingerprint
from ..plugin import preflight
from ..plugin.training import Instances
from ..plurals import counted
from .failures import ModelError, WorkerDiedError
from .messages import ClipInput, ClipRequest, Request, WalkInput, Walks, parse_detections

TRIAL_FRAMES = 6
FRAMES_A_LIMIT = 100
"""A clip has the time limit of a batch of walks for each so many of its frames."""


class Inputs(ABC):
    """Inputs are picked by their place in the request.

    `keys` name them in the cache: each is a hash of an input's content and of what is done to it.
    `parcels` are the hashes of their content alone, by which nodes keep them.
    Inputs of one `family` share a preflight.
    """

    noun: str
    sampled: int

    def __init__(self, family: str, keys: list[str], blobs: list[str], lengths: Ints) -> None:
        self.family, self.keys, self.blobs, self.lengths = family, keys, blobs, lengths
        # Each distinct input once, in the order of its hash, which says nothing of its labels.
        self.order: Ints = np.unique(np.array(keys), return_index=True)[1]

    @abstractmethod
    def build(self, places: Ints) -> list[Any]:
        """Return what a worker is sent."""

    @abstractmethod
    def name(self, place: int) -> str: ...

    @abstractmethod
    def trial(self, places: Ints | None = None) -> "Inputs":
        """Return some inputs as checks run them. By default, those of the preflight."""

    def patience(self, places: Ints) -> float:
        """Return how many times the time limit a call with these inputs may take."""
        return 1.0

    def sample(self, count: int | None = None, among: Ints | None = None) -> Ints:
        """Return the places of a few inputs, from the shortest to the longest."""
        among = self.order if among is None else among
        return among[preflight.choose(self.lengths[among], count or self.sampled)]

    def spacing(self, outputs: Floats, metric: str) -> float:
        return preflight.spacing(outputs, metric)

    def rounding(self, outputs: Floats, metric: str) -> float:
        return preflight.rounding(outputs, metric)

    def tolerance(self, outputs: Floats, metric: str, precision: str, device: str) -> float:
        return preflight.tolerance(outputs, metric, precision, device)

    def change(self, before: Floats, after: Floats, metric: str) -> float:
        return preflight.change(before, after, metric)

    def keys_at(self, places: Ints) -> list[str]:
        return [self.keys[place] for place in places]

    def blame(self, error: ModelError, places: Ints) -> ModelError:
        """Return a worker's error with the name of the input that caused it."""
        if error.index is not None:
            return error.naming(self.name(places[error.index]))
        if not isinstance(error, WorkerDiedError):
            return error
        others = f", or one of the {len(places) - 1} sent with it" if len(places) > 1 else ""
        return error.naming(self.name(places[0]) + others)


class WalkInputs(Inputs):
    noun, sampled = "walk", preflight.WALKS

    def __init__(self, request: Request, dataset: Walks) -> None:
        self._request, self._dataset = request, dataset
        keys = digests = dataset.digests(request.rows)
        if request.transform or request.frames is not None:
            frames = [None] * len(keys) if request.frames is None else request.frames
            keys = [
                fingerprint(digest, request.transform, None if chosen is None else chosen.tolist())
                for digest, chosen in zip(keys, frames, strict=True)
            ]
        lengths = dataset.walks["frames"].to_numpy()[request.rows]
        super().__init__(f"{dataset.name} {request.frames is None}", keys, digests, lengths)

    def build(self, places: Ints) -> list[WalkInput]:
        request = self._request
        walks = self._dataset.packed(request.rows[places])
        return [
            WalkInput(walk, request.transform, request.frames[place] if request.frames else None)
            for walk, place in zip(walks, places, strict=True)
        ]

    def trial(self, places: Ints | None = None) -> Inputs:
        places, request = self.sample() if places is None else places, self._request
        frames = request.frames and [request.frames[place] for place in places]
        return WalkInputs(replace(request, rows=request.rows[places], frames=frames), self._dataset)

    def name(self, place: int) -> str:
        frames = counted(self.lengths[place], "frame")
        changed = f", then {self._request.transform}" if self._request.transform else ""
        (name,) = walk_names(self._dataset.walks.iloc[self._request.rows[[place]]])
        return f"a walk of {frames}{changed} ({self._dataset.name} {name})"


class ClipInputs(Inputs):
    """Clips whose crops are to be described."""

    noun, sampled = "scene", 3

    def __init__(self, request: ClipRequest) -> None:
        self._request = request
        digests = [item.clip.digest for item in request.clips]
        keys = [
            fingerprint(
                *(digest, item.length, item.frames and list(item.frames)),
                item.crops and [instances_digest(truth) for truth in item.crops],
            )
            for digest, item in zip(digests, request.clips, strict=True)
        ]
        self.frames = sum(len(c.frames or c.crops or range(c.length)) for c in request.clips)
        lengths = np.array([item.length for item in request.clips])
        super().__init__(request.dataset, keys, digests, lengths)

    def patience(self, places: Ints) -> float:
        return max(1.0, float(self.lengths[places].sum()) / FRAMES_A_LIMIT)

    def build(self, places: Ints) -> list[ClipInput]:
        return [self._request.clips[place] for place in places]

    def name(self, place: int) -> str:
        return f"the scene {self._request.names[place]} of {self._request.dataset}"

    def trial(self, places: Ints | None = None) -> Inputs:
        """Return a few frames of a few clips, since a whole video is too long to run thrice."""
        places = self.sample() if places is None else places
        clips = [
            replace(item, frames=item.frames[:2])
            if item.frames
            else replace(item, crops=item.crops[:TRIAL_FRAMES])
            if item.crops
            else replace(item, length=min(item.length, TRIAL_FRAMES))
            for item in self.build(places)
        ]
        names = [self._request.names[place] for place in places]
        return type(self)(replace(self._request, clips=clips, names=names))


class DetectionInputs(ClipInputs):
    """Clips to segment or track. A change is the share of detections that are no longer there."""

    def spacing(self, outputs: Floats, metric: str) -> float:
        return 1.0

    def rounding(self, outputs: Floats, metric: str) -> float:
        return 0.0

    def tolerance(self, outputs: Floats, metric: str, precision: str, device: str) -> float:
        return preflight.TOLERATED

    def change(self, before: Floats, after: Floats, metric: str) -> float:
        sides = parse_detections(before), parse_detections(after)
        if not all(sides):
            return float(any(sides))
        names = pd.factorize(np.array([str(row[:3]) for side in sides for row in side]))[0]
        figures = np.array([[*row[3:8], row[8] ** 0.5] for side in sides for row in side])
        first, second = np.split(np.column_stack([names, figures]), [len(sides[0])])
        # The same frame, id and label; within a pixel; and within a point of confidence.
        reach = np.array([0, 1, 1, 1, 1, 0.01, 1])
        found = sum(bool((np.abs(second - row) <= reach).all(axis=1).any()) for row in first)
        return 1 - found / max(map(len, sides))


def instances_digest(truth: Instances) -> str:
    arrays: Sequence[Any] = (truth.boxes, truth.labels, truth.ids)
    return fingerprint(truth.frame, truth.masks, [array.tolist() for array in arrays])
