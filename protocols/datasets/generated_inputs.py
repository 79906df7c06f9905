"""The walkers' colour crops and poses, which are made when they are asked for."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import SupportsIndex

import numpy as np

from ...harness.data.frame_numbers import numbered
from ...harness.data.modalities.masks import MaskStore
from ...harness.data.modalities.packed_poses import Poses, PoseStore
from ...harness.data.modalities.poses import PosePacker
from ...harness.data.store.blocks import derived_blocks
from ...harness.data.store.dataset import Dataset
from ...harness.process_pool import ProcessPool
from ...harness.progress import Progress
from . import recordings_of
from .generated import spec_of
from .walkers import Walkers, pose_noise
from .walkers.colours import PaintedWalk, clothes, painted_digest


def load_poses(dataset: Dataset, progress: Progress) -> PoseStore:
    def write(folder: Path) -> None:
        spec = spec_of(dataset.info)
        with recordings_of(dataset.name) as recordings, ProcessPool() as pool:
            posed = [replace(each, poses=partial(_poses, spec, each.key)) for each in recordings]
            PosePacker(dataset.info.source, pose_noise.JOINTS, pool, progress).write(folder, posed)

    folder = dataset.folder / f"estimates-{pose_noise.VERSION}"
    return PoseStore(derived_blocks(dataset.name, folder, write, progress), pose_noise.JOINTS)


def _poses(spec: Walkers, key: tuple[str, ...]) -> Poses:
    values = spec.poses(key)
    return Poses(values, numbered(np.ones(len(values), bool)))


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
