"""Calling a recognizer or a classifier, and checking what it returns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...arrays import Floats
from ...data.hidden import HIDDEN, PackedHidden
from ...plugin.models import ROLES
from ...plugin.torch_support import to_numpy
from ...plugin.walk import Walk
from ..failures import ModelError
from ..messages import WalkInput
from .loaded_model import LoadedModel
from .output_checks import as_embedding, as_scores, as_similarities, check_alike


def own_distances(loaded: LoadedModel, first: Floats, second: Floats) -> Floats:
    """Call a recognizer's `distances`, or a tracker's `similarity`, on two stacks of outputs."""
    method = "similarity" if loaded.role == "tracker" else "distances"
    with loaded.calling(method):
        output = to_numpy(getattr(loaded.model, method)(np.array(first), np.array(second)))
    return as_similarities(output, (len(first), len(second)), loaded.place(method))


@dataclass(frozen=True)
class WalkInference:
    """Runs a model on walks. `classes` is a classifier's number of classes, or None."""

    loaded: LoadedModel
    classes: int | None

    @property
    def method(self) -> str:
        single, batch = ROLES[self.loaded.role].methods
        return batch if batch in self.loaded.traits.methods else single

    def answer(self, batch: Sequence[WalkInput], batch_size: int) -> list[Floats]:
        """Return `[outputs, ...]` for each input."""
        walks, place = [self._walk(item) for item in batch], self.loaded.place(self.method)
        if self.classes is not None:
            return [
                as_scores(output, self.classes, len(walk), item.frames, place)
                for output, walk, item in zip(self._call(walks), walks, batch, strict=True)
            ]
        groups = [
            [walk] if item.frames is None else [self._frame(walk, item, k) for k in item.frames]
            for walk, item in zip(walks, batch, strict=True)
        ]
        flat = [walk for group in groups for walk in group]
        embeddings = [
            as_embedding(output, place)
            for first in range(0, len(flat), batch_size)
            for output in self._call(flat[first : first + batch_size])
        ]
        for embedding in embeddings:
            check_alike(embedding.shape, embeddings[0].shape, place)
        ends = np.cumsum([len(group) for group in groups])
        return np.split(np.stack(embeddings), ends[:-1])

    def _call(self, walks: list[Walk]) -> list[object]:
        with self.loaded.calling(self.method):
            method = getattr(self.loaded.model, ROLES[self.loaded.role].methods[1])
            outputs = [to_numpy(output) for output in to_numpy(method(walks))]
        if len(outputs) != len(walks):
            raise ModelError(
                f"{self.loaded.place(self.method)} returned {len(outputs)} outputs from a batch "
                f"of {len(walks)}",
                "Return one for each walk, with the walks along the first axis.",
            )
        return outputs

    def _walk(self, item: WalkInput) -> Walk:
        pixels, content = item.walk.unpack(self.loaded.traits.size[1]), int(item.walk.digest, 16)
        if item.transform:
            # Not seeded by the run, so that every submission meets the same changes.
            pixels = item.transform(pixels, np.random.default_rng(content))
        inputs = dict(item.walk.inputs)
        if HIDDEN not in self.loaded.traits.inputs:
            inputs[HIDDEN] = PackedHidden(None)  # Otherwise it would read that nothing is hidden.
        walk = Walk(pixels, [content, self.loaded.seed], inputs.values())
        if item.frames is not None:
            walk.wanted = np.isin(np.arange(len(walk)), item.frames)
        return walk

    def _frame(self, walk: Walk, item: WalkInput, frame: int) -> Walk:
        entropy = [int(item.walk.digest, 16), self.loaded.seed, int(frame)]
        return walk.part(slice(frame, frame + 1), entropy)
