"""The two ways to find the people in videos: background subtraction, and a submission."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, compress, groupby, islice
from math import ceil, floor
from typing import NoReturn, Protocol

import cv2
import numpy as np

from ....harness.arrays import Floats, Pixels
from ....harness.data.forms import BACKGROUND
from ....harness.data.packing import map_walks
from ....harness.data.readers.video_walks import Video
from ....harness.errors import GaitbenchError
from ....harness.execution.backends import single_engine
from ....harness.execution.engine import Answer
from ....harness.execution.messages import ClipInput, ClipRequest, parse_detections
from ....harness.execution.worker.video_part import VideoPart, video_parts
from ....harness.observer import Observer
from ....harness.plugin.source import Source
from ....harness.plugin.traits import Description
from ....harness.plurals import counted
from ....harness.process_pool import ProcessPool
from ....harness.progress import Progress
from ....harness.scenes import annotations, masks
from .mask_checks import are_shadows, clothes_colours, outline_contrast
from .passes import Instance, VideoMasks

_LEAST_SCORE = 0.5

Segmented = VideoMasks | GaitbenchError | None
"""A video's people, or why they can't be found. It is None for a video that shows masks."""


class VideoSegmenter(Protocol):
    """Yields what it finds in each video, in order."""

    def __call__(
        self, videos: Sequence[Video], pool: ProcessPool, progress: Progress
    ) -> Iterator[Segmented]: ...


def subtract_background(
    videos: Sequence[Video], pool: ProcessPool, progress: Progress
) -> Iterator[Segmented]:
    """The `VideoSegmenter` for a fixed camera. It needs no model."""
    return map_walks(_subtracted, videos, "Subtracting backgrounds", pool, progress)


def _subtracted(video: Video) -> VideoMasks | None:
    frames, instances = video.walkers(), []
    if not video.in_colour():
        return None
    for number, (frame, found) in enumerate(frames):
        size = number + 1, len(frame), frame.shape[1]
        for mask in found:
            if box := _upright_box(mask):
                colours = clothes_colours(frame, mask)
                instances.append(Instance(number, masks.encode(mask > 0), box, colours))
    return VideoMasks(BACKGROUND, *size, instances, must_cross=not video.empty, shaken=video.drifts)


def _upright_box(mask: Pixels) -> masks.Box | None:
    """Return a walker's box without any long shadow on the ground, or None for a shadow alone."""
    left, top, width, height = cv2.boundingRect(mask)
    columns = np.count_nonzero(mask[top : top + height], axis=0)
    if 4 * columns.max() < width:
        return None
    trunk, right = int(columns.argmax()), left + width
    left, right = max(left, trunk - height // 2), min(right, trunk + height // 2)
    return left, top, right - left, height


@dataclass(frozen=True)
class SubmissionSegmenter:
    """The `VideoSegmenter` that runs a submission's tracker, or else its segmenter.

    Each part of a video is one input of the engine. So the workers share a long video, and an
    interrupted run resumes from the cache.
    """

    source: Source
    workers: int | None
    observer: Observer
    address: str | None = None
    optimise: bool = True

    def __call__(
        self, videos: Sequence[Video], pool: ProcessPool, progress: Progress
    ) -> Iterator[Segmented]:
        read = list(map_walks(_parts, videos, "Reading videos", pool, progress))
        parts = list(chain.from_iterable(each for each in read if isinstance(each, list)))
        if not parts:
            yield from (each for each in read if not isinstance(each, list))
            return
        with single_engine(
            self.source,
            self.workers,
            _no_walks,
            self.observer,
            self.address,
            optimise=self.optimise,
        ) as engine:
            role = self._role(engine.description)
            name = engine.description.roles[role].name
            clips = [
                ClipInput(part, part.frames, range(part.frames) if role == "segmenter" else None)
                for part in parts
            ]
            names = [f"at frame {part.start} in {part.file.where}" for part in parts]
            answer = engine.answer(ClipRequest(role, "your videos", clips, names), {}, 0, name)
            keys = iter(answer.inputs.keys)
            for each in read:
                if isinstance(each, list):
                    yield self._found(name, each, answer, list(islice(keys, len(each))))
                else:
                    yield each

    def _role(self, description: Description) -> str:
        roles, file = description.roles, self.source.path.name
        tracks = "tracker" in roles and "track" in roles["tracker"].methods
        role = "tracker" if tracks else "segmenter"
        if role not in roles:
            raise GaitbenchError(f"{file} has no segmenter or tracker. Give another --segmenter.")
        for needed in description.needed(role):
            if roles[needed].fits:
                raise GaitbenchError(
                    f"The {needed} in {file} must be trained, and videos have no labels. Load its "
                    "weights in __init__ and set `trainable = False`, or give another --segmenter."
                )
        return role

    def _found(
        self, name: str, parts: list[VideoPart], answer: Answer, keys: list[str]
    ) -> VideoMasks:
        instances, contrasts = [], list[float]()
        for part, output in zip(parts, answer.cache.outputs(keys), strict=True):
            people = groupby(self._people(part, output), lambda each: each.frame)
            by_frame = {frame - part.start: list(group) for frame, group in people}
            for image, group in zip(part.decode(list(by_frame)), by_frame.values(), strict=True):
                for each in group:
                    mask = masks.decode(each.mask, part.height, part.width).view(np.uint8)
                    instances.append(each._replace(colours=clothes_colours(image, mask)))
                    contrasts.append(outline_contrast(image, mask))
        if (shadows := are_shadows(contrasts)).any():
            self.observer.say(
                f"Left out {counted(shadows.sum(), 'mask')} in {parts[0].file.where}, from frame "
                f"{instances[shadows.argmax()].frame}. Their outline is as faint as a shadow's."
            )
        frames, kept = sum(part.frames for part in parts), list(compress(instances, ~shadows))
        return VideoMasks(name, frames, parts[0].height, parts[0].width, kept)

    def _people(self, part: VideoPart, output: Floats) -> Iterator[Instance]:
        for frame, identity, label, x, _, across, _, score, area, text in parse_detections(output):
            if score < _LEAST_SCORE or annotations.as_label(label) != annotations.PERSON:
                continue
            if text is None:
                raise GaitbenchError(
                    f"{self.source.path.name} gives only boxes, which hold no silhouettes. "
                    "Return `masks` too, or give another --segmenter."
                )
            if area:
                left, top, width, height = masks.box(text.encode(), part.height, part.width)
                # The mask of someone at the picture's edge may stop short of it. Their box doesn't.
                left, right = min(left, floor(x)), max(left + width, ceil(x + across))
                box = left, top, right - left, height
                tracked = (part.start, identity) if identity else None
                yield Instance(part.start + frame, text.encode(), box, tracked=tracked)


def _parts(video: Video) -> list[VideoPart] | None:
    return video_parts(video.file) if video.in_colour() else None


def _no_walks(dataset: str, height: int, inputs: tuple[str, ...]) -> NoReturn:
    raise AssertionError("A segmenter reads no walks.")
