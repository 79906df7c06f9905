"""The masks, colour crops and poses of the generated walkers, which are made on first use."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import SupportsIndex

import numpy as np

from ...harness.arrays import Ints
from ...harness.data.frame_numbers import Numbering, numbered
from ...harness.data.modalities.masks import MaskStore
from ...harness.data.modalities.modality import BlockStore, DataSource, InputStore, Modality
from ...harness.data.modalities.packed_poses import Poses
from ...harness.data.store.blocks import derived_blocks
from ...harness.data.store.info import Info
from ...harness.process_pool import ProcessPool
from ...harness.progress import Progress
from .generated import spec_of
from .walkers import Walkers, pose_noise
from .walkers.colours import PaintedWalk, clothes, painted_digest


def count_generated(name: str, info: Info) -> int:
    """Return for how many walks the generator can make an input that their recordings lack."""
    moving = info.frames > info.walks
    return info.walks if name == "pose" or (name == "rgb" and moving) else 0


def open_generated(modality: Modality, source: DataSource) -> InputStore:
    """Open an input of a generated data set."""
    match modality.name:
        case "pose":
            return _open_poses(modality, source)
        case "masks":
            return _GeneratedMasks(source)
        case "rgb":
            return _PaintedWalkers(source)
    return modality.open(source)


def _open_poses(modality: Modality, source: DataSource) -> BlockStore:
    dataset, progress, joints = source.dataset, source.progress, pose_noise.JOINTS

    def write(folder: Path) -> None:
        poses = partial(_poses, spec_of(dataset.info))
        writer = modality.writer(dataset.info.source, {"joints": joints})
        with source.recordings() as recordings, ProcessPool() as pool:
            posed = [
                replace(walk, inputs={"pose": partial(poses, walk.key)}) for walk in recordings
            ]
            writer.write(folder, posed, pool, progress)

    folder = dataset.folder / f"estimates-{pose_noise.VERSION}"
    blocks = derived_blocks(dataset.name, folder, write, progress)
    return BlockStore(modality, dataset.name, blocks, joints.constants())


def _poses(spec: Walkers, key: tuple[str, ...]) -> Poses:
    values = spec.poses(key)
    return Poses(values, numbered(np.ones(len(values), bool)))


class _GeneratedMasks(MaskStore):
    """Masks with their true body parts. Only the rows that are asked for are packed."""

    def __init__(self, source: DataSource) -> None:
        paint = spec_of(source.dataset.info).paint_parts
        super().__init__(source, lambda recording: partial(paint, recording.key))

    def fingerprints(self, rows: Ints, progress: Progress) -> None:
        return None


class _PaintedWalkers(InputStore):
    """Colour crops that are not stored: a worker paints them from the masks' body parts."""

    def __init__(self, source: DataSource) -> None:
        dataset = source.dataset
        self._masks, self._seed = _GeneratedMasks(source), spec_of(dataset.info).seed
        self._labels = list(dataset.walks[["subject", "condition"]].itertuples(False, None))

    def numbering(self, row: SupportsIndex) -> Numbering | None:
        return self._masks.numbering(row)

    def digests(self, rows: Iterable[SupportsIndex]) -> list[str]:
        rows = list(rows)
        return list(map(painted_digest, self._masks.digests(rows), map(self._clothes, rows)))

    def packed(self, rows: Iterable[SupportsIndex]) -> list[PaintedWalk]:
        rows = list(rows)
        return list(map(PaintedWalk, self._masks.packed(rows), map(self._clothes, rows)))

    def fingerprints(self, rows: Ints, progress: Progress) -> None:
        return None

    def _clothes(self, row: SupportsIndex) -> bytes:
        return clothes(self._seed, *self._labels[row])
