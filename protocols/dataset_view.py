"""A data set as protocols use it: as single walks, and as scenes.

Single walks are composed into scenes, and annotated scenes give single walks, so each kind of
protocol runs on both.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from ..harness.arrays import Ints
from ..harness.data import forms
from ..harness.data.hidden import HIDDEN
from ..harness.data.modalities.modality import BlockStore
from ..harness.data.modalities.registry import get_modality, modalities, sent_inputs
from ..harness.data.store.dataset import BASE_HEIGHT, Dataset, dataset_info, dataset_names
from ..harness.data.store.info import SILHOUETTES
from ..harness.execution.messages import Walks
from ..harness.hashing import fingerprint
from ..harness.progress import Progress
from . import content
from .content import Content
from .inputs.dataset_inputs import DatasetInputs, check_known, load_masks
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
    """A data set as walks and as scenes. `composed` says that its scenes are made of its walks."""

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
        if more := [name for name in sent_inputs(inputs) if name != SILHOUETTES]:
            check_known(more)
            raise InapplicableError(f"the model reads {more[0]}, which scenes' walks don't have")

    def walks_with(self, height: int, inputs: tuple[str, ...]) -> Walks:
        """Return the walks as a model with these `inputs` and silhouette height reads them."""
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
    """A data set with one person in each walk. Its scenes are composed from those walks."""

    composed = True

    def __init__(self, name: str, progress: Progress) -> None:
        super().__init__(name, progress)
        self._inputs = DatasetInputs(name, progress)
        self._dataset = self._inputs.dataset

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
        if by_frame and not all(modality.needs_silhouettes for modality in modalities(inputs)):
            walks.check_frames(rows)

    def walks_with(self, height: int, inputs: tuple[str, ...]) -> Walks:
        names = self._inputs.sent(inputs)
        self._inputs.require(names)
        if names == (SILHOUETTES,):
            return self.walks(height)
        return self._inputs.synchronised(height if SILHOUETTES in names else BASE_HEIGHT, names)

    def form(self, inputs: tuple[str, ...]) -> tuple[str, ...]:
        info, folder = self._dataset.info, self._dataset.folder
        found = (each.form(info, folder) for each in modalities(self._inputs.on_board(inputs)))
        return tuple(filter(None, found))

    def content(
        self, unit: Unit, rows: Ints, inputs: tuple[str, ...], heights: Collection[int] = ()
    ) -> Content:
        names, found, frames = self._inputs.on_board(inputs), {}, None
        if SILHOUETTES in names:
            # Two copies that are equal at 64 may differ above: small pickles are only enlarged.
            for height in [BASE_HEIGHT, *(height for height in heights if height > BASE_HEIGHT)]:
                key = SILHOUETTES if height == BASE_HEIGHT else f"{SILHOUETTES} {height} high"
                store = BlockStore(get_modality(SILHOUETTES), self.name, self._walks(height).blocks)
                found[key] = store.fingerprints(rows, self._progress)
        else:  # The board is the same as if these inputs had been added without silhouettes.
            walks = self._inputs.synchronised(BASE_HEIGHT, names).walks
            frames = walks["frames"].iloc[rows].tolist()
        for modality in modalities(set(names) - {SILHOUETTES}):
            values = self._inputs.open(modality.name).fingerprints(rows, self._progress)
            if values is not None:
                found[modality.fingerprint_key] = values
        return Content(self.form(inputs), found, frames)

    def table(self, unit: Unit) -> pd.DataFrame:
        return self._dataset.walks

    def duplicates(self, unit: Unit) -> pd.DataFrame:
        return self._dataset.duplicates

    def _walks(self, height: int) -> Dataset:
        return self._inputs.at_height(height)

    def _stage(self, unit: Unit, rows: tuple[int, ...], composition: Composition) -> "SceneSplit":
        from ..harness.scenes.composition.composed import ComposedScenes
        from .scene_split import ComposedSceneSplit

        masks = load_masks(self.name, self._progress)
        settings: dict[str, Any] = vars(composition) | {"progress": self._progress}
        scenes = ComposedScenes(self._dataset.walks, masks, rows, **settings)
        return ComposedSceneSplit(self.name, scenes, self._progress)


class AnnotatedScenes(DatasetView):
    """A data set of scenes. It has a walk for each named person in each clip with masks."""

    composed = False

    def __init__(self, name: str, progress: Progress) -> None:
        from ..harness.scenes.store.scene_set import open_scenes

        super().__init__(name, progress)
        self._scenes = open_scenes(name)
        self._walks_with_hidden = cache(partial(self._walks, hidden=True))

    def walks_with(self, height: int, inputs: tuple[str, ...]) -> Walks:
        self.check_inputs(inputs)
        return self._walks_with_hidden(height) if HIDDEN in inputs else self.walks(height)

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
        # Folds follow the hashes of the names, so that each fold has scenes from all places.
        order = np.argsort([fingerprint(name) for name in items["name"]]).argsort()
        return items.assign(
            **{label: "" for label in labels if label not in items},
            run=items["name"],
            source=items["name"],
            walkers=items["walkers"].astype("str"),
            fold=(order % FOLDS + 1).astype(str),
            intensity=0.0,
        )

    def _walks(self, height: int, *, hidden: bool = False) -> Walks:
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
        return stage.true_walks("visible", height, hidden=hidden)

    def _stage(self, unit: Unit, rows: tuple[int, ...], composition: Composition) -> "SceneSplit":
        from .scene_split import AnnotatedSceneSplit

        chosen = self.table(unit).iloc[list(rows)]
        items, people = (chosen.index, chosen[:0]) if unit == "scene" else (chosen["item"], chosen)
        return AnnotatedSceneSplit(self.name, self._scenes, items.unique(), people, self._progress)


def open_dataset_view(name: str, progress: Progress) -> DatasetView:
    from ..harness.scenes.store.scene_set import is_scene_set

    scenes = name in dataset_names() and is_scene_set(name)
    return (AnnotatedScenes if scenes else SingleWalks)(name, progress)
