"""Which inputs a data set has, and opening them: stored, generated or derived from others."""

from collections.abc import Iterable
from contextlib import AbstractContextManager, suppress
from functools import cache

from ...harness.arrays import Pixels
from ...harness.data.modalities.masks import MaskStore
from ...harness.data.modalities.modality import InputStore
from ...harness.data.modalities.registry import get_modality, installed_modalities, sent_inputs
from ...harness.data.recordings import Recording
from ...harness.data.store.dataset import BASE_HEIGHT, Dataset, dataset_info, dataset_names
from ...harness.data.store.info import SILHOUETTES, Info
from ...harness.errors import GaitbenchError
from ...harness.progress import Progress, silent
from .. import datasets
from ..datasets import generated
from ..split import InapplicableError
from .derived import DerivedStore
from .synchronise import SynchronisedWalks


class DatasetInputs:
    """The inputs of one stored data set. Each is opened once. It is a modality's `DataSource`."""

    def __init__(self, name: str, progress: Progress = silent) -> None:
        self.dataset, self.progress = datasets.load(name, progress=progress), progress
        self._heights = {BASE_HEIGHT: self.dataset}
        self.open = cache(self._open)
        self.synchronised = cache(self._synchronised)

    def at_height(self, height: int) -> Dataset:
        if height not in self._heights:
            name = self.dataset.name
            self._heights[height] = datasets.load(name, height=height, progress=self.progress)
        return self._heights[height]

    def recordings(self) -> AbstractContextManager[list[Recording]]:
        return datasets.recordings_of(self.dataset.name, self.progress)

    def sent(self, inputs: Iterable[str]) -> tuple[str, ...]:
        """Return the inputs that a model gets of this data set, if it lists these."""
        return sent_inputs(inputs, has_silhouettes=self.dataset.info.silhouettes)

    def on_board(self, inputs: Iterable[str]) -> tuple[str, ...]:
        """Return the inputs that decide the board of a model that lists these."""
        names: list[str] = []
        for modality in map(get_modality, inputs):
            as_sources = modality.on_source_board and not modality.count_walks(self.dataset.info)
            names += modality.derived_from if as_sources else [modality.name]
        return self.sent(names)

    def require(self, names: tuple[str, ...]) -> None:
        """Raise InapplicableError, with the reason, if no walk has one of these inputs."""
        info = self.dataset.info
        missing = [name for name in names if not count_walks(name, info)]
        if not missing:
            return
        check_known(missing)
        modality = get_modality(missing[-1])
        if modality.derived_from:
            reason = f": it is derived from {' and '.join(modality.derived_from)}"
            if not modality.can_derive(info):
                reason += modality.advice(self.dataset)
        elif not info.silhouettes:
            reason = f": it has only {' and '.join(get_modality(n).plural for n in info.inputs)}"
        else:
            reason = modality.advice(self.dataset)
        raise InapplicableError(
            f"the model reads {modality.name}, which {self.dataset.name} doesn't have{reason}"
        )

    def contact_sheet(self) -> Pixels:
        """Return a picture of some walks, with each input that can be drawn quickly."""
        from ...harness.data.preview.input_sheet import sheet_with_inputs

        held = map(get_modality, held_inputs(self.dataset.info))
        shown = [(each, self.open(each.name)) for each in held if each.can_preview(self.dataset)]
        return sheet_with_inputs(self.dataset, shown)

    def _open(self, name: str) -> InputStore:
        """Open an input. One that is not stored yet may be packed now."""
        modality, info = get_modality(name), self.dataset.info
        if not modality.derived_from or modality.count_walks(info):
            if info.layout == generated.NAME and name not in info.inputs:
                from ..datasets.generated_inputs import open_generated

                return open_generated(modality, self)
            return modality.open(self)
        sources = self.synchronised(BASE_HEIGHT, self.sent(modality.derived_from))
        return DerivedStore(modality, sources, self.progress)

    def _synchronised(self, height: int, names: tuple[str, ...]) -> SynchronisedWalks:
        """Return the walks with these inputs, and any silhouettes at a height."""
        silhouettes = self.at_height(height) if SILHOUETTES in names else None
        stores = {name: self.open(name) for name in names if name != SILHOUETTES}
        return SynchronisedWalks(self.dataset, silhouettes, stores)


def held_inputs(info: Info) -> dict[str, int]:
    """Return how many of a data set's walks have each input that any of them has."""
    names = [modality.name for modality in installed_modalities(*info.inputs)]
    return {name: count for name in names if (count := count_walks(name, info))}


def count_walks(name: str, info: Info, needed_by: tuple[str, ...] = ()) -> int:
    """Return how many walks have an input. For a derived one, it is the most that can."""
    if name in needed_by:
        raise GaitbenchError(f"The modality {name} is derived from itself. Fix its `derived_from`.")
    modality = get_modality(name)
    count = modality.count_walks(info)
    if not count and info.layout == generated.NAME:
        from ..datasets.generated_inputs import count_generated

        count = count_generated(name, info)
    sources = (count_walks(source, info, (*needed_by, name)) for source in modality.derived_from)
    return count or (min(sources, default=0) if modality.can_derive(info) else 0)


def known_inputs() -> list[str]:
    """Return the names of the installed modalities, and of all the stored data sets' inputs."""
    names = [modality.name for modality in installed_modalities()]
    for dataset_name in dataset_names():
        with suppress(GaitbenchError):  # A damaged data set is reported when it is used.
            names += dataset_info(dataset_name).inputs
    return list(dict.fromkeys(names))


def check_known(names: Iterable[str]) -> None:
    """Raise for an input that no modality and no stored data set has, such as a misspelt one."""
    known = known_inputs()
    if unknown := [name for name in names if name not in known]:
        raise GaitbenchError(
            f"The model lists {unknown[0]!r} in its `inputs`. Pick among: {', '.join(known)}. "
            f"To add that input, list its arrays in a manifest's `input.{unknown[0]}` column, "
            "or install its plug-in."
        )


def load_masks(name: str, progress: Progress = silent) -> MaskStore:
    """Open a data set's unaligned masks, which scenes are composed from."""
    store = DatasetInputs(name, progress).open("masks")
    assert isinstance(store, MaskStore)
    return store
