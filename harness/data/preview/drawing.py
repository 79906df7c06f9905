"""The captions and dividers of a contact sheet."""

from collections.abc import Sequence

import cv2
import numpy as np

from ...arrays import Pixels

CAPTION_WIDTH, TITLE_HEIGHT, DIVIDER_GREY = 150, 26, 60
TILE_HEIGHT, TILE_WIDTH = 80, 55


def caption(text: str, height: int, width: int) -> Pixels:
    """Return a line of white text on black."""
    canvas = np.zeros((height, width), np.uint8)
    cv2.putText(canvas, text, (6, height // 2 + 5), cv2.FONT_HERSHEY_SIMPLEX, 0.5, 255, 1)
    return canvas


def add_divider(strip: Pixels) -> Pixels:
    """Return a strip with a margin, and a line above it."""
    return np.pad(np.pad(strip, ((3, 3), (0, 0))), ((1, 0), (0, 0)), constant_values=DIVIDER_GREY)


def stack_pictures(pictures: Sequence[Pixels]) -> Pixels:
    """Return the pictures one below another, with narrow ones padded on the right."""
    width = max(picture.shape[1] for picture in pictures)
    margins = (((0, 0), (0, width - each.shape[1]), (0, 0))[: each.ndim] for each in pictures)
    return np.vstack(list(map(np.pad, pictures, margins)))
