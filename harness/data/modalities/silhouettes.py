"""The modality of aligned silhouettes, which are the main input of most data sets.

A `PackedWalk` holds them itself, because each model picks their size, and protocols may damage
them. They are packed in `packing`, and pictured in `preview.contact_sheet`.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from ...arrays import Ints
from ..fingerprints import silhouette_fingerprint
from ..forms import form_of
from ..frame_hashes import Hashes, silhouette_hashes
from ..packed_walk import PackedWalk
from ..store.dataset import Dataset
from ..store.info import Info
from .modality import BlockStore, DataSource, Modality


@dataclass(frozen=True, slots=True)
class PackedSilhouettes:
    """A walk's silhouettes as a `PackedInput`, in the proportions of 64x44."""

    gives: ClassVar = ("pixels",)

    walk: PackedWalk

    @property
    def nbytes(self) -> int:
        return self.walk.nbytes

    def unpack(self, name: str, frames: Ints) -> Any:
        return self.walk.unpack_usual()[frames]


class Silhouettes(Modality):
    """Silhouettes that are scaled to one height, and centred."""

    position, needs_silhouettes = 0, True
    attributes, plural = ("pixels",), "silhouettes"

    def form(self, info: Info, edition: Path) -> str:
        return form_of(info, edition)

    def count_walks(self, info: Info) -> int:
        return info.walks if info.silhouettes else 0

    def open(self, source: DataSource) -> BlockStore:
        return BlockStore(self, source.dataset.name, source.dataset.blocks)

    def load(self, store: BlockStore, row: int) -> PackedSilhouettes:
        return PackedSilhouettes(store.blocks.silhouettes(row))

    def fingerprint(self, packed: PackedSilhouettes, frames: int) -> bytes:
        return silhouette_fingerprint(packed.walk.unpack_usual())

    def frame_hashes(self, packed: PackedSilhouettes, frames: int) -> Hashes:
        return silhouette_hashes(packed.walk)

    def can_preview(self, dataset: Dataset) -> bool:
        return False  # They are at the top of every sheet already, with their energy images.
