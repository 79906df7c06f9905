"""Calling a segmenter or a tracker, and checking what it returns."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from ...arrays import Floats
from ...plugin.clip import Clip, crops
from ...plugin.detections import Detections, checked_detections
from ...plugin.torch_support import to_numpy
from ...scenes import masks
from ..failures import ModelError
from ..messages import ClipInput
from .loaded_model import LoadedModel
from .output_checks import as_embedding, check_alike


@dataclass(frozen=True)
class ClipInference:
    """Runs a model on clips. Detections become bytes, so that the cache can hold them as arrays."""

    loaded: LoadedModel
    method: str

    def answer(self, batch: Sequence[ClipInput], batch_size: int) -> list[Floats]:
        return [self._describe(item) if item.crops else self._detect(item) for item in batch]

    def _detect(self, item: ClipInput) -> Any:
        clip = Clip(item.clip, item.length)
        frames = range(len(clip)) if item.frames is None else item.frames
        model: Any = self.loaded.model
        lines, count = [b"\n"], 0  # Never empty, even if nothing is found.
        with self.loaded.calling(self.method):
            if item.frames is None:
                found = (_tracked(output, clip) for output in model.track(clip))
            else:
                found = model.find(clip, frames)
            for count, detections in enumerate(islice(found, len(frames) + 1), 1):
                lines += _lines(frames[min(count, len(frames)) - 1], detections)
        if count != len(frames):
            gave = "too many" if count > len(frames) else f"only {count}"
            raise ModelError(
                f"{self.loaded.place(self.method)} gave {gave} frames of {len(frames)}",
                "Yield one Detections for each frame, and Detections() where there is nobody.",
            )
        return np.frombuffer(b"".join(lines), np.uint8)

    def _describe(self, item: ClipInput) -> Floats:
        assert item.crops
        clip, place, described = item.clip, self.loaded.place(self.method), []
        images = clip.decode([truth.frame for truth in item.crops])
        for image, truth in zip(images, item.crops, strict=True):
            for crop in crops(image, truth.decoded(clip.height, clip.width)):
                with self.loaded.calling(self.method):
                    output = to_numpy(self.loaded.model.describe(crop))  # type: ignore[attr-defined]
                described.append(as_embedding(output, place).reshape(1, -1))
                check_alike(described[-1].shape, described[0].shape, place)
        return np.stack(described)


def _tracked(output: object, clip: Clip) -> Detections:
    found = checked_detections(output, clip.height, clip.width)
    if len(found) and (found.ids is None or len(set(found.ids.tolist())) < len(found)):
        raise ValueError("Give `ids`, with a different one for each person in a frame.")
    return Detections(
        found.boxes, found.masks, found.scores, np.full(len(found), "person"), found.ids
    )


def _lines(frame: int, found: Detections) -> Iterator[bytes]:
    for index, (left, top, right, bottom) in enumerate(found.boxes.tolist()):
        mask = None if found.masks is None else found.masks[index]
        area = (right - left) * (bottom - top) if mask is None else int(np.count_nonzero(mask))
        row = [
            *(
                int(frame),
                "" if found.ids is None else str(found.ids[index]),
                str(found.labels[index]),
            ),
            *(left, top, right - left, bottom - top, float(found.scores[index]), area),
            None if mask is None else masks.encode(mask).decode(),
        ]
        yield json.dumps(row).encode() + b"\n"
