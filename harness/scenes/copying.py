"""Copying an item's encoded images or video into the store, having checked that they decode."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import cv2
import xxhash

from ..data import images, limits
from ..data.folders import File, unreadable
from ..errors import GaitbenchError
from .clips import LENGTH, open_video
from .footage import Extent, Footage, Still

_CHUNK = 2**20


def copy(footage: Footage, folder: Path) -> tuple[str, Extent]:
    """Write an item to the file in `folder` that its digest names. Return that, and its extent."""
    if footage.video is not None:
        digest = _write(_chunks(footage.video), folder)
        return digest, _measure_video(folder / digest, footage.video.where, footage.entry)
    first = footage.stills[0]
    sizes: list[tuple[int, ...]] = []
    digest = _write(_records(footage.stills, sizes), folder)
    height, width = sizes[0]
    return digest, Extent(len(footage.stills), height, width, first.where)


def _write(chunks: Iterable[bytes], folder: Path) -> str:
    hashed, partial = xxhash.xxh3_128(), folder / "partial"
    with partial.open("wb") as file:
        for chunk in chunks:
            hashed.update(chunk)
            file.write(chunk)
    return partial.replace(folder / hashed.hexdigest()).name


def _records(stills: Sequence[Still], sizes: list[tuple[int, ...]]) -> Iterator[bytes]:
    for still in stills:
        data = still.read()
        sizes.append(size := images.decode(data, still.where).shape[:2])
        if size != sizes[0]:
            raise GaitbenchError(
                f"{still.where} is {size[1]} x {size[0]} pixels, but {stills[0].where} in the same "
                f"clip is {sizes[0][1]} x {sizes[0][0]}. Keep only one clip's frames in a folder."
            )
        yield LENGTH.pack(len(data)) + data


def _chunks(video: File) -> Iterator[bytes]:
    # Not `File.read`: a video may be far larger than memory.
    try:
        size = Path(video.path).stat().st_size if video.size is None else video.size
        with Path(video.path).open("rb") as file:
            file.seek(video.offset)
            for start in range(0, size, _CHUNK):
                yield file.read(min(_CHUNK, size - start))
    except OSError as error:
        raise unreadable(video.where, error) from None


def _measure_video(path: Path, where: str, entry: str) -> Extent:
    with open_video(str(path)) as video:
        side = max(video.get(cv2.CAP_PROP_FRAME_HEIGHT), video.get(cv2.CAP_PROP_FRAME_WIDTH))
        if side > limits.IMAGE_SIDE:
            raise GaitbenchError(
                f"{where}, the video of {entry}, is over {limits.IMAGE_SIDE} pixels a side. "
                "Scale it down, with its annotations."
            )
        decoded, first = video.read()
        if not decoded:
            raise GaitbenchError(
                f"Can't decode {where}, the video of {entry}: it is damaged, or its codec is not "
                "in OpenCV. Convert it to H.264 or to a folder of frames, and add the data again."
            )
        # The header's count is an estimate in many containers, and is wrong in a cut file.
        frames = 1 + sum(1 for _ in iter(video.grab, False))
    return Extent(frames, first.shape[0], first.shape[1], where)
