"""Writing data sets into the store."""

import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import pairwise
from pathlib import Path
from typing import IO, Any

import pandas as pd

from ..errors import GaitbenchError
from . import shelf
from .duplicates import FrameIndex
from .footage import write_footage
from .info import Info, Origin
from .packing import Packing, pack_all
from .pool import Pool
from .progress import Progress
from .recordings import LABELS, Recording
from .store import BASE_HEIGHT, DUPLICATES, FOOTAGE, FRAMES, INDEX, WALKS, height_folder


def write_dataset(
    name: str, origin: Origin, recordings: Iterable[Recording], pool: Pool, progress: Progress
) -> None:
    """Pack recordings as the data set `name`: all of them, or on any failure nothing."""
    ordered = _ordered(recordings)
    with shelf.changing(name, progress), shelf.draft() as draft:
        check_name_is_free(name, origin.source)
        edition = draft / "edition"
        packings = pack_all(ordered, BASE_HEIGHT, pool, progress)
        walks: list[dict[str, Any]] = []
        blank_frames = 0
        empty: list[Recording] = []
        with (
            closing(FrameIndex(draft / "hashes")) as hashes,
            _frame_writer(edition / str(BASE_HEIGHT)) as writer,
        ):
            for recording, packing in zip(ordered, packings, strict=True):
                blank_frames += packing.blank_frames
                if packing.walk.frames:
                    hashes.add(len(walks), packing.frame_hashes)
                    writer.add(packing)
                    walks.append(_row(recording, packing))
                else:
                    empty.append(recording)
            if not walks:
                raise _all_blank(origin, blank_frames, any(each.footage for each in empty))
            hashes.duplicates().to_parquet(edition / DUPLICATES)
        pd.DataFrame(walks).to_parquet(edition / WALKS)
        write_footage(edition / FOOTAGE, ordered, empty, pool)
        info = Info(
            **origin.model_dump(),
            edition=uuid.uuid4().hex,
            walks=len(walks),
            frames=sum(walk["frames"] for walk in walks),
            blank_frames=blank_frames,
            empty_walks=len(empty),
            empty_sources=[recording.source for recording in empty[:3]],
        )
        shelf.commit(name, edition, info)


def write_height(
    name: str,
    info: Info,
    height: int,
    recordings: Iterable[Recording],
    pool: Pool,
    progress: Progress,
) -> None:
    """Pack a stored data set's walks at another height. The caller holds `shelf.changing`."""
    fingerprints = pd.read_parquet(height_folder(name, info, BASE_HEIGHT) / INDEX)["fingerprint"]
    wanted = in_row_order(name, info, recordings)
    with shelf.draft() as draft:
        packings = pack_all(wanted, height, pool, progress)
        with _frame_writer(draft / "height") as writer:
            for recording, packing, fingerprint in zip(wanted, packings, fingerprints, strict=True):
                if packing.fingerprint != fingerprint:
                    raise source_changed(name, info, f"{recording.source} has other frames")
                if not packing.walk.frames:
                    raise GaitbenchError(
                        f"Nothing is left of {recording.source} at a height of {height}. "
                        "Ask for a greater height."
                    )
                writer.add(packing)
        (draft / "height").rename(height_folder(name, info, height))


def in_row_order(name: str, info: Info, recordings: Iterable[Recording]) -> list[Recording]:
    """Return the recording of each row of a stored data set's table."""
    table = height_folder(name, info, BASE_HEIGHT).parent / WALKS
    keys = pd.read_parquet(table, columns=list(LABELS)).itertuples(False, None)
    by_key = {recording.key: recording for recording in recordings}
    try:
        return [by_key[key] for key in keys]
    except KeyError as error:
        raise source_changed(name, info, f"the walk {'/'.join(error.args[0])} is gone") from None


def check_name_is_free(name: str, source: str) -> None:
    """Raise unless `name` is new, or holds an earlier copy of the same source."""
    existing = shelf.read_info(name)
    if existing and existing.source != source:
        raise GaitbenchError(
            f"There is already a data set named {name}, from {existing.source}. Pick another "
            f"name with --name, or remove it first with `gaitbench data remove {name}`."
        )


def _ordered(recordings: Iterable[Recording]) -> list[Recording]:
    ordered = sorted(recordings, key=lambda recording: recording.key)
    for first, second in pairwise(ordered):
        if first.key == second.key:
            raise GaitbenchError(
                f"{first.source} and {second.source} are both the walk {'/'.join(first.key)}. "
                "Give each a run of its own, or remove one."
            )
    return ordered


def _row(recording: Recording, packing: Packing) -> dict[str, Any]:
    return {
        **dict(zip(LABELS, recording.key, strict=True)),
        **recording.labels,
        "frames": packing.walk.frames,
        "intensity": packing.intensity,
        # A path need not be valid UTF-8, and a table's text must be.
        "source": recording.source.encode(errors="replace").decode(),
    }


class _FrameWriter:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.index: list[tuple[int, str, str, int, int]] = []

    def add(self, packing: Packing) -> None:
        walk, start = packing.walk, self._file.tell()
        end = start + self._file.write(walk.data)
        self.index.append((walk.frames, walk.digest, packing.fingerprint, start, end))


@contextmanager
def _frame_writer(folder: Path) -> Iterator[_FrameWriter]:
    folder.mkdir(parents=True)
    with (folder / FRAMES).open("wb") as file:
        writer = _FrameWriter(file)
        yield writer
        file.flush()
        os.fsync(file.fileno())
    columns = ["frames", "digest", "fingerprint", "start", "end"]
    pd.DataFrame(writer.index, columns=columns).to_parquet(folder / INDEX)


def _all_blank(origin: Origin, frames: int, filmed: bool) -> GaitbenchError:
    advice = (
        "In video, a walker must move across the picture, or you must give a `background`."
        if filmed
        else "Check that they show a white person, of at least 40 pixels, on black."
    )
    return GaitbenchError(f"All {frames:,} frames in {origin.source} are blank. {advice}")


def source_changed(name: str, info: Info, how: str) -> GaitbenchError:
    return GaitbenchError(
        f"The source of {name} has changed since it was added: {how}. "
        f"Add it again with `gaitbench data add {info.source} --name {name}`."
    )
