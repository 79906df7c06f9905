"""Writing data sets into the store."""

import uuid
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

import pandas as pd

from ...errors import GaitbenchError
from ...process_pool import ProcessPool
from ...progress import Progress
from .. import forms
from ..duplicates import FrameIndex
from ..modalities import colour
from ..modalities.joints import Joints
from ..modalities.poses import PosePacker
from ..packing import PackResult, pack_all
from ..preview.video_sheet import write_footage
from ..recordings import LABELS, Recording
from ..walk_names import walk_name
from . import store_folder
from .blocks import BLOCKS, FRAMES, Blocks, block_writer, source_hashes
from .damage import WALKS
from .dataset import BASE_HEIGHT, DUPLICATES, edition_folder, height_folder
from .info import Info, Origin
from .tables import read_table, write_table


@dataclass
class _Written:
    kept: list[Recording] = field(default_factory=list)
    empty: list[Recording] = field(default_factory=list)
    frames: int = 0
    blank_frames: int = 0
    colour_walks: int = 0


def write_dataset(
    name: str,
    origin: Origin,
    recordings: Iterable[Recording],
    pool: ProcessPool,
    progress: Progress,
    joints: Joints | None = None,
) -> None:
    """Pack recordings as the data set `name`: all of them, or on any failure nothing."""
    ordered = in_key_order(recordings)
    silhouettes = any(recording.has_silhouettes for recording in ordered)
    poses = PosePacker(origin.source, joints, pool, progress)
    with store_folder.write_lock(name, progress), store_folder.draft() as draft:
        check_name_is_free(name, origin.source)
        edition = draft / "edition"
        if silhouettes:
            file = edition / str(BASE_HEIGHT) / FRAMES
            written = _write_walks(file, ordered, pack_all(ordered, BASE_HEIGHT, pool, progress))
        else:
            file = edition / poses.folder / BLOCKS
            written = _write_walks(file, ordered, poses.packings(ordered))
        kept = written.kept
        if not kept:
            raise _all_blank(origin, written) if silhouettes else poses.nobody()
        posed = any(recording.poses for recording in kept)
        if silhouettes and posed:
            poses.write(edition / poses.folder, kept)
            poses.compare(edition / poses.folder, Blocks(file), [walk_name(*r.key) for r in kept])
        # Colour frames that were given apart from their masks may not fit them, which is best
        # learnt now. A video's own colour can wait until a model asks for it.
        if any(recording.colour and not recording.in_colour for recording in kept):
            colour.write_colour(edition / colour.FOLDER, kept, file, pool, progress)
        write_footage(edition / forms.FOOTAGE, ordered, written.empty, pool)
        info = Info(
            **origin.model_dump(exclude={"remarks"}),
            remarks=origin.remarks + _lost_poses(name, posed),
            edition=uuid.uuid4().hex,
            walks=len(kept),
            frames=written.frames,
            blank_frames=written.blank_frames,
            empty_walks=len(written.empty),
            empty_sources=[recording.source for recording in written.empty[:3]],
            silhouettes=silhouettes,
            aligned_walks=sum(recording.aligned for recording in kept),
            colour_walks=written.colour_walks,
            poses=poses.info() if posed else None,
        )
        store_folder.commit(
            name, edition, info.model_copy(update={"form": forms.form_of(info, edition)})
        )


def _write_walks(
    file: Path, recordings: list[Recording], packings: Iterable[PackResult]
) -> _Written:
    """Write the walks that have any frames into a file of an edition, and make its tables."""
    written, walks, edition = _Written(), list[dict[str, Any]](), file.parents[1]
    with block_writer(file) as add, closing(FrameIndex(edition.with_name("hashes"))) as hashes:
        for recording, packing in zip(recordings, packings, strict=True):
            written.blank_frames += packing.blank_frames
            if not packing.block.frames:
                written.empty.append(recording)
                continue
            hashes.add(len(walks), packing.frame_hashes)
            add(packing.block)
            walks.append(_row(recording, packing))
            written.kept.append(recording)
            written.frames += packing.block.frames
            written.colour_walks += packing.in_colour
        write_table(hashes.duplicates(), edition / DUPLICATES)
    write_table(pd.DataFrame(walks), edition / WALKS)
    return written


