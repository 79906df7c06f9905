"""A fast decoder for 8-bit grey PNGs, the form in which silhouettes are published.

Decoding is most of the cost of adding data. zlib-ng inflates a silhouette over ten times as fast
as the zlib inside OpenCV, and the row filters need undoing only in the box around the person.
"""

import struct
from collections.abc import Iterator

import cv2
import numpy as np
from zlib_ng import zlib_ng

from ..arrays import Pixels

SIGNATURE = b"\x89PNG\r\n\x1a\n"
_PLAIN_GREY = bytes([8, 0, 0, 0, 0])  # depth, colour type, compression, filtering, interlacing
_UP, _LAST_FILTER = 2, 4  # Filters from _UP on use the row above.


class Png:
    """A PNG file whose chunks are whole. Raises ValueError where they are not."""

    def __init__(self, data: bytes) -> None:
        chunks = _chunks(data)
        kind, header = next(chunks)
        if kind != b"IHDR" or len(header) != 13:
            raise ValueError("it has no header")
        self.size: tuple[int, int] = struct.unpack_from(">II", header)
        self.is_plain_grey = header[8:] == _PLAIN_GREY
        self._deflated = b"".join([body for kind, body in chunks if kind == b"IDAT" and body])

    def grey(self) -> Pixels:
        """Return the pixels `[height, width]` of a plain grey file."""
        rows = self._inflate()
        filters, residuals = rows[:, 0], rows[:, 1:]
        highest = filters.max()
        if highest > _LAST_FILTER:
            raise ValueError("its pixel data is damaged")
        return _unfilter_person(filters, residuals) if highest else residuals.copy()

    def _inflate(self) -> Pixels:
        width, height = self.size
        expected = height * (width + 1)
        stream = zlib_ng.decompressobj()
        try:
            rows = stream.decompress(self._deflated, expected + 1)
        except zlib_ng.error:  # type: ignore[misc]  # its stub declares an instance, not a class
            raise ValueError("its pixel data is damaged") from None
        if len(rows) != expected or not stream.eof:
            raise ValueError("its pixel data does not match its size")
        return np.frombuffer(rows, np.uint8).reshape(height, width + 1)


def _chunks(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    start, kind = len(SIGNATURE), b""
    while kind != b"IEND":
        end = start + 8 + int.from_bytes(data[start : start + 4])
        if end + 4 > len(data):
            raise ValueError("it is cut short")
        kind = data[start + 4 : start + 8]
        # A chunk with a lower-case name holds no pixels, and libpng ignores its checksum too.
        if kind.isupper() and _checksum(data[start + 4 : end]) != data[end : end + 4]:
            raise ValueError("a checksum is wrong")
        yield kind, data[start + 8 : end]
        start = end + 4


def _unfilter_person(filters: Pixels, residuals: Pixels) -> Pixels:
    # A filter predicts a pixel from those above it and to its left, and predicts zero from zeros.
    # So all is black above and left of the residuals' box.
    frame = np.zeros(residuals.shape, np.uint8)
    left, top, width, height = cv2.boundingRect(residuals)
    if not width:
        return frame
    # Below the box, white can run on only until a row that does not look at the one above.
    (fresh,) = (filters[top + height :] < _UP).nonzero()
    rows = slice(top, top + height + fresh[0] if fresh.size else None)
    # To its right, all is black if the next column is. If not, white runs on, so decode further.
    box = _unfilter(filters[rows], residuals[rows, left : left + width + 1])
    if np.count_nonzero(box[:, width:]):
        box = _unfilter(filters[rows], residuals[rows, left:])
    frame[rows, left : left + box.shape[1]] = box
    return frame


def _unfilter(filters: Pixels, residuals: Pixels) -> Pixels:
    # libpng undoes filters only as part of a file, so hand it a small uncompressed one.
    height, width = residuals.shape
    rows = np.concatenate([filters[:, None], residuals], axis=1)
    file = (
        SIGNATURE
        + _chunk(b"IHDR", struct.pack(">II", width, height) + _PLAIN_GREY)
        + _chunk(b"IDAT", zlib_ng.compress(rows.tobytes(), 0))
        + _chunk(b"IEND", b"")
    )
    return np.asarray(cv2.imdecode(np.frombuffer(file, np.uint8), cv2.IMREAD_UNCHANGED), np.uint8)


def _chunk(kind: bytes, body: bytes) -> bytes:
    return len(body).to_bytes(4) + kind + body + _checksum(kind + body)


def _checksum(data: bytes) -> bytes:
    return zlib_ng.crc32(data).to_bytes(4)
