"""Intersections over unions of many listed pairs of boxes, or of masks, compiled by Numba.

`pairs` is `[2, pairs]`: a prediction and a true instance. With a crowd, IoU is the share of the
prediction that is inside it.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ...arrays import Bools, Floats, Ints, Pixels
from ...compiled import compiled
from ...errors import GaitbenchError


class Runs(NamedTuple):
    """Many masks. Each has the pixel numbers at which its runs of ones start and end, in turn."""

    edges: Ints
    first: Ints  # Where each mask starts in `edges`, and where the last one ends.
    area: Ints

    @classmethod
    def of(cls, masks: Sequence[bytes]) -> "Runs":
        """Decode COCO's compressed run lengths."""
        text, ends = np.frombuffer(b"".join(masks), np.uint8), np.cumsum([0, *map(len, masks)])
        runs = cls(np.empty(len(text), np.int32), np.zeros_like(ends), np.zeros_like(ends[1:]))
        if not _decode(text, ends, *runs):
            raise GaitbenchError("A mask has a run of negative length. Encode it again.")
        return runs


@compiled
def _decode(text: Pixels, ends: Ints, edges: Ints, first: Ints, area: Ints) -> bool:
    """Fill the arrays of `Runs`, and tell whether all the runs were valid."""
    written = 0
    for mask in range(len(area)):
        value = shift = count = pixel = last = before_last = 0
        for character in text[ends[mask] : ends[mask + 1]]:
            # A character has five bits of a signed number, and a sixth that says if more follow.
            bits = int(character) - 48
            value |= (bits & 31) << shift
            shift += 5
            if bits & 32:
                continue
            value -= (bits & 16) << (shift - 4)
            # From the fourth on, a number is the change from the last run of the same colour.
            before_last, last = last, value + before_last if count > 2 else value
            if last < 0:
                return False
            if count % 2:
                edges[written], edges[written + 1] = pixel, pixel + last
                written += 2
                area[mask] += last
            pixel, count, value, shift = pixel + last, count + 1, 0, 0
        first[mask + 1] = written
    return True


@compiled
def mask_ious(pairs: Ints, found: Runs, true: Runs, crowd: Bools, least: float) -> Floats:
    """Return each pair's IoU, or 0 if the two areas alone show that it is under `least`."""
    ious = np.zeros(pairs.shape[1])
    for pair in range(len(ious)):
        one, other = pairs[0, pair], pairs[1, pair]
        area, true_area = found.area[one], true.area[other]
        most = min(area, true_area)
        if not most or most < least * (area if crowd[other] else max(area, true_area)):
            continue
        left = found.edges[found.first[one] : found.first[one + 1]]
        right = true.edges[true.first[other] : true.first[other + 1]]
        if left[0] >= right[-1] or right[0] >= left[-1]:
            continue
        shared = i = j = 0
        while i < len(left) and j < len(right):
            start, end = max(left[i], right[j]), min(left[i + 1], right[j + 1])
            shared += max(end - start, 0)
            i, j = i + 2 * (left[i + 1] == end), j + 2 * (right[j + 1] == end)
        ious[pair] = shared / (area if crowd[other] else area + true_area - shared)
    return ious


@partial(compiled, reorder=False)  # An IoU that is on a threshold must round as it does in COCO.
def box_ious(pairs: Ints, found: Floats, true: Floats, crowd: Bools) -> Floats:
    """Return each pair's IoU. The boxes are `[boxes, 4]`."""
    ious = np.zeros(pairs.shape[1])
    for pair in range(len(ious)):
        a, b = found[pairs[0, pair]], true[pairs[1, pair]]
        width = min(a[0] + a[2], b[0] + b[2]) - max(a[0], b[0])
        height = min(a[1] + a[3], b[1] + b[3]) - max(a[1], b[1])
        if width > 0 and height > 0:
            shared, area = width * height, a[2] * a[3]
            ious[pair] = shared / (area if crowd[pairs[1, pair]] else area + b[2] * b[3] - shared)
    return ious
