"""The leak check: refusing a model that was trained on the people that it is tested on."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import PurePath

import numpy as np
import pandas as pd

from ...harness.arrays import Ints
from ...harness.data.frame_hashes import EXACT, MOTION_BITS, FrameHashes, Hashes
from ...harness.errors import GaitbenchError
from ...harness.progress import Progress, silent
from ..dataset_protocols import catalog
from ..dataset_view import DatasetView, open_dataset_view
from ..kinds import Kind
from ..protocol import AppliedProtocol, Protocol, find_protocols, protocols_of, validation_variant
from ..protocol_file import ProtocolFile
from ..selection import EVERYTHING, columns, select
from ..split import InapplicableError
from ..validation_split import person_ids
from .audit import row_noun
from .populations import KnownData, Population, RemovedData, StoredData, known_data
from .trained_on import mentions, published_name

MOST_OWNERS = 2
"""A frame that more tested subjects have, such as a title card, says nothing about any of them."""
FALSE_ALARM = 1e-5
"""The accepted chance that motion hashes match in enough walks of different people."""
_ADVICE = "Score it on a protocol whose test subjects it has not seen."


@dataclass(frozen=True, eq=False)
class TrainingRecord:
    """The people of one population whom a model was trained on. It holds no picture of them.

    Attributes:
        population: A published data set such as "casia-b", or the name of the user's own.
        subjects: Their ids. For a scene whose people aren't named, the scene's id is used.
        frame_hashes: Sorted one-way hashes of their frames, or of an even sample of those.
    """

    population: str
    subjects: frozenset[str]
    frame_hashes: Hashes

    @classmethod
    def of(cls, population: Population, subjects: frozenset[str]) -> "TrainingRecord":
        return cls(population.name, subjects, population.sample_hashes(subjects))


class LeakError(GaitbenchError):
    """A model has seen people that it would be tested on."""


def refuse_seen(seen: Iterable[str], tested: AppliedProtocol, opening: str) -> None:
    """Raise LeakError if a protocol tests any of the subjects that `seen_subjects` found."""
    if shared := _test_subjects(tested).intersection(seen):
        where = f"the test subjects of {tested.protocol.name}: {_listed(shared)}"
        raise LeakError(f"{opening}, which overlap {where}. {_ADVICE}")


class LeakCheck:
    """Compares what models have seen with what protocols test, in this home.

    Args:
        open_data: Opens a data set by its name.
        progress: Is told when frames are hashed, which happens once for each data set.
    """

    def __init__(
        self, open_data: Callable[[str], DatasetView] | None = None, progress: Progress = silent
    ) -> None:
        self._open_data = open_data or cache(lambda name: open_dataset_view(name, progress))
        self._progress = progress
        self._record = cache(TrainingRecord.of)
        self._overlap = cache(self._find_overlap)

    def refuse(self, record: TrainingRecord, tested: AppliedProtocol, opening: str) -> None:
        """Raise LeakError if a record overlaps the test subjects. `opening` starts the message."""
        if overlap := self._overlap(record, tested):
            raise LeakError(f"{opening}, which overlap {overlap} {_ADVICE}")

    def seen_subjects(self, record: TrainingRecord, dataset: str) -> list[str]:
        """Return the subjects of a stored data set who are in a record, by id or by content."""
        data = self.stored(dataset)
        population = Population.among(data.population, self._stored)
        people = sorted(person_ids(self._open_data(dataset).table("walk")).unique())
        if record.population != population.name:
            return sorted(_copied_subjects(record, population, set(people), set()))
        seen = population.keys(record.subjects)
        return [subject for subject in people if population.key(subject) in seen]

    def stored(self, dataset: str) -> StoredData:
        """Return a data set that is in the store."""
        return StoredData(dataset, self._open_data, self._progress)

    def population(self, name: str) -> Population:
        """Return a population with all its data sets, including those that were removed."""
        return Population.among(name, self._known)

    def declared_records(self, text: str) -> Iterator[TrainingRecord]:
        """Yield whom one entry of `trained_on` stands for, among the data sets here."""
        for dataset, population, kind in self._resolve(text):
            subjects = _trained_among(kind, _tables(dataset, population, kind))
            yield self._record(population, frozenset(population.with_named_people(subjects)))

    def refuse_borrowed(
        self, trained: AppliedProtocol, tested: AppliedProtocol, opening: str
    ) -> None:
        """Check the training set of one protocol against the test subjects of another."""
        subjects = _training_subjects(trained)
        self._refuse_subjects(self._population_of(trained.protocol), subjects, tested, opening)

    def refuse_own_copies(self, tested: AppliedProtocol) -> None:
        """Look for copies that the audit misses in a user's split: resized or overlapping walks."""
        if _audit_decides(tested) or not len(tested.split.train):
            return
        trained = frozenset(_training_subjects(tested))
        record = self._record(self._population_of(tested.protocol), trained)
        if copied := self._copied_among(record, tested, _test_subjects(tested), set()):
            raise LeakError(
                f"{tested.protocol.name} leaks: its training walks hold copies of frames of its "
                f"test subjects, {_listed(copied)}. Remove the copies. If they are meant, write "
                '`shares = ["duplicates"]` in a protocol file.'
            )

    def refuse_declared(self, trained_on: Sequence[str], tested: AppliedProtocol) -> list[str]:
        """Check a model's `trained_on`. Return a note for each data set that wasn't compared."""
        notes = []
        for text in trained_on:
            opening = f"The weights were trained on the subjects of {text}"
            for dataset, population, kind in self._resolve(text):
                tables = _tables(dataset, population, kind)
                if population.name == self._population_of(tested.protocol).name:
                    tables.append(tested.walks)
                elif not population.datasets and tested.protocol.entry.general:
                    _refuse_by_folders(population.name, kind, tested, opening)
                    notes.append(
                        f"{population.name} is not added here, so its frames were not compared "
                        "with the test subjects'."
                    )
                try:
                    self._refuse_subjects(population, _trained_among(kind, tables), tested, opening)
                except LeakError as error:
                    raise LeakError(f"{error}{_removed_hint(population.datasets)}") from None
        return list(dict.fromkeys(notes))

    @cached_property
    def _known(self) -> list[KnownData]:
        return known_data(self._open_data, self._progress)

    @property
    def _stored(self) -> list[StoredData]:
        return [data for data in self._known if isinstance(data, StoredData)]

    def _population_of(self, protocol: Protocol) -> Population:
        """Return the population that a protocol uses now. Removed data sets are ignored."""
        names = (data.population for data in self._stored if data.name == protocol.dataset)
        return Population.among(next(names, protocol.population), self._stored)

    def _resolve(self, text: str) -> Iterator[tuple[str, Population, Kind | None]]:
        """Yield each data set that a text names, with its protocol, or None for all subjects."""
        if text.lower().endswith(".toml"):
            for protocol in find_protocols(text):
                for population, _ in self._meanings(protocol.dataset):
                    yield protocol.dataset, population, protocol.kind
            return
        for dataset, key in mentions(text, {data.name for data in self._known}):
            for population, entry in self._meanings(dataset):
                yield dataset, population, _kind_of(entry, key)

    def _meanings(self, dataset: str) -> Iterator[tuple[Population, ProtocolFile | None]]:
        """Yield every population that has this name, or had it before it was removed."""
        entries = {data.population: data.entry for data in self._known if data.name == dataset}
        published = published_name(dataset)
        # Walkers of another seed are a population of their own, under the same catalog file.
        if published and all(entry.dataset != published for entry in entries.values()):
            entries.setdefault(published, catalog()[published])
        for name in entries or [dataset]:
            yield self.population(name), entries.get(name)

    def _refuse_subjects(
        self, population: Population, subjects: Iterable[str], tested: AppliedProtocol, opening: str
    ) -> None:
        seen = frozenset(population.with_named_people(subjects))
        if population.name == self._population_of(tested.protocol).name:
            # Ids come first, since they often decide it with no frame hashed.
            self.refuse(
                TrainingRecord(population.name, seen, np.zeros(0, np.uint64)), tested, opening
            )
            own = population.with_named_people(_training_subjects(tested))
            if seen <= own and _audit_decides(tested):
                return
        self.refuse(self._record(population, seen), tested, opening)

    def _find_overlap(self, record: TrainingRecord, tested: AppliedProtocol) -> str | None:
        population, direct = self._population_of(tested.protocol), _test_subjects(tested)
        # The audit covers the protocol's own training set, which is the same for every model.
        own = population.with_named_people(_training_subjects(tested)) - direct
        test = population.with_named_people(direct) - own
        where = f"the test subjects of {tested.protocol.name}"
        if record.population == population.name:
            seen = population.keys(record.subjects)
            if shared := [subject for subject in test if population.key(subject) in seen]:
                return f"{where}: {_listed(shared)}."
        excused = own if _audit_decides(tested) else set()
        if copied := self._copied_among(record, tested, test, excused):
            return f"{where}: {_listed(copied)}. The training data has copies of their frames."
        return None

    def _copied_among(
        self, record: TrainingRecord, tested: AppliedProtocol, test: set[str], excused: set[str]
    ) -> list[str]:
        """Return the test subjects whose frames, in any data set here, are in a record."""
        population = self._population_of(tested.protocol)
        return _copied_subjects(record, population, test, excused, tested.frame_hashes)


