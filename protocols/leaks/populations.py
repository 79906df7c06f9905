"""Whose walks each data set holds, including the data sets that were removed from the home.

A population is a group of people with one list of subject ids. CASIA-B's silhouettes, energy
images and poses are three data sets of one population.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd

from ...harness.data import frame_hashes
from ...harness.data.frame_hashes import FrameHashes, Hashes, exact_hashes, silhouette_hashes
from ...harness.data.modalities.modality import Modality
from ...harness.data.modalities.registry import modalities
from ...harness.data.recordings import VIDEO
from ...harness.data.store import store_folder
from ...harness.data.store.dataset import BASE_HEIGHT, dataset_info, dataset_names, edition_folder
from ...harness.errors import GaitbenchError
from ...harness.files.ownership import OwnedFolder
from ...harness.hashing import fingerprint
from ...harness.home import home
from ...harness.progress import Progress
from ..dataset_protocols import catalog, entry_for
from ..dataset_view import DatasetView, Unit, open_dataset_view
from ..datasets import generated
from ..split import InapplicableError
from ..validation_split import person_ids

MOST_FRAMES = 500_000
"""A larger set is remembered by an even sample of this many frames, which takes 8 MB."""
UNITS: tuple[Unit, ...] = ("walk", "scene")
_ABOUT = "about.json"
_EDITION = 8


class KnownData(ABC):
    """A data set as the leak check sees it: its labels, its population and its frames' hashes."""

    edition: str
    """It changes when other files are added under the same name."""

    def __init__(self, name: str, layout: str, population: str) -> None:
        self.name, self.layout, self.population = name, layout, population
        self.entry = entry_for(layout)

    @abstractmethod
    def table(self, unit: Unit) -> pd.DataFrame | None:
        """Return the labels that protocols select from, or None if it has no such rows."""

    @property
    @abstractmethod
    def hashes(self) -> FrameHashes: ...

    @property
    @abstractmethod
    def named_people(self) -> dict[str, list[str]]:
        """The subjects who are named in each annotated scene."""


class StoredData(KnownData):
    """A data set in the store. Its frames are hashed on first use, and the hashes are kept."""

    def __init__(
        self, name: str, open_data: Callable[[str], DatasetView], progress: Progress
    ) -> None:
        self._info, self._open_data, self._progress = dataset_info(name), open_data, progress
        entry = entry_for(self._info.layout)
        population = self._info.population or (name if entry.general else entry.dataset)
        if self._info.layout == generated.NAME and (seed := self._info.recipe["spec"].get("seed")):
            population += f" (seed {seed})"
        super().__init__(name, self._info.layout, population)
        self.edition = self._info.edition[:_EDITION]

    def table(self, unit: Unit) -> pd.DataFrame | None:
        try:
            return self._open_data(self.name).table(unit)
        except InapplicableError:
            return None

    @cached_property
    def hashes(self) -> FrameHashes:
        data, info = self._open_data(self.name), dataset_info(self.name)
        # An input can be joined to a data set later, and then there is more to hash.
        inputs = fingerprint(sorted(stored.folder for stored in info.inputs.values()))
        folder = edition_folder(self.name, info) / f"hashes-{frame_hashes.VERSION}-{inputs}"
        if not folder.exists():
            with store_folder.write_lock(self.name, self._progress), store_folder.draft() as draft:
                if not folder.exists():  # Another process may have made it meanwhile.
                    (draft / "hashes").mkdir()
                    hashes = hash_frames(data, self._progress, inputs=info.inputs)
                    hashes.save(draft / "hashes")
                    store_folder.install(self.name, draft / "hashes", folder)
        return _load(folder, "Delete it, and it will be made again.")

    @cached_property
    def named_people(self) -> dict[str, list[str]]:
        from ...harness.scenes.store.scene_set import is_scene_set, open_scenes

        if not is_scene_set(self.name):
            return {}
        scenes = person_ids(self._open_data(self.name).table("scene"))
        truth = open_scenes(self.name).truth(scenes.index.tolist())
        named = truth.loc[truth["subject"] != "", ["item", "subject"]].drop_duplicates()
        found: dict[str, list[str]] = {}
        for scene, subject in zip(named["item"].map(scenes), named["subject"], strict=True):
            found.setdefault(scene, []).append(subject)
        return found


class RemovedData(KnownData):
    """A data set that was removed. Only its labels and a sample of its hashes are left."""

    ADVICE = "Delete that folder to make gaitbench forget the removed data set."

    def __init__(self, folder: Path) -> None:
        self.folder, self.edition = folder, folder.name[-_EDITION:]
        try:
            about = json.loads((folder / _ABOUT).read_bytes())
            super().__init__(about["name"], about["layout"], about["population"])
            self._named_people = dict(about["named_people"])
        except (OSError, ValueError, KeyError, TypeError):
            raise GaitbenchError(f"{folder} is damaged. {self.ADVICE}") from None

    def table(self, unit: Unit) -> pd.DataFrame | None:
        path = self.folder / f"{unit}s.parquet"
        try:
            return pd.read_parquet(path) if path.exists() else None
        except (OSError, ValueError):
            raise GaitbenchError(f"{self.folder} is damaged. {self.ADVICE}") from None

    @cached_property
    def hashes(self) -> FrameHashes:
        return _load(self.folder, self.ADVICE)

    @property
    def named_people(self) -> dict[str, list[str]]:
        return self._named_people


