"""What some walks or scenes hold: their form, and a fingerprint of each input that is read."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import xxhash

from ..harness.arrays import Ints, Pixels
from ..harness.data import fingerprints
from ..harness.data.modalities.colour import ColourStore
from ..harness.data.modalities.packed_poses import PoseStore
from ..harness.data.store import store_folder
from ..harness.data.store.blocks import Blocks
from ..harness.data.store.dataset import Dataset
from ..harness.errors import GaitbenchError
from ..harness.progress import Progress
from .inputs.synchronise import InputStore

if TYPE_CHECKING:
    from ..harness.scenes.store.scene_set import SceneSet

_FILE = "fingerprints-1"  # It lies beside the blocks that it was worked out from.


@dataclass(frozen=True)
class Content:
    """The content of some rows of a data set's table. It is empty where only labels are known.

    Attributes:
        form: The form of each input that is read, from `harness.data.forms`.
        fingerprints: For each input, `[rows, bytes]`.
        frames: Each row's number of frames, if that differs from the table's.
    """

    form: tuple[str, ...] = ()
    fingerprints: dict[str, Pixels] = field(default_factory=dict)
    frames: list[int] | None = None


def of_silhouettes(dataset: Dataset, rows: Ints, progress: Progress) -> Pixels:
    def measure(row: int) -> bytes:
        (walk,) = dataset.packed([row])
        return fingerprints.silhouette_fingerprint(walk.unpack(walk.height * 44 // 64))

    return _stored(dataset.name, dataset.blocks, measure, progress)[rows]


def of_poses(name: str, poses: PoseStore, rows: Ints, progress: Progress) -> Pixels:
    def measure(row: int) -> bytes:
        values = poses.packed([row])[0].unpack("pose", np.arange(poses.blocks.frames[row]))
        return fingerprints.pose_fingerprint(values)

    # The same numbers under other joint names are other poses.
    offset = _array([fingerprints.exact_fingerprint(poses.joints)])
    return _stored(name, poses.blocks, measure, progress)[rows] + offset


def of_colour(name: str, colour: ColourStore, rows: Ints, progress: Progress) -> Pixels:
    def measure(row: int) -> bytes:
        return fingerprints.colour_fingerprint(colour.packed([row])[0].jpegs())

    return _stored(name, colour.blocks, measure, progress)[rows]


def of_digests(store: InputStore, rows: Ints) -> Pixels:
    """For an input that is stored as it was read, with no resizing that could round."""
    return _array([fingerprints.exact_fingerprint(digest) for digest in store.digests(rows)])


def of_scenes(scenes: "SceneSet", items: Ints) -> Pixels:
    """Cover each item's files, which of its frames are annotated, and its truth in any order."""
    truth = scenes.truth(items.tolist())
    texts = truth.drop(columns="item").astype("str").fillna("").to_numpy()
    places, listed = truth.groupby("item").indices, scenes.items.iloc[items]
    return _array(
        [
            fingerprints.exact_fingerprint(
                digest,
                None if annotated is None else np.asarray(annotated).tolist(),
                sorted(texts[places.get(item, [])].tolist()),
            )
            for item, digest, annotated in listed[["digest", "annotated"]].itertuples()
        ]
    )


def _stored(
    name: str, blocks: Blocks, measure: Callable[[int], bytes], progress: Progress
) -> Pixels:
    """Return every row's fingerprint. They are worked out on first use, without the source."""
    path, count = blocks.path.with_name(_FILE), len(blocks.frames)
    with suppress(OSError):
        saved = path.read_bytes()
        if saved[:8] == xxhash.xxh3_64_digest(saved[8:]):
            return _array([saved[8:]])
    found = []
    for row, frames in enumerate(blocks.frames):
        found.append(measure(row) if frames else bytes(fingerprints.SIZE))
        progress(f"Fingerprinting {name}", row + 1, count)
    data = b"".join(found)
    # If they can't be saved, as in a read-only store, they are worked out again next time.
    with suppress(GaitbenchError, OSError), store_folder.draft() as draft:
        (draft / _FILE).write_bytes(xxhash.xxh3_64_digest(data) + data)
        store_folder.install(name, draft / _FILE, path)
        blocks.save_checksums(name)
    return _array(found)


def _array(found: list[bytes]) -> Pixels:
    return np.frombuffer(b"".join(found), np.uint8).reshape(-1, fingerprints.SIZE)