def _copied_subjects(
    record: TrainingRecord,
    population: Population,
    subjects: set[str],
    excused: set[str],
    more: Callable[[], FrameHashes] | None = None,
) -> list[str]:
    """Return the subjects whose frames, in a population's data or in `more`, are in a record."""
    if not len(record.frame_hashes):
        return []
    sets = [more()] if more else []
    sets += [data.hashes for data in population.datasets]
    keys, found = population.keys(subjects), set[str]()
    for hashes in sets:
        hits = _matches(hashes, record.frame_hashes, population, excused)
        by_chance = len(record.frame_hashes) * len(hashes.values) / 2**MOTION_BITS
        found |= _beyond_chance(hits[hits["subject"].isin(keys)], by_chance)
    return [subject for subject in subjects if population.key(subject) in found]


def _matches(
    hashes: FrameHashes, seen: Hashes, population: Population, excused: set[str]
) -> pd.DataFrame:
    """Return a row for each hash in `seen`, unless it is common or an `excused` person has it."""
    walk, column, value = hashes.find(seen)
    subjects, codes = np.unique(hashes.subjects, return_inverse=True)
    keys = pd.Categorical([population.key(subject) for subject in subjects.tolist()])[codes[walk]]
    hits = pd.DataFrame(
        {
            "subject": keys,
            "walk": walk,
            "value": value,
            "exact": column == EXACT,
            "whole": hashes.lengths[walk] == 1,
        }
    )
    owners = hits.groupby("value")["subject"].transform("nunique")
    ignored = hits["value"][hits["subject"].isin(population.keys(excused))]
    return hits[(owners <= MOST_OWNERS) & ~hits["value"].isin(ignored)]


