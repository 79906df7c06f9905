"""The modality of colour crops: cut from camera frames around each mask, or read from pickles."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xxhash

from ...arrays import Ints, Pixels
from ...errors import GaitbenchError
from ...files.folders import File, Folder, suffix_of
from ...process_pool import ProcessPool
from ...progress import Progress
from .. import forms
from ..fingerprints import colour_fingerprint
from ..frame_hashes import EXACT, NO_HASH, Hashes, exact_hashes
from ..frame_numbers import Numbering, numbered
from ..packed_walk import PackedInput
from ..packing import PackResult, map_walks
from ..recordings import Recording
from ..store.block import Block
from ..store.blocks import BLOCKS, FRAMES, Blocks, block_writer, derived_blocks, source_hashes
from ..store.dataset import BASE_HEIGHT, Dataset
from ..store.info import Info
from ..store.ingest import BadWalksError, source_changed
from .array import Frames
from .colour_frames import with_colour
from .colour_pickles import PickledColour, are_photographs, read_colour_pickles
from .modality import BlockStore, DataSource, InputStore, Modality
from .packed_colour import PackedColour, as_jpeg, crop, pack_colour
from .packed_masks import patch_of

_FOLDER = "rgb-1"  # Raise the number with any change to the crops.
_SHAPE_TOLERANCE = 0.02  # Scaling a picture rounds its sides.


class Colour(Modality):
    """A colour crop for each silhouette, with the person's box in the camera's frame."""

    position, needs_silhouettes = 2, True
    attributes, fingerprint_key = ("rgb", "boxes"), "colours"
    plural = title = "colour crops"
    column = "rgb"

    def form(self, info: Info, edition: Path) -> str:
        return forms.COLOUR

    def recognises(self, frames: Frames) -> bool:
        return are_photographs(frames)

    def attach(
        self, walk: Recording, source: File | Folder, parent: Folder | None = None
    ) -> Recording:
        if isinstance(source, File) and suffix_of(source.name) == "pkl":
            return super().attach(walk, source, parent)
        return with_colour(walk, source)

    def read_source(self, source: File | Folder, parent: Folder | None) -> PickledColour | None:
        assert isinstance(source, File)
        return read_colour_pickles(source, parent)

    def pack(self, value: PickledColour | None, where: str) -> PackResult:
        if value is None:
            return PackResult()
        data, hashes = value.to_block(), self.frame_hashes(value, value.frames)[:, EXACT]
        numbering = numbered(np.ones(value.frames, bool)).encoded()
        block = Block(value.frames, xxhash.xxh3_128_hexdigest(data), data, numbering)
        return PackResult(block, frame_hashes=hashes[hashes != NO_HASH])

    def on_add(
        self, edition: Path, recordings: Sequence[Recording], pool: ProcessPool, progress: Progress
    ) -> None:
        # Colour frames that were given apart from their masks may not fit them, which is best
        # learnt now. A video's own colour can wait until a model asks for it.
        if any(recording.colour and not recording.in_colour for recording in recordings):
            _write(edition / _FOLDER, edition, recordings, pool, progress)

    def count_walks(self, info: Info) -> int:
        return super().count_walks(info) or info.colour_walks

    def advice(self, dataset: Dataset) -> str:
        return ": its walks came aligned" if dataset.info.aligned_walks else ""

    def open(self, source: DataSource) -> InputStore:
        dataset, progress = source.dataset, source.progress
        if self.name in dataset.inputs:
            return super().open(source)

        def write(folder: Path) -> None:
            with source.recordings() as recordings, ProcessPool() as pool:
                try:
                    _write(folder, dataset.folder, recordings, pool, progress)
                except BadWalksError as error:
                    raise source_changed(
                        dataset.name, dataset.info, str(error).removesuffix(".")
                    ) from None

        blocks = derived_blocks(dataset.name, dataset.folder / _FOLDER, write, progress)
        return BlockStore(self, dataset.name, blocks)

    def load(self, store: BlockStore, row: int) -> PackedColour | PickledColour:
        blocks = store.blocks
        if blocks.path.parent.name != _FOLDER:
            return PickledColour.from_block(blocks.data(row))
        return PackedColour(blocks.frames[row], blocks.digests[row], blocks.data(row))

    def fingerprint(self, packed: PackedColour | PickledColour, frames: int) -> bytes:
        return colour_fingerprint(packed.jpegs())

    def frame_hashes(self, packed: PackedInput, frames: int) -> Hashes:
        name = "raw_rgb" if "raw_rgb" in packed.gives else self.name
        return exact_hashes(packed.unpack(name, np.arange(frames)))

    def can_preview(self, dataset: Dataset) -> bool:
        return not dataset.info.colour_walks or (dataset.folder / _FOLDER).exists()

    def preview(self, packed: PackedInput, frames: Ints) -> Iterable[Pixels]:
        return packed.unpack(self.name, frames)


@dataclass(frozen=True)
class _Task:
    """A walk to crop, with what the store knows of its silhouettes."""

    recording: Recording
    numbering: Numbering | None
    source_hash: str

    @property
    def length(self) -> int:
        return 10 * self.recording.length  # A photograph takes longer to decode than a mask.


def _write(
    folder: Path,
    edition: Path,
    recordings: Sequence[Recording],
    pool: ProcessPool,
    progress: Progress,
) -> None:
    """Write into a new folder a crop for each silhouette in an edition."""
    silhouettes = edition / str(BASE_HEIGHT)
    blocks, hashes = Blocks(silhouettes / FRAMES), source_hashes(silhouettes)
    tasks = [_Task(each, blocks.numbering(row), hashes[row]) for row, each in enumerate(recordings)]
    blocks_or_errors, errors = (
        map_walks(_pack_one, tasks, "Packing colour crops", pool, progress),
        {},
    )
    with block_writer(folder / BLOCKS) as add:
        for row, block in enumerate(blocks_or_errors):
            if isinstance(block, GaitbenchError):
                errors[row] = block
            else:
                add(block)
    if errors:
        raise BadWalksError(errors)


def _pack_one(task: _Task) -> Block:
    recording, numbering = task.recording, task.numbering
    if not (recording.colour and numbering):
        return Block()
    jpegs, boxes, masks = [], [], xxhash.xxh3_64()
    kept = set(np.flatnonzero(numbering.kept).tolist())
    for place, (picture, mask) in enumerate(recording.colour()):
        masks.update(np.ascontiguousarray(mask).data)
        if picture is None or place not in kept:
            continue
        scale = len(picture) / len(mask)
        if abs(picture.shape[1] / mask.shape[1] / scale - 1) > _SHAPE_TOLERANCE:
            raise GaitbenchError(
                f"A mask of {recording.source} is {mask.shape[1]} x {len(mask)} pixels, and its "
                f"colour frame {picture.shape[1]} x {len(picture)}. Give masks that show all of "
                "their frames, at any scale."
            )
        person = patch_of(np.ascontiguousarray(mask > 127))
        jpegs.append(as_jpeg(crop(picture, person, scale)))
        boxes.append((person.x, person.y, person.right, person.bottom))
    if jpegs and (masks.hexdigest() != task.source_hash or len(jpegs) != len(kept)):
        raise GaitbenchError(f"{recording.source} has other frames")
    if not jpegs:
        return Block()
    colour = pack_colour(jpegs, boxes)
    return Block(colour.frames, colour.digest, colour.data, numbering.encoded())
