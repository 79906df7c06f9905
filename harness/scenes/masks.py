"""Masks as COCO's compressed run lengths, whose size is their image's. Workers import this."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from hotcoco import mask as rle
from numpy.typing import ArrayLike

from ..arrays import Bools, Floats

Box = tuple[float, float, float, float]
"""x, y, width and height. Pixel (0, 0) is the box (0, 0, 1, 1)."""


def encode(mask: Bools) -> bytes:
    """Compress a `[height, width]` mask."""
    plane: Any = np.asfortranarray(mask, dtype=np.bool_)
    return bytes(rle.encode(plane)["counts"])


def decode(counts: bytes, height: int, width: int) -> Bools:
    """Return the `[height, width]` mask."""
    return np.ascontiguousarray(rle.decode(as_coco(counts, height, width)), dtype=np.bool_)


def from_polygons(polygons: Sequence[list[float]], height: int, width: int) -> bytes:
    """Fill the union of polygons as COCO does. Each is x, y, x, y, ..."""
    filled: list[bytes] = [rle.fr_poly(polygon, height, width)["counts"] for polygon in polygons]
    return filled[0] if len(filled) == 1 else union(filled, height, width)


def from_runs(counts: str | list[int], height: int, width: int) -> bytes:
    """Take either form of `counts` in a COCO file. Raise ValueError if it has another size."""
    if isinstance(counts, list):
        if sum(counts) != height * width:
            raise ValueError("The run lengths don't add up to the mask's size.")
        return rle.rle_to_string({"size": [height, width], "counts": counts}).encode()
    # The library refuses only runs that overflow, as those of a whole mask do one pixel fewer.
    text = counts.encode()
    area(text, height, width)
    try:
        area(text, 1, height * width - 1)
    except ValueError:
        return text
    raise ValueError("The run lengths fall short of the mask's size.")


def union(parts: Sequence[bytes], height: int, width: int) -> bytes:
    if not parts:
        return encode(np.zeros((height, width), bool))
    return bytes(rle.merge([as_coco(part, height, width) for part in parts])["counts"])


def box(counts: bytes, height: int, width: int) -> Box:
    """Return the tightest box round a mask, which is all zeros for an empty one."""
    x, y, across, down = rle.to_bbox(as_coco(counts, height, width)).tolist()
    return x, y, across, down


def area(counts: bytes, height: int, width: int) -> int:
    """Count a mask's pixels."""
    return int(rle.area(as_coco(counts, height, width)))


def box_iou(first: ArrayLike, second: ArrayLike) -> Floats:
    """Return `[first, second]` intersections over unions of `[boxes, 4]`."""
    rows, columns = (np.asarray(boxes, float).reshape(-1, 4) for boxes in (first, second))
    if not len(rows) or not len(columns):
        return np.zeros((len(rows), len(columns)))
    return rle.bbox_iou(rows, columns, [False] * len(columns))


def mask_iou(first: Sequence[bytes], second: Sequence[bytes], height: int, width: int) -> Floats:
    """Return `[first, second]` intersections over unions of masks of one size."""
    rows, columns = ([as_coco(mask, height, width) for mask in side] for side in (first, second))
    if not rows or not columns:
        return np.zeros((len(rows), len(columns)))
    return rle.iou(rows, columns, [False] * len(columns))


def as_coco(counts: bytes, height: int, width: int) -> dict[str, Any]:
    """Return a mask as COCO's libraries take it."""
    return {"size": [int(height), int(width)], "counts": counts}
