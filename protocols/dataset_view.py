"""A data set as protocols use it: as single walks, and as scenes.

Single walks are composed into scenes, and annotated scenes give single walks, so each kind of
protocol runs on both.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from ..harness.arrays import Ints
from ..harness.data import forms
from ..harness.data.modalities.colour import ColourStore
from ..harness.data.modalities.packed_poses import PoseStore
from ..harness.data.store.dataset import BASE_HEIGHT, Dataset, dataset_info, dataset_names
from ..harness.execution.messages import Walks
from ..harness.hashing import fingerprint
from ..harness.progress import Progress
from . import content, datasets
from .content import Content
from .datasets import generated
from .inputs.dataset_inputs import absence, declared, open_input
from .inputs.synchronise import SynchronisedWalks
from .split import InapplicableError, Split

if TYPE_CHECKING:
    from .scene_split import SceneSplit

Unit = Literal["walk", "scene"]
"""What a protocol's selections choose among."""

FOLDS = 10


@dataclass(frozen=True)
class Composition:
    """How single walks are put into scenes."""

    seed: int
    walkers: tuple[int, ...]
    arrangements: tuple[str, ...]


class DatasetView(ABC):
    composed: bool

    def __init__(self, name: str, progress: Progress) -> None:
        self.name, self._progress = name, progress
        self.walks = cache(self._walks)
        self._staged = cache(self._stage)

    def has(self, inputs: tuple[str, ...]) -> bool:
        """Tell whether every walk has these inputs."""
        try:
            self.check_inputs(inputs)
        except InapplicableError:
            return False
        return True

    def check_inputs(
        self, inputs: tuple[str, ...], split: Split | None = None, *, by_frame: bool = False
    ) -> None:
        """Raise InapplicableError unless a split's walks, or else all, have a model's `inputs`.

        With `by_frame`, they must have them for just the frames that `table` counts.
        """
        if more := [kind for kind in declared(inputs) if kind != "silhouettes"]:
            raise InapplicableError(f"the model reads {more[0]}, which scenes' walks don't have")

    def walks_with(self, height: int, inputs: tuple[str, ...]) -> Walks:
        self.check_inputs(inputs)
        return self.walks(height)

    @property
    def synthetic(self) -> bool:
        return dataset_info(self.name).synthetic

    def form(self, inputs: tuple[str, ...]) -> tuple[str, ...]:
        """Return the forms of the data that a model with these `inputs` reads."""
        return ()

    def content(
        self, unit: Unit, rows: Ints, inputs: tuple[str, ...], heights: Collection[int] = ()
    ) -> Content:
        """Describe what models read of some rows of `table(unit)`, which must have the `inputs`."""
        return Content()

    @abstractmethod
    def table(self, unit: Unit) -> pd.DataFrame:
        """Return the table that selections are made from."""

    @abstractmethod
    def duplicates(self, unit: Unit) -> pd.DataFrame: ...

    def staged(self, unit: Unit, rows: Ints, composition: Composition) -> "SceneSplit":
        """Return the scenes that show some rows of `table(unit)`."""
        return self._staged(unit, tuple(rows.tolist()), composition)

    @abstractmethod
    def _walks(self, height: int) -> Walks: ...

    @abstractmethod
    def _stage(
        self, unit: Unit, rows: tuple[int, ...], composition: Composition
    ) -> "SceneSplit": ...


