"""A request's inputs, on the driver, which alone can say whose walks they are."""

from collections.abc import Sequence

import numpy as np

from ..arrays import Ints
from ..data.naming import walk_names
from ..data.store import Dataset
from ..hashing import fingerprint
from .failures import ModelError
from .pool import WorkerDiedError
from .requests import Request
from .worker import Input


class Inputs:
    """Inputs are picked by their place in the request."""

    def __init__(self, request: Request, dataset: Dataset) -> None:
        self._request, self._dataset = request, dataset
        self.lengths: Ints = dataset.walks["frames"].to_numpy()[request.rows]
        self.keys: list[str] = dataset.walks["digest"].iloc[request.rows].tolist()
        """What each is called in the cache: a hash of its content and of what is done to it."""
        if request.transform or request.frames is not None:
            frames = [None] * len(self.keys) if request.frames is None else request.frames
            self.keys = [
                fingerprint(digest, request.transform, None if chosen is None else chosen.tolist())
                for digest, chosen in zip(self.keys, frames, strict=True)
            ]
        # Each distinct input once, in the order of its hash, which says nothing of its labels.
        self.order: Ints = np.unique(np.array(self.keys), return_index=True)[1]

    def keys_at(self, places: Ints) -> list[str]:
        return [self.keys[place] for place in places]

    def build(self, places: Ints) -> list[Input]:
        request = self._request
        walks = self._dataset.packed(request.rows[places])
        return [
            Input(
                walk, request.transform, None if request.frames is None else request.frames[place]
            )
            for walk, place in zip(walks, places, strict=True)
        ]

    def blame(self, error: ModelError, places: Ints) -> ModelError:
        """Return a worker's error with the name of the walk that caused it."""
        if error.index is not None:
            return error.naming(self.name(places[error.index]))
        if not isinstance(error, WorkerDiedError):
            return error
        if len(places) == 1:
            return error.naming(self.name(places[0]))
        return error.naming(f"one of {len(places)} walks ({self._names(places[:3])}, ...)")

    def name(self, place: int) -> str:
        frames = f"{self.lengths[place]} frame{'s' * int(self.lengths[place] != 1)}"
        changed = f", then {self._request.transform}" if self._request.transform else ""
        return f"a walk of {frames}{changed} ({self._names([place])})"

    def _names(self, places: Ints | Sequence[int]) -> str:
        walks = self._dataset.walks.iloc[self._request.rows[places]]
        return f"{self._dataset.name} {', '.join(walk_names(walks))}"