def _beyond_chance(hits: pd.DataFrame, by_chance: float) -> set[str]:
    """Return the subjects with more matches than chance or a stray frame could give.

    That is two exact frames, or a whole walk of one. Motion hashes must match in two walks of one
    subject, or in far more walks overall than the `by_chance` that are expected to.
    """
    exact, motion = hits[hits["exact"]], hits[~hits["exact"]]
    frames = exact.groupby("subject", observed=True)["value"].nunique()
    walks = motion.groupby("subject", observed=True)["walk"].nunique()
    count = int(walks.sum())
    # A bound on the Poisson tail: the chance of `count` or more is below mean^count / count!.
    bound = count * math.log(by_chance or 1) - math.lgamma(count + 1)
    enough = 1 if bound < math.log(FALSE_ALARM) else 2
    whole = exact["subject"][exact["whole"]].unique()
    return {*frames.index[frames >= 2], *whole, *walks.index[walks >= enough]}


def _audit_decides(tested: AppliedProtocol) -> bool:
    """Tell whether the audit alone decides about frames that a protocol's own sides share."""
    kind, scenes = tested.protocol.kind, row_noun(tested.walks) == "scene"
    return kind.origin != "user" or bool(kind.shares) or kind.closed_set or scenes


def _training_subjects(applied: AppliedProtocol) -> set[str]:
    return set(person_ids(applied.walks).iloc[applied.split.train].unique())


