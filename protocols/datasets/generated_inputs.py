"""The inputs of the generated walkers other than silhouettes. They are made on first use."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, SupportsIndex

import numpy as np

from ...harness.arrays import Ints, Pixels
from ...harness.data.frame_numbers import Numbering, numbered
from ...harness.data.modalities.masks import MaskStore
from ...harness.data.modalities.modality import BlockStore, DataSource, InputStore, Modality
from ...harness.data.modalities.packed_arrays import PackedArray
from ...harness.data.modalities.registry import get_modality
from ...harness.data.modalities.skeletons.joints3d import NAMES, NamedJoints
from ...harness.data.modalities.skeletons.packed_poses import Poses
from ...harness.data.packed_walk import PackedInput
from ...harness.data.recordings import LABELS
from ...harness.data.store.blocks import Blocks, derived_blocks
from ...harness.data.store.info import SILHOUETTES, Info
from ...harness.process_pool import ProcessPool
from ...harness.progress import Progress
from .generated import spec_of
from .walkers import Walkers, pose_noise, sensors
from .walkers.camera import Camera
from .walkers.colours import PaintedWalk, clothes, painted_digest
from .walkers.pose_noise import JOINTS
from .walkers.solid import Solid

# What makes each input of a walk, and how many camera frames there are for each of its own.
_SENSORS: dict[str, tuple[Callable[[Solid, Camera], Any], int]] = {
    "parsing": (sensors.parse, 1),
    "points": (sensors.lidar_points, sensors.LIDAR_STEP),
    "depth": (sensors.lidar_depth, sensors.LIDAR_STEP),
}


def count_generated(name: str, info: Info) -> int:
    """Return for how many walks the generator can make an input that their recordings lack."""
    moving = info.frames > info.walks
    return (
        info.walks if name in ("pose", "joints3d", *_SENSORS) or (name == "rgb" and moving) else 0
    )


def open_generated(modality: Modality, source: DataSource) -> InputStore:
    """Open an input of a generated data set."""
    match modality.name:
        case "pose":
            return _open_joints(modality, source, "estimates", _poses, JOINTS.constants())
        case "joints3d":
            return _open_joints(modality, source, "joints3d", _joints3d, {NAMES: JOINTS.names})
        case "masks":
            return _GeneratedMasks(source)
        case "rgb":
            return _PaintedWalkers(source)
    return _Sensed(modality, source) if modality.name in _SENSORS else modality.open(source)


def _open_joints(
    modality: Modality,
    source: DataSource,
    folder: str,
    make: Callable[[Walkers, tuple[str, ...]], Any],
    constants: dict[str, Any],
) -> BlockStore:
    dataset = source.dataset
    folder_name, joints = f"{folder}-{pose_noise.VERSION}", partial(make, spec_of(dataset.info))
    blocks = _generated_blocks(modality, source, folder_name, joints)
    return BlockStore(modality, dataset.name, blocks, constants)


def _generated_blocks(
    modality: Modality,
    source: DataSource,
    folder_name: str,
    make: Callable[[tuple[str, ...]], Any],
) -> Blocks:
    """Open the blocks of what `make` returns for each walk's key. They are packed on first use."""
    dataset, progress = source.dataset, source.progress

    def write(folder: Path) -> None:
        with source.recordings() as recordings, ProcessPool() as pool:
            walks = [
                replace(walk, inputs={modality.name: partial(make, walk.key)})
                for walk in recordings
            ]
            modality.writer(dataset.info.source, {}).write(folder, walks, pool, progress)

    return derived_blocks(dataset.name, dataset.folder / folder_name, write, progress)


def _poses(spec: Walkers, key: tuple[str, ...]) -> Poses:
    values = spec.poses(key)
    return Poses(values, numbered(np.ones(len(values), bool)), JOINTS)


def _joints3d(spec: Walkers, key: tuple[str, ...]) -> NamedJoints:
    return NamedJoints(spec.joints3d(key), JOINTS.names)


class _Sensed(InputStore):
    """An input in `_SENSORS`. All its walks are stored when a model first reads any."""

    def __init__(self, modality: Modality, source: DataSource) -> None:
        self._modality, self._source, self._dataset = modality, source, source.dataset
        self._sense = partial(_sense, modality.name, spec_of(source.dataset.info))

    def numbering(self, row: SupportsIndex) -> Numbering | None:
        camera = self._dataset.numbering(row)
        assert camera
        return numbered(np.arange(len(camera.numbers)) % _SENSORS[self._modality.name][1] == 0)

    def digests(self, rows: Iterable[SupportsIndex]) -> list[str]:
        return self._store.digests(rows)

    def packed(self, rows: Iterable[SupportsIndex]) -> Sequence[PackedInput]:
        return self._store.packed(rows)

    def fingerprints(self, rows: Ints, progress: Progress) -> Pixels:
        # The silhouettes identify the walks, and their fingerprints survive rounding.
        name, blocks, version = self._dataset.name, self._dataset.blocks, sensors.VERSION
        store = BlockStore(get_modality(SILHOUETTES), name, blocks, {"version": version})
        return store.fingerprints(rows, progress)

    def sample(self, row: int) -> PackedInput:
        key = tuple(self._dataset.walks[list(LABELS)].iloc[row])
        block = self._modality.pack(self._sense(key), "/".join(key)).block
        return PackedArray.from_block(self._modality.name, block.data)

    @cached_property
    def _store(self) -> BlockStore:
        folder = f"{self._modality.name}-{sensors.VERSION}"
        blocks = _generated_blocks(self._modality, self._source, folder, self._sense)
        return BlockStore(self._modality, self._dataset.name, blocks)


def _sense(name: str, spec: Walkers, key: tuple[str, ...]) -> Any:
    return _SENSORS[name][0](*spec.scene(key))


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
