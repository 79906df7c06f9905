"""The base class of the kinds that score scenes, and the requests that they make."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from ....harness.arrays import Ints
from ....harness.execution.messages import AnyTraining, ClipInput, ClipRequest
from ....harness.execution.model_runner import ModelRunner
from ....harness.plugin.training import FrameExamples, Instances
from ....harness.plugin.traits import Traits
from ....harness.scenes import annotations
from ....harness.scenes.frames import AnnotatedFrames
from ...dataset_view import Composition, DatasetView, Unit
from ...split import InapplicableError, Split
from ..kind import Kind

if TYPE_CHECKING:
    from ...scene_split import SceneSplit

Arrangement = Literal["side-by-side", "crossing", "following", "apart"]


class SceneKind(Kind):
    """A kind that tests on annotated scenes, or on scenes that it composes from single walks.

    Its keys apply only to composed scenes.

    Attributes:
        seed: Decides which walks are used, and which are put together.
        walkers: The numbers of people that a scene may have.
        arrangements: How the people may move relative to each other.
        most_walks: The most walks that are composed, for segmentation, tracking and reid.
        frames_per_scene: The frames of each scene that a segmenter is trained or scored on.
    """

    unit: ClassVar[Unit] = "scene"
    in_scenes: ClassVar[bool] = True

    seed: int = Field(default=0, ge=0)
    walkers: tuple[Annotated[int, Field(ge=1, le=8)], ...] = Field(default=(2, 3), min_length=1)
    arrangements: tuple[Arrangement, ...] = Field(
        default=("side-by-side", "crossing", "following"), min_length=1
    )
    most_walks: int = Field(default=500, ge=2)
    frames_per_scene: int = Field(default=4, ge=1)

    def check(self, walks: pd.DataFrame, split: Split) -> None:
        if not len(split.probes):
            raise InapplicableError("this data has none of its test scenes")

    def scenes_of(self, data: DatasetView, rows: Ints, *, limited: bool = True) -> "SceneSplit":
        """Return the scenes of some rows. With `limited`, at most `most_walks` are composed."""
        if data.composed and limited:
            priority = np.random.default_rng(self.seed).random(len(rows))
            rows = np.sort(rows[np.argsort(priority)[: self.most_walks]])
        composition = Composition(self.seed, self.walkers, self.arrangements)
        return data.staged(self.unit, rows, composition)

    def test_scenes(self, data: DatasetView, split: Split) -> "SceneSplit":
        """Return the scenes that the submission is scored on."""
        return self.scenes_of(data, split.probes)

    def variant(
        self, data: DatasetView, split: Split, roles: Mapping[str, Traits]
    ) -> dict[str, Any]:
        return {"scenes": self.test_scenes(data, split).signature()}

    def annotated_items(self, data: DatasetView, scene_split: "SceneSplit") -> pd.DataFrame:
        """Return the clips. In a composed one, only a few frames count as annotated."""
        from ....harness.scenes.drawing.pictures import evenly_spaced

        if not data.composed:
            return scene_split.items
        some = [
            evenly_spaced(frames, self.frames_per_scene) for frames in scene_split.items["frames"]
        ]
        return scene_split.items.assign(annotated=pd.Series(some, scene_split.items.index))

    def training(
        self, data: DatasetView, split: Split, role: str, height: int
    ) -> AnyTraining | None:
        if role not in ("segmenter", "tracker"):
            return super().training(data, split, role, height)
        if not len(split.train):
            return None
        scene_split = self.scenes_of(data, split.train)
        return frame_examples(scene_split, self.annotated_items(data, scene_split))


def frame_examples(scene_split: "SceneSplit", items: pd.DataFrame) -> FrameExamples:
    """Return the annotated frames of some clips, as a segmenter's training data."""
    frames, truth = AnnotatedFrames(items), scene_split.truth
    truth = frames.keep(truth[(truth["label"] != annotations.IGNORED) & ~truth["crowd"]])
    truth = truth[(truth["width"] > 0) & (truth["height"] > 0)]
    names = sorted(truth["label"].unique(), key=lambda name: (name != annotations.PERSON, name))
    labels = pd.Index(names).get_indexer(pd.Index(truth["label"])) + 1
    appearances = scene_split.appearances(truth)
    ids = pd.factorize(appearances.where(appearances != ""))[0]
    found = dict(instances(truth, labels, ids))
    masked = truth["mask"].notna().all()
    clips = {item: scene_split.scenes.clip(item) for item in items.index}

    def empty(frame: int) -> Instances:
        return Instances(frame, np.zeros((0, 4)), [] if masked else None, ids[:0], ids[:0])

    places = zip(frames.item.tolist(), frames.frame.tolist(), strict=True)
    examples = [(clips[item], found.get((item, frame)) or empty(frame)) for item, frame in places]
    return FrameExamples(examples, ["background", *names])


def instances(truth: pd.DataFrame, labels: Ints, ids: Ints) -> Iterator[tuple[Any, Instances]]:
    """Yield each `(item, frame)` that has rows, with those rows as they go to a worker."""
    corners = annotations.boxes(truth).copy()
    corners[:, 2:] += corners[:, :2]
    masks = truth["mask"].to_numpy()
    key: Any
    for key, rows in truth.groupby(["item", "frame"]).indices.items():
        held = None if any(mask is None for mask in masks[rows]) else masks[rows].tolist()
        yield key, Instances(int(key[1]), corners[rows], held, labels[rows], ids[rows])


def clip_request(
    role: str, scene_split: "SceneSplit", items: pd.DataFrame, **parts: Mapping[int, Any]
) -> ClipRequest:
    """Ask for the items' whole clips, or for the `frames` or `crops` of each."""
    clips = [
        ClipInput(clip, clip.frames, **{name: part[item] for name, part in parts.items()})
        for item in items.index
        for clip in [scene_split.scenes.clip(item)]
    ]
    return ClipRequest(role, scene_split.name, clips, items["name"].tolist())


def segmentation_request(scene_split: "SceneSplit", items: pd.DataFrame) -> ClipRequest:
    """Ask the segmenter for the people in the annotated frames of some clips."""
    frames = AnnotatedFrames(items)
    wanted: Any = pd.Series(frames.frame).groupby(frames.item).agg(list).to_dict()
    return clip_request("segmenter", scene_split, items, frames=wanted)


def tracks_of(model: ModelRunner, scene_split: "SceneSplit", items: pd.DataFrame) -> pd.DataFrame:
    """Run the tracker on some clips, and return its tracks as a table of annotations."""
    request = clip_request("tracker", scene_split, items)
    return model.detections(request, items.index.tolist(), "tracking")


def require_tracker_method(roles: Mapping[str, Traits], method: str) -> None:
    """Raise InapplicableError if the submission's tracker lacks a method."""
    if method not in roles["tracker"].methods:
        raise InapplicableError(f"it needs the tracker's {method}(), which the file doesn't define")