def _test_subjects(tested: AppliedProtocol) -> set[str]:
    return set(person_ids(tested.walks).iloc[tested.split.test].unique())


def _kind_of(entry: ProtocolFile | None, key: str | None) -> Kind | None:
    """Return the protocol with this key. None means that any subject may have been used."""
    protocols = protocols_of("", entry) if entry and key else []
    known = [*protocols, *filter(None, map(validation_variant, protocols))]
    return next((protocol.kind for protocol in known if protocol.key == key), None)


def _tables(dataset: str, population: Population, kind: Kind | None) -> list[pd.DataFrame | None]:
    """Return the labels of a named data set, or else of all in its population."""
    named = [data for data in population.datasets if data.name == dataset]
    return [data.table(kind.unit if kind else "scene") for data in named or population.datasets]


def _trained_among(kind: Kind | None, tables: Iterable[pd.DataFrame | None]) -> set[str]:
    return set[str]().union(*(_trained(kind, table) for table in tables if table is not None))


def _trained(kind: Kind | None, walks: pd.DataFrame) -> set[str]:
    """Return the subjects in a table that a protocol trains on."""
    selection = kind.train if kind and kind.train else EVERYTHING
    # Without the columns of a listed split, any subject may have been trained on.
    fits = columns(selection) <= set(walks)
    rows: Ints = np.flatnonzero(select(walks, selection if fits else EVERYTHING))
    if fits and kind and kind.validation:
        with suppress(InapplicableError, KeyError):
            rows = kind.split(walks).train
    return set(person_ids(walks).iloc[rows].unique())


def _refuse_by_folders(
    dataset: str, kind: Kind | None, tested: AppliedProtocol, opening: str
) -> None:
    """Refuse test walks whose folder is named after a trained-on data set that isn't added."""
    if "source" not in tested.walks:
        return
    walks, named = tested.walks.iloc[tested.split.test], cache(published_name)

    def their_id(source: str, subject: str) -> str | None:
        parts = PurePath(source).parts
        inside = [parts[place + 1 :] for place, part in enumerate(parts) if named(part) == dataset]
        return next(filter(str.isdecimal, inside[-1]), subject) if inside else None

    ids = pd.Series(map(their_id, walks["source"], person_ids(walks)), walks.index, object)
    theirs = pd.DataFrame({"subject": ids.dropna(), "run": ""})
    if shared := set(person_ids(walks)[ids.isin(_trained(kind, theirs))]):
        raise LeakError(
            f"{opening}, which overlap the test subjects of {tested.protocol.name}: "
            f"{_listed(shared)}. Their files are in a folder that is named after {dataset}. "
            f"{_ADVICE} If they are other people, add {dataset}, so that frames can be compared."
        )


def _removed_hint(datasets: Sequence[KnownData]) -> str:
    removed = [data for data in datasets if isinstance(data, RemovedData)]
    if not removed:
        return ""
    folders = ", ".join(str(data.folder) for data in removed)
    return (
        f" The check included {removed[0].name} as it was when it was removed. To make gaitbench "
        f"forget that data, delete {folders}."
    )


def _listed(subjects: Iterable[str]) -> str:
    ordered = sorted(subjects)
    return f"{len(ordered):,} of them, from {ordered[0]} to {ordered[-1]}"
