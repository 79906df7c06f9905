"""What a video's container says of its own length. FFmpeg reads a cut file with no complaint."""

import os
import struct
from collections.abc import Iterator
from typing import IO

_MATROSKA, _SEGMENT = b"\x1a\x45\xdf\xa3", 0x18538067
_ASF = bytes.fromhex("3026b2758e66cf11a6d900aa0062ce6c")
_FIRST_BOXES = (b"ftyp", b"moov", b"mdat", b"wide", b"free")
_MOST_PARTS = 1_000_000


def is_cut_short(stream: IO[bytes]) -> bool:
    """Tell whether a file ends before its container says. MPEG streams don't say."""
    size, head = stream.seek(0, os.SEEK_END), _read(stream, 0, 24)
    if head.startswith(b"RIFF"):
        declared = int.from_bytes(head[4:8], "little")
        return declared != 2**32 - 1 and declared + 8 > size
    if head.startswith(_ASF):  # The frames are in the object after the header.
        start = min(int.from_bytes(head[16:], "little"), size)
        return start + int.from_bytes(_read(stream, start + 16, 8), "little") > size
    if head.startswith(_MATROSKA):
        return _matroska_end(stream, size) > size
    # Phones append data of their own, which is no box.
    boxes = _boxes(stream, 0, size) if head[4:8] in _FIRST_BOXES else ()
    return any(kind in (b"mdat", b"moov", b"moof") and end > size for kind, _, end in boxes)


def counts_frames(stream: IO[bytes]) -> bool:
    """Tell whether the container stores its number of frames. Others only estimate it."""
    head = _read(stream, 0, 8)
    return head.startswith(b"RIFF") or head[4:] in _FIRST_BOXES


def shown_seconds(stream: IO[bytes]) -> float | None:
    """Return how long an MP4 or QuickTime file plays. If it was trimmed, it holds more frames."""
    for kind, start, end in _boxes(stream, 0, stream.seek(0, os.SEEK_END)):
        for inner, place, _ in _boxes(stream, start, end) if kind == b"moov" else ():
            if inner == b"mvhd" and len(header := _read(stream, place, 32)) == 32:
                scale, duration = struct.unpack_from(">20xIQ" if header[0] else ">12xII", header)
                return duration / scale if duration and scale else None
    return None


def _boxes(stream: IO[bytes], start: int, end: int) -> Iterator[tuple[bytes, int, int]]:
    """Yield the kind of each MP4 box in a span, and where its content starts and ends."""
    for _ in range(_MOST_PARTS):
        if start >= end or len(header := _read(stream, start, 16)) < 8:
            return
        size, skipped = int.from_bytes(header[:4]), 8
        if size == 1:
            size, skipped = int.from_bytes(header[8:]), 16
        if size < skipped:  # A size of 0 means "to the end of the file".
            return
        yield header[4:8], start + skipped, start + size
        start += size


def _matroska_end(stream: IO[bytes], size: int) -> int:
    """Return where the last element ends. A live recording leaves the outer sizes unknown."""
    place = 0
    for _ in range(_MOST_PARTS):
        if place >= size or not (header := _read(stream, place, 16).ljust(16, b"\x80"))[0]:
            break
        # An id or a size has one byte more than it has leading zero bits.
        id_bytes = 9 - header[0].bit_length()
        size_bytes = 9 - header[id_bytes].bit_length()
        unknown = 2 ** (7 * size_bytes) - 1
        length = int.from_bytes(header[id_bytes : id_bytes + size_bytes]) & unknown
        place += id_bytes + size_bytes
        if length != unknown:
            place += length
            if int.from_bytes(header[:id_bytes]) == _SEGMENT:
                break
    return place


def _read(stream: IO[bytes], start: int, size: int) -> bytes:
    stream.seek(start)
    return stream.read(size)