def _lost_poses(name: str, posed: bool) -> list[str]:
    earlier = store_folder.read_info(name)
    if posed or not (earlier and earlier.poses) or earlier.poses.source == earlier.source:
        return []
    command = f"gaitbench data add {earlier.poses.source} --to {name}"
    return [f"The copy that this replaced had poses. To have them again: {command}"]


def write_height(
    name: str,
    info: Info,
    height: int,
    recordings: Iterable[Recording],
    pool: ProcessPool,
    progress: Progress,
) -> None:
    """Pack a stored data set's walks at another height. The caller holds `shelf.changing`."""
    stored = source_hashes(height_folder(name, info, BASE_HEIGHT))
    wanted = in_row_order(name, info, recordings)
    with store_folder.draft() as draft:
        packings = pack_all(wanted, height, pool, progress)
        with block_writer(draft / "height" / FRAMES) as add:
            for recording, packing, source_hash in zip(wanted, packings, stored, strict=True):
                if packing.block.source_hash != source_hash:
                    raise source_changed(name, info, f"{recording.source} has other frames")
                if not packing.block.frames:
                    raise GaitbenchError(
                        f"Nothing is left of {recording.source} at a height of {height}. "
                        "Ask for a greater height."
                    )
                add(packing.block)
        store_folder.install(name, draft / "height", height_folder(name, info, height))


def in_row_order(name: str, info: Info, recordings: Iterable[Recording]) -> list[Recording]:
    """Return the recording of each row of a stored data set's table."""
    table = edition_folder(name, info) / WALKS
    keys = read_table(table, list(LABELS)).itertuples(False, None)
    by_key = {recording.key: recording for recording in recordings}
    try:
        return [by_key[key] for key in keys]
    except KeyError as error:
        raise source_changed(name, info, f"the walk {'/'.join(error.args[0])} is gone") from None


def check_name_is_free(name: str, source: str) -> None:
    """Raise unless `name` is new, or holds an earlier copy of the same source."""
    store_folder.check_writable(name)
    existing = store_folder.read_info(name)
    if existing and existing.source != source:
        raise GaitbenchError(
            f"There is already a data set named {name}, from {existing.source}. Pick another "
            f"name with --name, or remove it first with `gaitbench data remove {name}`."
        )


def in_key_order(recordings: Iterable[Recording]) -> list[Recording]:
    ordered = sorted(recordings, key=lambda recording: recording.key)
    for first, second in pairwise(ordered):
        if first.key == second.key:
            raise GaitbenchError(
                f"{first.source} and {second.source} are both the walk {'/'.join(first.key)}. "
                "Give each a run of its own, or remove one."
            )
    return ordered


def _row(recording: Recording, packing: PackResult) -> dict[str, Any]:
    return {
        **dict(zip(LABELS, recording.key, strict=True)),
        **recording.labels,
        "frames": packing.block.frames,
        "intensity": packing.intensity,
        # A path need not be valid UTF-8, and a table's text must be.
        "source": recording.source.encode(errors="replace").decode(),
    }


def _all_blank(origin: Origin, written: _Written) -> GaitbenchError:
    advice = (
        "In video, a walker must move across the picture, or you must give a `background`."
        if any(recording.footage for recording in written.empty)
        else "Check that they show a white person, of at least 40 pixels, on black."
    )
    frames = written.blank_frames
    return GaitbenchError(f"All {frames:,} frames in {origin.source} are blank. {advice}")


def source_changed(name: str, info: Info, how: str) -> GaitbenchError:
    return GaitbenchError(
        f"The source of {name} has changed since it was added: {how}. "
        f"Add it again with `gaitbench data add {info.source} --name {name}`."
    )
