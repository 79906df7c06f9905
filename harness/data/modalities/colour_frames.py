"""Pairing a walk's masks with the colour frames that they were made from."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import zip_longest

from ...arrays import Pixels
from ...errors import GaitbenchError
from ...files.folders import VIDEO_SUFFIXES, File, Folder, suffix_of
from ...files.images import decode
from ...files.video import video_frames
from ..readers.frame_folders import numbered_files
from ..recordings import Recording


def with_colour(masks: Recording, frames: Folder | File) -> Recording:
    """Give a walk of masks a folder of colour frames, or a video."""
    if not masks.has_silhouettes:
        raise GaitbenchError("it has rgb, but no masks to crop it by. Give those as its path")
    if masks.aligned:
        raise GaitbenchError(
            f"it has rgb, but {masks.source} is aligned, so it doesn't say where the person is. "
            "Give the masks of the whole frames as its path"
        )
    shows = (
        (frames.image_count or not frames.suffixes)
        if isinstance(frames, Folder)
        else suffix_of(frames.name) in VIDEO_SUFFIXES
    )
    if not shows:
        raise GaitbenchError(
            f"its rgb, {frames.where}, is no folder of frames or video. Give one of those"
        )
    return replace(masks, colour=partial(_pairs, masks, frames), in_colour=None)


def _pairs(masks: Recording, frames: Folder | File) -> Iterator[tuple[Pixels | None, Pixels]]:
    if isinstance(frames, File):
        return _in_order(masks, video_frames(frames), frames.where)
    files = {number: _only(copies, number) for number, copies in numbered_files([frames]).items()}
    if masks.numbers:
        return _by_number(masks, masks.numbers(), files, frames.where)
    return _in_order(masks, map(_picture, files.values()), frames.where)


def _by_number(
    masks: Recording, numbers: list[int], files: dict[int, File], where: str
) -> Iterator[tuple[Pixels | None, Pixels]]:
    for number, mask in zip(numbers, masks.read(), strict=True):
        if number not in files and mask.any():
            raise GaitbenchError(
                f"{masks.source} has a mask numbered {number}, and {where} has no such frame. "
                "Number each mask as its colour frame is, and add the data again."
            )
        yield (_picture(files[number]) if mask.any() else None), mask


def _in_order(
    masks: Recording, pictures: Iterator[Pixels], where: str
) -> Iterator[tuple[Pixels, Pixels]]:
    frames = masked = 0
    for picture, mask in zip_longest(pictures, masks.read()):
        frames, masked = frames + (picture is not None), masked + (mask is not None)
        if frames == masked:
            yield picture, mask
    if frames != masked:
        raise GaitbenchError(
            f"{where} has {frames:,} frames and {masks.source} has {masked:,} masks, so they can't "
            "be put in step. Give a mask for every frame, blank where nobody is seen, or give "
            "both as folders of numbered images."
        )


def _only(copies: list[File], number: int) -> File:
    if len(copies) > 1:
        raise GaitbenchError(
            f"{copies[0].where} and {copies[1].where} are both frame {number} of one walk. "
            "Keep colour frames in a folder of their own, and add the data again."
        )
    return copies[0]


def _picture(file: File) -> Pixels:
    return decode(file.read(), file.where, colour=True)
