"""The walkers' colour crops and poses, which are made when they are asked for."""

from collections.abc import Iterable
from typing import SupportsIndex

from ...harness.data.masks_store import MaskStore
from ...harness.data.store import Dataset
from .generated import spec_of
from .walkers.colours import PaintedWalk, clothes, painted_digest


class PaintedWalkers:
    def __init__(self, dataset: Dataset, masks: MaskStore) -> None:
        self._masks, self._seed = masks, spec_of(dataset.info).seed
        self._wearers = list(dataset.walks[["subject", "condition"]].itertuples(False, None))

    def digests(self, rows: Iterable[SupportsIndex]) -> list[str]:
        rows = list(rows)
        return list(map(painted_digest, self._masks.digests(rows), map(self._clothes, rows)))

    def packed(self, rows: Iterable[SupportsIndex]) -> list[PaintedWalk]:
        rows = list(rows)
        return list(map(PaintedWalk, self._masks.packed(rows), map(self._clothes, rows)))

    def _clothes(self, row: SupportsIndex) -> bytes:
        return clothes(self._seed, *self._wearers[row])
