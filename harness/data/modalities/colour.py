"""A data set's colour crops on disk: cut from its footage, and read by row of its walk table."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import SupportsIndex

import numpy as np
import xxhash

from ...errors import GaitbenchError
from ...process_pool import ProcessPool
from ...progress import Progress
from ..frame_numbers import Numbering
from ..packing import map_walks
from ..recordings import Recording
from ..store.block import Block
from ..store.blocks import BLOCKS, Blocks, block_writer, source_hashes
from .packed_colour import PackedColour, as_jpeg, crop, pack_colour
from .packed_masks import patch_of

FOLDER = "rgb-1"  # Raise the number with any change to the crops.

_SHAPE_SLACK = 0.02  # Scaling a picture rounds its sides.


class ColourStore:
    def __init__(self, blocks: Blocks) -> None:
        self.blocks, self.numbering = blocks, blocks.numbering

    def digests(self, rows: Iterable[SupportsIndex]) -> list[str]:
        return [self.blocks.digests[row] for row in rows]

    def packed(self, rows: Iterable[SupportsIndex]) -> list[PackedColour]:
        blocks = self.blocks
        return [PackedColour(blocks.frames[r], blocks.digests[r], blocks.data(r)) for r in rows]


class OtherFramesError(GaitbenchError):
    """A walk's masks are not those that its silhouettes were made from."""


@dataclass(frozen=True)
class _Task:
    recording: Recording
    numbering: Numbering | None
    source_hash: str

    @property
    def length(self) -> int:
        return 10 * self.recording.length  # A photograph takes longer to decode than a mask.


def write_colour(
    folder: Path,
    recordings: Sequence[Recording],
    silhouettes: Path,
    pool: ProcessPool,
    progress: Progress,
) -> None:
    """Write into a new folder a crop for each frame in a file of silhouettes."""
    blocks, hashes = Blocks(silhouettes), source_hashes(silhouettes.parent)
    tasks = [_Task(each, blocks.numbering(row), hashes[row]) for row, each in enumerate(recordings)]
    with block_writer(folder / BLOCKS) as add:
        for block in map_walks(_pack_one, tasks, "Packing colour crops", pool, progress):
            add(block)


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
        if abs(picture.shape[1] / mask.shape[1] / scale - 1) > _SHAPE_SLACK:
            raise GaitbenchError(
                f"A mask of {recording.source} is {mask.shape[1]} x {len(mask)} pixels, and its "
                f"colour frame {picture.shape[1]} x {len(picture)}. Give masks that show all of "
                "their frames, at any scale."
            )
        person = patch_of(np.ascontiguousarray(mask > 127))
        jpegs.append(as_jpeg(crop(picture, person, scale)))
        boxes.append((person.x, person.y, person.right, person.bottom))
    if jpegs and (masks.hexdigest() != task.source_hash or len(jpegs) != len(kept)):
        raise OtherFramesError(f"{recording.source} has other frames")
    if not jpegs:
        return Block()
    colour = pack_colour(jpegs, boxes)
    return Block(colour.frames, colour.digest, colour.data, numbering.encoded())
