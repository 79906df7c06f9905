"""Drawing names and titles on pictures, and laying pictures out on a sheet."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from ...arrays import Pixels

INK, _PAPER, _BLACK = (240, 240, 240), (24, 24, 24), (0, 0, 0)
LINE = 16
"""The height of a line of text, in pixels."""
_FONT, _FONT_SCALE = cv2.FONT_HERSHEY_SIMPLEX, 0.42
_COLUMNS, _GUTTER = 3, 4

Colour = tuple[int, int, int]


def add_tags(picture: Pixels, tags: Iterable[tuple[str, tuple[float, float], Colour]]) -> None:
    """Write each name with its top middle at a spot, or to one side if another is there already."""
    height, width = picture.shape[:2]
    taken = np.zeros((height, width), bool)
    for text, (x, y), colour in tags:
        across = _text_width(text) + 6
        left = max(min(int(x) - across // 2, width - across), 0)
        top = max(min(int(y), height - LINE), 0)
        free = (
            at
            for at in np.argsort(abs(np.arange(width - across + 1) - left), kind="stable").tolist()
            if not taken[top : top + LINE, at : at + across].any()
        )
        left = next(free, left)
        window = slice(top, top + LINE), slice(left, left + across)
        taken[window], picture[window] = True, colour
        _write_text(picture, text, left + 3, top, _BLACK if sum(colour) > 350 else INK)


def _text_width(text: str) -> int:
    return int(cv2.getTextSize(text, _FONT, _FONT_SCALE, 1)[0][0])


def _write_text(picture: Pixels, text: str, left: int, top: int, colour: Colour) -> None:
    cv2.putText(picture, text, (left, top + LINE - 4), _FONT, _FONT_SCALE, colour, 1, cv2.LINE_AA)


def titled(picture: Pixels, lines: Sequence[str]) -> Pixels:
    """Put lines of text above a picture. Its sides come out even, as video codecs need."""
    lines = [line for line in lines if line]
    top = LINE * len(lines) + _GUTTER
    height = top + len(picture)
    width = max(picture.shape[1], *(_text_width(line) + 2 * _GUTTER for line in lines), 0)
    page = np.full((height + height % 2, width + width % 2, 3), _PAPER, np.uint8)
    page[top:height, : picture.shape[1]] = picture
    for at, line in enumerate(lines):
        _write_text(page, line, _GUTTER, at * LINE + _GUTTER // 2, INK)
    return page


def sheet(tiles: Sequence[Pixels]) -> Pixels:
    down, across = (max(tile.shape[axis] for tile in tiles) + _GUTTER for axis in (0, 1))
    columns = min(len(tiles), _COLUMNS)
    page = np.full((-(-len(tiles) // columns) * down, columns * across, 3), _PAPER, np.uint8)
    for at, tile in enumerate(tiles):
        row, column = divmod(at, columns)
        page[row * down :, column * across :][: tile.shape[0], : tile.shape[1]] = tile
    return page