@dataclass(frozen=True)
class Population:
    """One group of people, and the data sets here that show them."""

    name: str
    datasets: tuple[KnownData, ...]

    @classmethod
    def among(cls, name: str, known: Iterable[KnownData]) -> "Population":
        return cls(name, tuple(data for data in known if data.population == name))

    def key(self, subject: str) -> str:
        """Return an id as it is compared. A published data set's subject 7 may be written 007."""
        return subject if self._general else subject.lstrip("0").lower()

    def keys(self, subjects: Iterable[str]) -> set[str]:
        return set(map(self.key, subjects))

    def with_named_people(self, subjects: Iterable[str]) -> set[str]:
        """Return some subjects or scenes, and the people who are named in those scenes."""
        given = set(subjects)
        scenes = (data.named_people for data in self.datasets)
        return given.union(*(named[scene] for named in scenes for scene in given & named.keys()))

    def sample_hashes(self, subjects: Iterable[str]) -> Hashes:
        """Return sorted hashes of some subjects' frames, from all the data sets."""
        wanted, parts = self.keys(subjects), [np.zeros(0, np.uint64)]
        for data in self.datasets:
            chosen = [self.key(subject) in wanted for subject in data.hashes.subjects.tolist()]
            parts.append(data.hashes.sample(np.array(chosen, bool), MOST_FRAMES).values.ravel())
        hashes = np.sort(pd.unique(np.concatenate(parts)))
        return np.asarray(hashes[hashes != frame_hashes.NO_HASH])

    @cached_property
    def _general(self) -> bool:
        return self.name not in catalog() or catalog()[self.name].general


def known_data(open_data: Callable[[str], DatasetView], progress: Progress) -> list[KnownData]:
    """Return the data sets in the store, and then those that were removed from it."""
    stored = [StoredData(name, open_data, progress) for name in dataset_names()]
    files = [_removed().root / file for file in _removed().files() if file.endswith(f"/{_ABOUT}")]
    return [*stored, *(RemovedData(file.parent) for file in files if file.exists())]


def remember(name: str, progress: Progress) -> Path | None:
    """Keep what the leak check needs of a data set that will be removed. Return its folder."""
    try:
        dataset_info(name)
    except GaitbenchError:
        return None  # It can't be read. The removal reports why, or deletes what is left.
    data = StoredData(name, lambda name: open_dataset_view(name, progress), progress)
    about: dict[str, object] = {"name": name, "layout": data.layout, "population": data.population}
    tables, hashes, named = dict[Unit, pd.DataFrame | None](), FrameHashes.collect([]), {}
    with suppress(GaitbenchError):  # A damaged data set must still be removable.
        tables, named = {unit: data.table(unit) for unit in UNITS}, data.named_people
        hashes = data.hashes.sample(np.ones(len(data.hashes.lengths), bool), MOST_FRAMES)
    place = f"{name}-{data.edition}"
    if (_removed().root / place / _ABOUT).exists():
        return _removed().root / place
    with store_folder.draft() as draft:
        (folder := draft / place).mkdir()
        (folder / _ABOUT).write_text(json.dumps(about | {"named_people": named}))
        hashes.save(folder)
        for unit, table in tables.items():
            if table is not None:
                labels = table.drop(
                    columns=["source", VIDEO, "digest", "intensity"], errors="ignore"
                )
                labels.astype("str").to_parquet(folder / f"{unit}s.parquet")
        _removed().move_in(folder, place)
    return _removed().root / place


def hash_frames(
    data: DatasetView, progress: Progress, *, height: int = BASE_HEIGHT, inputs: Iterable[str] = ()
) -> FrameHashes:
    """Hash a data set's scenes, its silhouettes at a height, and any other `inputs`."""
    label = f"Hashing the frames of {data.name}"

    def each(table: pd.DataFrame, hashes: Callable[[int], Hashes]) -> Iterator[tuple[str, Hashes]]:
        for row, subject in enumerate(person_ids(table)):
            progress(label, row, len(table))
            yield subject, hashes(row)
        progress(label, len(table), len(table))

    def everything() -> Iterator[tuple[str, Hashes]]:
        from ...harness.scenes.store.scene_set import is_scene_set, open_scenes

        if data.name in dataset_names() and is_scene_set(data.name):
            clip = open_scenes(data.name).clip
            yield from each(data.table("scene"), lambda row: exact_hashes(clip(row).decode()))
        with suppress(InapplicableError):  # It has no silhouettes.
            walks = data.walks_with(height, ("silhouettes",))
            yield from each(walks.walks, lambda row: silhouette_hashes(walks.packed([row])[0]))
        for modality in modalities(inputs):
            yield from each(data.table("walk"), partial(_input_hashes, data, modality))

    return FrameHashes.collect(everything())


def _input_hashes(data: DatasetView, modality: Modality, row: int) -> Hashes:
    try:
        (walk,) = data.walks_with(BASE_HEIGHT, (modality.name,)).packed([row])
    except InapplicableError:  # This walk lacks the input.
        return exact_hashes([])
    return modality.frame_hashes(walk.inputs[modality.name], walk.frames)


def _load(folder: Path, advice: str) -> FrameHashes:
    try:
        return FrameHashes.load(folder)
    except (OSError, ValueError, EOFError):
        raise GaitbenchError(f"{folder} is damaged. {advice}") from None


def _removed() -> OwnedFolder:
    return OwnedFolder(home() / "removed-data")
