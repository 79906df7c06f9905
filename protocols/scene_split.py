"""The scenes of one side of a protocol, and the walks that can be taken from them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Literal, SupportsIndex

import numpy as np
import pandas as pd

from ..harness.arrays import Ints
from ..harness.data.packed_walk import PackedWalk
from ..harness.hashing import fingerprint
from ..harness.progress import Progress
from ..harness.scenes import annotations
from ..harness.scenes.composition import clip
from ..harness.scenes.composition.composed import ComposedScenes
from ..harness.scenes.composition.tracks import Everyone, aligned_walk, track_patches
from ..harness.scenes.scenes import Scenes

Masks = Literal["whole", "visible"]


@dataclass(frozen=True, eq=False)
class TakenWalks:
    """Walks in memory. `present` says which of the stage's people they are."""

    name: str
    walks: pd.DataFrame
    present: Ints
    held: list[PackedWalk]

    def digests(self, rows: Iterable[SupportsIndex]) -> list[str]:
        return [self.held[row].digest for row in rows]

    def packed(self, rows: Iterable[SupportsIndex]) -> list[PackedWalk]:
        return [self.held[row] for row in rows]


class SceneSplit(ABC):
    """`items` are indexed by their numbers. `people` has `item`, `identity` and walk labels."""

    true_masks: tuple[Masks, ...]

    def __init__(self, name: str, scenes: Scenes, items: pd.DataFrame, progress: Progress) -> None:
        self.name, self.scenes, self.items, self._progress = name, scenes, items, progress

    @property
    @abstractmethod
    def people(self) -> pd.DataFrame: ...

    @cached_property
    def truth(self) -> pd.DataFrame:
        return self.scenes.truth(self.items.index.tolist())

    @abstractmethod
    def signature(self) -> str:
        """Return a hash that is the same wherever the scenes and their truth are."""

    @abstractmethod
    def appearances(self, truth: pd.DataFrame) -> "pd.Series[str]":
        """Return a name for each row that is the same where a person looks the same, or ""."""

    @abstractmethod
    def true_walks(self, masks: Masks, height: int, *, hidden: bool = False) -> TakenWalks:
        """Return each person's walk from the truth, in one of `true_masks`.

        With `hidden`, visible masks come with the pixels where other people are visible.
        """

    def walks_from(
        self, tracks: pd.DataFrame, height: int, in_view: pd.DataFrame | None = None
    ) -> TakenWalks:
        """Return each person's walk from annotations that carry the true identities.

        Where a mask of `in_view` lies outside the person's own, the walk has hidden pixels.
        """
        rows = tracks.groupby(["item", "identity"]).indices

        def walk(item: int, identity: str, everyone: Everyone) -> PackedWalk | None:
            if (item, identity) not in rows:
                return None
            return self._aligned(
                item, identity, tracks.iloc[rows[item, identity]], height, everyone
            )

        return self._taken(walk, in_view)

    @abstractmethod
    def _aligned(
        self, item: int, identity: str, track: pd.DataFrame, height: int, everyone: Everyone
    ) -> PackedWalk | None: ...

    def _taken(
        self, walk: Callable[[int, str, Everyone], PackedWalk | None], in_view: pd.DataFrame | None
    ) -> TakenWalks:
        rows: Any = {} if in_view is None else in_view.groupby("item").indices

        @lru_cache(maxsize=1)
        def everyone(item: int) -> Everyone:
            if in_view is None or item not in rows:
                return None
            frame = self.scenes.clip(item)
            return dict(track_patches(in_view.iloc[rows[item]], frame.height, frame.width))

        found = {}
        people = self.people[["item", "identity"]].itertuples(False, None)
        for place, (item, identity) in enumerate(people):
            if taken := walk(item, identity, everyone(item)):
                found[place] = taken
            self._progress("Taking walks from scenes", place + 1, len(self.people))
        held = list(found.values())
        walks = self.people.iloc[list(found)].reset_index(drop=True)
        walks = walks.assign(frames=[w.frames for w in held], digest=[w.digest for w in held])
        # Each name gets a preflight, so a model is checked on walks that have hidden pixels too.
        name = "scenes with hidden pixels" if any(w.inputs for w in held) else "scenes"
        return TakenWalks(f"{self.name} {name}", walks, np.array(list(found), np.int64), held)


class ComposedSceneSplit(SceneSplit):
    true_masks = ("whole", "visible")

    def __init__(self, name: str, scenes: ComposedScenes, progress: Progress) -> None:
        super().__init__(name, scenes, scenes.items, progress)
        self._composed = scenes

    @cached_property
    def people(self) -> pd.DataFrame:
        labels = self.items.assign(condition="", run=self.items["name"])
        return self._composed.people.join(
            labels[["condition", "run", "view", "walkers"]], on="item"
        )

    def signature(self) -> str:
        # Not the pixels, which differ a little between processors.
        shapes = self.items[["frames", "height", "width", "walkers"]].to_numpy().tolist()
        return fingerprint(clip.VERSION, shapes)

    def appearances(self, truth: pd.DataFrame) -> "pd.Series[str]":
        return _within_item(self.items, truth)  # People are dressed anew for each scene.

    def true_walks(self, masks: Masks, height: int, *, hidden: bool = False) -> TakenWalks:
        return self._taken(
            lambda item, who, everyone: self._composed.walk(item, who, masks, height, everyone),
            self.truth if hidden and masks == "visible" else None,
        )

    def _aligned(
        self, item: int, identity: str, track: pd.DataFrame, height: int, everyone: Everyone
    ) -> PackedWalk | None:
        return self._composed.track_walk(item, identity, track, height, everyone)


class AnnotatedSceneSplit(SceneSplit):
    true_masks = ("visible",)

    def __init__(
        self, name: str, scenes: Scenes, items: Any, people: pd.DataFrame, progress: Progress
    ) -> None:
        super().__init__(name, scenes, scenes.items.loc[np.sort(items)], progress)
        self._people = people

    @property
    def people(self) -> pd.DataFrame:
        return self._people

    def signature(self) -> str:
        names = self.items["name"]
        truth = annotations.as_text(self.truth.assign(item=self.truth["item"].map(names)))
        digests = dict(zip(names, self.items["digest"], strict=True))
        return fingerprint(digests, sorted(truth.to_numpy().tolist()))

    def appearances(self, truth: pd.DataFrame) -> "pd.Series[str]":
        return truth["subject"].where(truth["subject"] != "", _within_item(self.items, truth))

    def true_walks(self, masks: Masks, height: int, *, hidden: bool = False) -> TakenWalks:
        masked = self.truth[self.truth["mask"].notna()]
        return self.walks_from(masked, height, annotations.people(masked) if hidden else None)

    def _aligned(
        self, item: int, identity: str, track: pd.DataFrame, height: int, everyone: Everyone
    ) -> PackedWalk | None:
        frame = self.scenes.clip(item)
        return aligned_walk(track, frame.height, frame.width, height, everyone)


def _within_item(items: pd.DataFrame, truth: pd.DataFrame) -> "pd.Series[str]":
    names = truth["item"].map(items["name"]).astype("str") + "/" + truth["identity"]
    return names.where(truth["identity"] != "", "")
