"""A data set's videos as walks, one for each pass.

The masks are found once, and kept in a file of the data set. Its lines are one video each: a JSON
`_Header`, and then a tab and the masks of each pass.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from pathlib import Path
from typing import IO

import numpy as np
import xxhash
from pydantic import BaseModel

from ....harness.arrays import Pixels
from ....harness.data.readers.extracted import doubt_remarks
from ....harness.data.readers.video_walks import UnsuitedVideoError
from ....harness.data.recordings import VIDEO, Recording
from ....harness.errors import GaitbenchError
from ....harness.files.bad_files import listed
from ....harness.files.folders import File
from ....harness.files.video import shrunk, video_frames
from ....harness.hashing import remembered_digest
from ....harness.plurals import counted
from ....harness.scenes import masks
from ..download import Download
from .mask_checks import doubt, looks_like_another, one_at_a_time
from .passes import Track, VideoMasks, find_passes
from .segmenters import VideoSegmenter, subtract_background

PASSES = "passes.txt"


class _Header(BaseModel):
    """One video. `cuts` has the frame at which each walk starts, and then the video's length."""

    key: tuple[str, ...]
    digest: str = ""
    segmenter: str = ""
    size: tuple[int, int] = (0, 0)
    cuts: list[int] = []


def write_passes(
    file: Path,
    recordings: Sequence[Recording],
    segmenter: VideoSegmenter | None,
    download: Download,
    *,
    strict: bool,
) -> list[str]:
    """Find the passes of each video, and return remarks. Bad videos go to `download.bad`.

    With `strict`, raise `UnsuitedVideoError` at the first video that another segmenter may suit.
    """
    segmenter = segmenter or subtract_background
    recordings = [recording for recording in recordings if recording.video]
    videos = [recording.video for recording in recordings if recording.video]
    results = segmenter(videos, download.pool, download.progress)
    doubts, others, split = list[tuple[str, str]](), list[str](), 0
    with file.open("wb") as written:
        for found, recording in zip(results, recordings, strict=True):
            if found is None:
                continue
            try:
                if isinstance(found, GaitbenchError):
                    raise found
                passes = one_at_a_time(find_passes(found), found.segmenter, recording.source)
                for track in passes:
                    place = f"frames {track[0].frame} to {track[-1].frame} of {recording.source}"
                    doubts.append((place, doubt(found, track)))
                    if strict and doubts[-1][1]:
                        raise UnsuitedVideoError(f"The masks of {place} {doubts[-1][1]}.")
                if pair := looks_like_another(passes):
                    first, second = (f"{track[0].frame} to {track[-1].frame}" for track in pair)
                    others.append(f"{recording.source}, in frames {first} and {second}")
                split += _write_video(written, recording, found, passes) > 1
            except GaitbenchError as error:
                if strict and isinstance(error, UnsuitedVideoError):
                    raise
                download.bad.add(error)
                written.write(_Header(key=recording.key).model_dump_json().encode() + b"\n")
    remarks = doubt_remarks(doubts)
    if others:
        remarks.append(
            f"In {counted(len(others), 'video')}, the clothes differ between passes, so these may "
            f"show different people. If so, use `gaitbench extract` instead:{listed(others)}"
        )
    if split:
        remarks.append(
            f"Split {counted(split, 'video')} into passes, which are walks of their own. Each is "
            "taken for the video's subject."
        )
    return remarks


def _write_video(
    written: IO[bytes], recording: Recording, found: VideoMasks, passes: list[Track]
) -> int:
    """Write a video's line, and return how many walks it has."""
    assert recording.video
    if recording.inputs or not passes:  # Other inputs, such as poses, span the whole video.
        passes = [[each for track in passes for each in track]]
    header = _Header(
        key=recording.key,
        digest=_digest(recording.video.file),
        segmenter=found.segmenter,
        size=(found.height, found.width),
        cuts=[0, *(track[0].frame for track in passes[1:]), found.frames],
    )
    texts = (json.dumps({each.frame: each.mask.decode() for each in track}) for track in passes)
    written.write("\t".join([header.model_dump_json(), *texts]).encode() + b"\n")
    return len(passes)


def split_videos(recordings: Sequence[Recording], file: Path) -> list[Recording]:
    """Replace each video that `write_passes` segmented with its passes."""
    try:
        stored = dict(_stored(file))
    except ValueError:
        raise _damaged(file) from None
    walks = []
    for whole in recordings:
        if not whole.video or whole.key not in stored:
            walks.append(whole)
            continue
        for number, reader in enumerate(readers := stored[whole.key], 1):
            labels = {VIDEO: whole.labels.get(VIDEO) or whole.source, "pass": str(number)}
            if len(readers) > 1:
                labels["run"] = f"{whole.labels['run']}-pass{number}".removeprefix("-")
            bound = replace(reader, video=whole.video.file)
            walks.append(
                replace(
                    whole,
                    labels={**whole.labels, **labels},
                    length=len(reader.frames),
                    read=bound.masks,
                    footage=bound.footage,
                    colour=bound.footage,
                    in_colour=bound.in_colour,
                    video=None,
                    segmenter=reader.header.segmenter,
                )
            )
    return walks


@dataclass(frozen=True)
class _PassReader:
    """Reads one pass, with the blank frames up to the next. Only its colour needs the video."""

    header: _Header
    frames: range
    stored: File
    video: File | None = None

    def in_colour(self) -> bool:
        return True

    def masks(self) -> Iterator[Pixels]:
        size = self.header.size
        try:
            found = json.loads(self.stored.read())
            for frame in map(str, self.frames):
                if frame in found:
                    yield masks.decode(found[frame].encode(), *size) * np.uint8(255)
                else:
                    yield np.zeros(size, np.uint8)
        except ValueError:
            raise _damaged(self.stored.where) from None

    def footage(self) -> Iterator[tuple[Pixels, Pixels]]:
        assert self.video
        if _digest(self.video) != self.header.digest:
            raise GaitbenchError(f"{self.video.where} has other frames")
        frames = islice(video_frames(self.video), self.frames.start, self.frames.stop)
        return zip(map(shrunk, frames), self.masks(), strict=True)


def _stored(file: Path) -> Iterator[tuple[tuple[str, ...], list[_PassReader]]]:
    with file.open("rb") as lines:
        offset = 0
        for line in lines:
            first, *texts = line.split(b"\t")
            header, readers = _Header.model_validate_json(first), []
            offset += len(first)
            for (start, stop), text in zip(pairwise(header.cuts), texts, strict=True):
                stored = File(file.name, str(file), str(file), offset + 1, len(text))
                readers.append(_PassReader(header, range(start, stop), stored))
                offset += 1 + len(text)
            yield header.key, readers


def _digest(video: File) -> str:
    if video.size is not None:  # A member of an archive.
        return xxhash.xxh3_128_hexdigest(video.read())
    return str(remembered_digest(Path(video.path)))


def _damaged(file: object) -> GaitbenchError:
    return GaitbenchError(f"{file} is damaged. Add its data set again.")