class SingleWalks(DatasetView):
    composed = True

    def __init__(self, name: str, progress: Progress) -> None:
        super().__init__(name, progress)
        self._dataset = datasets.load(name, progress=progress)
        self._input = cache(lambda kind: open_input(kind, self._dataset, progress))
        self._with_inputs = cache(self._join)

    def check_inputs(
        self, inputs: tuple[str, ...], split: Split | None = None, *, by_frame: bool = False
    ) -> None:
        walks = self.walks_with(BASE_HEIGHT, inputs)
        if not isinstance(walks, SynchronisedWalks):
            return
        rows = np.arange(len(walks.walks))
        if split is not None:
            sides = (
                side for pairing in split.pairings for side in (pairing.gallery, pairing.probes)
            )
            rows = np.unique(np.concatenate([split.train, *sides]))
        walks.check(rows)
        if by_frame and "pose" in inputs:
            walks.check_frames(rows)

    def walks_with(self, height: int, inputs: tuple[str, ...]) -> Walks:
        kinds = declared(inputs)
        for kind in reversed(kinds):
            if reason := absence(kind, self._dataset):
                raise InapplicableError(reason)
        if kinds == ("silhouettes",):
            return self.walks(height)
        return self._with_inputs(height if "silhouettes" in kinds else None, kinds)

    def form(self, inputs: tuple[str, ...]) -> tuple[str, ...]:
        main = forms.form_of(self._dataset.info, self._dataset.folder)
        by_kind = {"silhouettes": main, "rgb": forms.COLOUR, "pose": forms.POSES}
        return tuple(by_kind[kind] for kind in declared(inputs) if kind in by_kind)

    def content(
        self, unit: Unit, rows: Ints, inputs: tuple[str, ...], heights: Collection[int] = ()
    ) -> Content:
        kinds, progress, found, frames = declared(inputs), self._progress, {}, None
        if "silhouettes" in kinds:
            found["silhouettes"] = content.of_silhouettes(self._dataset, rows, progress)
            # Two copies that are equal at 64 may differ above: small pickles are only enlarged.
            for height in (height for height in heights if height > BASE_HEIGHT):
                larger = content.of_silhouettes(self._walks(height), rows, progress)
                found[f"silhouettes {height} high"] = larger
        for kind in (kind for kind in kinds if kind != "silhouettes"):
            store = self._input(kind).store
            if isinstance(store, PoseStore):
                found["poses"] = content.of_poses(self.name, store, rows, progress)
                if "silhouettes" not in kinds:  # As if they had been added alone.
                    frames = [store.blocks.frames[row] for row in rows]
            elif isinstance(store, ColourStore):
                found["colours"] = content.of_colour(self.name, store, rows, progress)
            elif self._dataset.info.layout != generated.NAME:  # The silhouettes tell the recipe.
                found[kind] = content.of_digests(store, rows)
        return Content(self.form(inputs), found, frames)

    def _join(self, height: int | None, kinds: tuple[str, ...]) -> SynchronisedWalks:
        inputs = {kind: self._input(kind) for kind in kinds if kind != "silhouettes"}
        return SynchronisedWalks(
            self._dataset, None if height is None else self._walks(height), inputs
        )

    def table(self, unit: Unit) -> pd.DataFrame:
        return self._dataset.walks

    def duplicates(self, unit: Unit) -> pd.DataFrame:
        return self._dataset.duplicates

    def _walks(self, height: int) -> Dataset:
        if height == BASE_HEIGHT:
            return self._dataset
        return datasets.load(self.name, height=height, progress=self._progress)

    def _stage(self, unit: Unit, rows: tuple[int, ...], composition: Composition) -> "SceneSplit":
        from ..harness.scenes.composition.composed import ComposedScenes
        from .datasets.unaligned import load_masks
        from .scene_split import ComposedSceneSplit

        masks = load_masks(self.name, self._progress)
        settings: dict[str, Any] = vars(composition) | {"progress": self._progress}
        scenes = ComposedScenes(self._dataset.walks, masks, rows, **settings)
        return ComposedSceneSplit(self.name, scenes, self._progress)


class AnnotatedScenes(DatasetView):
    """Its walks are its named people, one for each clip that they are outlined in."""

    composed = False

    def __init__(self, name: str, progress: Progress) -> None:
        from ..harness.scenes.store.scene_set import open_scenes

        super().__init__(name, progress)
        self._scenes = open_scenes(name)

    def table(self, unit: Unit) -> pd.DataFrame:
        return self._items if unit == "scene" else self.walks(BASE_HEIGHT).walks

    def duplicates(self, unit: Unit) -> pd.DataFrame:
        table = self.table(unit)
        rows = pd.Series(np.arange(len(table)))
        first = rows.groupby(table["digest"].to_numpy()).transform("first")
        pairs = pd.DataFrame({"first": first, "second": rows, "shared": table["frames"]})
        return pairs[first != rows]

    def form(self, inputs: tuple[str, ...]) -> tuple[str, ...]:
        return (forms.SCENES,)

    def content(
        self, unit: Unit, rows: Ints, inputs: tuple[str, ...], heights: Collection[int] = ()
    ) -> Content:
        items = rows if unit == "scene" else self.table(unit)["item"].to_numpy()[rows]
        return Content(self.form(inputs), {"scenes": content.of_scenes(self._scenes, items)})

    @cached_property
    def _items(self) -> pd.DataFrame:
        items = self._scenes.items
        labels = ("subject", "condition", "view", "role", "camera")
        # Folds follow the names' hashes, so that they mix places that the names would keep apart.
        order = np.argsort([fingerprint(name) for name in items["name"]]).argsort()
        return items.assign(
            **{label: "" for label in labels if label not in items},
            run=items["name"],
            source=items["name"],
            walkers=items["walkers"].astype("str"),
            fold=(order % FOLDS + 1).astype(str),
            intensity=0.0,
        )

    def _walks(self, height: int) -> Walks:
        from ..harness.scenes import annotations
        from .scene_split import AnnotatedSceneSplit

        truth = annotations.people(self._scenes.truth(self._items.index.tolist()))
        named = truth[(truth["subject"] != "") & truth["mask"].notna()]
        people = named[["item", "identity", "subject"]].drop_duplicates(["item", "identity"])
        if people.empty:
            raise InapplicableError("it needs masks whose people are named, and this data has none")
        labels = self._items.drop(columns=["subject", "frames", "digest"])
        people = people.join(labels, on="item").reset_index(drop=True)
        stage = AnnotatedSceneSplit(
            self.name, self._scenes, people["item"].unique(), people, self._progress
        )
        return stage.true_walks("visible", height)

    def _stage(self, unit: Unit, rows: tuple[int, ...], composition: Composition) -> "SceneSplit":
        from .scene_split import AnnotatedSceneSplit

        chosen = self.table(unit).iloc[list(rows)]
        items, people = (chosen.index, chosen[:0]) if unit == "scene" else (chosen["item"], chosen)
        return AnnotatedSceneSplit(self.name, self._scenes, items.unique(), people, self._progress)


def open_dataset_view(name: str, progress: Progress) -> DatasetView:
    from ..harness.scenes.store.scene_set import is_scene_set

    scenes = name in dataset_names() and is_scene_set(name)
    return (AnnotatedScenes if scenes else SingleWalks)(name, progress)
