"""Reading the data sets that were added."""

from collections.abc import Iterable
from pathlib import Path
from typing import SupportsIndex

from ...errors import GaitbenchError
from ..forms import FOOTAGE
from ..packed_walk import PackedWalk
from . import store_folder
from .blocks import BLOCKS, FRAMES, INDEX, Blocks
from .damage import WALKS
from .info import Info
from .tables import read_table

BASE_HEIGHT = 64
"""The height that is packed when data is added. Frame counts and intensities are measured at it."""

DUPLICATES = "duplicates.parquet"


class Dataset:
    """A table of walks and their frames at one height. Replacing the set doesn't disturb it.

    Attributes:
        walks: A row per walk, sorted by its labels. `subject`, `condition`, `run` and `view` are
            text; `frames` is its length; `intensity` the mean of its 64x44 cut, in 0..1; `digest`
            a hash of its frames at this height; `source` where it came from. Where a data set has
            no silhouettes, these describe its `info.main_input`.
        duplicates: Pairs of rows, `first` and `second`, where over half the frames of one are
            identical to frames of the other, and how many are `shared`.
        footage: For walks found in video, a PNG of some camera frames beside their masks.
        blocks: The blocks of its main input.
        inputs: The blocks of each input in `info.inputs`.
        numbering: Returns the `Numbering` of a row's frames.
    """

    def __init__(self, name: str, info: Info, height: int) -> None:
        self.name, self.info, self.height = name, info, height
        self.folder = edition_folder(name, info)
        self.inputs = {
            input_name: Blocks(self.folder / stored.folder / BLOCKS)
            for input_name, stored in info.inputs.items()
        }
        if info.silhouettes:
            self.blocks = Blocks(height_folder(name, info, height) / FRAMES)
        else:
            self.blocks = self.inputs[info.main_input]
        self.numbering = self.blocks.numbering
        self.walks = read_table(self.folder / WALKS).assign(digest=self.blocks.digests)
        self.duplicates = read_table(self.folder / DUPLICATES)
        footage = self.folder / FOOTAGE
        self.footage = footage.read_bytes() if footage.exists() else None

    def __repr__(self) -> str:
        return f"<Dataset {self.name}: {len(self.walks):,} walks, {self.height} high>"

    def digests(self, rows: Iterable[SupportsIndex]) -> list[str]:
        return [self.blocks.digests[row] for row in rows]

    def packed(self, rows: Iterable[SupportsIndex]) -> list[PackedWalk]:
        """Return the walks in those rows of `walks`, still compressed."""
        if not self.info.silhouettes:
            raise no_silhouettes_error(self.name, self.info)
        return [self.blocks.silhouettes(row) for row in rows]

    def check(self) -> None:
        """Read the blocks of every height and input that is packed, and raise if any is damaged."""
        for index in sorted(self.folder.glob(f"*/{INDEX}")):
            path = index.with_name(FRAMES if index.parent.name.isdecimal() else BLOCKS)
            try:
                blocks = Blocks(path)
            except (OSError, ValueError, KeyError):
                raise store_folder.damaged(self.name) from None
            blocks.check()


def dataset_names() -> list[str]:
    """Return the names of the stored data sets, sorted."""
    return store_folder.names()


def dataset_info(name: str) -> Info:
    """Return what is known about a stored data set, without opening its tables."""
    info = store_folder.read_info(name)
    if info is None:
        raise _unknown(name)
    return info


def open_dataset(name: str, height: int = BASE_HEIGHT) -> Dataset:
    """Open a stored data set at a height that has been packed."""
    dataset_info(name)  # so that a wrong name leaves no lock file
    with store_folder.read_lock(name):
        info = dataset_info(name)
        if height != BASE_HEIGHT and not height_folder(name, info, height).exists():
            raise GaitbenchError(f"The data set {name} has not been packed {height} high.")
        try:
            return Dataset(name, info, height)
        except (OSError, ValueError, KeyError):
            raise store_folder.damaged(name) from None


def remove_dataset(name: str) -> None:
    """Delete a data set from the store, even a damaged one. Its source is not touched."""
    if not (name in dataset_names() or store_folder.owned(name).files()):
        raise _unknown(name)
    store_folder.remove(name)


def edition_folder(name: str, info: Info) -> Path:
    return store_folder.folder(name) / info.edition


def height_folder(name: str, info: Info, height: int) -> Path:
    return edition_folder(name, info) / str(height)


def no_silhouettes_error(name: str, info: Info) -> GaitbenchError:
    from ..modalities.registry import modalities  # It imports this module.

    held = " and ".join(modality.plural for modality in modalities(info.inputs))
    return GaitbenchError(
        f"This needs silhouettes, and {name} has only {held}. Add it "
        "with its silhouettes: list them in its manifest's `path` column, or add them first and "
        "then run `gaitbench data add PATH --to NAME`."
    )


def _unknown(name: str) -> GaitbenchError:
    known = ", ".join(dataset_names()) or "none yet"
    return GaitbenchError(
        f"There is no data set named {name} (added so far: {known}). "
        "Add it with `gaitbench data add PATH`."
    )
