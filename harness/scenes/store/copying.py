"""Copying an item's encoded images or video into the store, having checked that they decode."""

import io
import struct
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import xxhash

from ...files import images
from ...files.bad_files import BadFiles, BadFilesError
from ...files.folders import File, unreadable
from ...files.video import video_frames
from ..source_items import Extent, Footage, Still
from .clips import LENGTH

_CHUNK = 2**20
_ORIENTATION = 0x0112  # EXIF's tag


def copy(footage: Footage, folder: Path) -> tuple[str, Extent]:
    """Write an item to the file in `folder` that its digest names. Return that, and its extent."""
    if footage.video is not None:
        digest = _write(_chunks(footage.video), folder)
        return digest, _measure_video(folder / digest, footage.video, footage.entry)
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
    bad, first = BadFiles(), ""
    for still in stills:
        with bad.caught():
            data = still.read()
            image = images.decode(data, still.where)  # It refuses what is damaged or huge.
            if turned := _turned(data):
                data, image = turned, images.decode(turned, still.where)
            sizes.append(size := image.shape[:2])
            first = first or still.where
            if size != sizes[0]:
                bad.add(
                    f"{still.where} is {size[1]} x {size[0]} pixels, but {first} in the same clip "
                    f"is {sizes[0][1]} x {sizes[0][0]}. Keep only one clip's frames in a folder."
                )
                break
            yield LENGTH.pack(len(data)) + data
    if bad.problems:
        raise BadFilesError(*bad.problems)


def _turned(data: bytes) -> bytes | None:
    """Return a PNG of a photograph as annotation tools show it, if its EXIF data turns it."""
    import PIL.Image
    import PIL.ImageOps

    with (
        suppress(OSError, ValueError, SyntaxError, struct.error),  # from damaged EXIF data
        warnings.catch_warnings(action="ignore"),
        PIL.Image.open(io.BytesIO(data)) as image,
    ):
        if "exif" not in image.info or image.getexif().get(_ORIENTATION) not in range(2, 9):
            return None
        turned = io.BytesIO()
        PIL.ImageOps.exif_transpose(image).convert("RGB").save(turned, "PNG")
        return turned.getvalue()
    return None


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


def _measure_video(copied: Path, video: File, entry: str) -> Extent:
    frames = video_frames(File(video.name, f"{video.where}, the video of {entry}", str(copied)))
    height, width = next(frames).shape[:2]
    return Extent(1 + sum(1 for _ in frames), height, width, video.where)
