"""Horn-Schunck optical flow, and an image of the region that moves."""

import cv2
import numba
import numpy as np

MARGIN = 0.1
"""A crop is this much taller and wider than the moving region."""

_NEGLIGIBLE = np.float32(1e-30)


def horn_schunck(
    first: np.ndarray, second: np.ndarray, smoothness: float = 1.0, iterations: int = 100
) -> np.ndarray:
    """Return the flow between two masks or grey frames in 0..1.

    The result is float32 `[(right, down), height, width]`. Flow starts at pixels that aren't black,
    and spreads by one pixel in each iteration. So it is exactly zero outside a window, and only
    that window is computed.
    """
    flow = np.zeros((2, *first.shape), np.float32)
    lit = cv2.boundingRect(np.logical_or(first, second).view(np.uint8))
    edged, reached = (_grown(lit, reach, reach) for reach in (1, iterations + 1))
    across, down, onward = _derivatives(first[edged], second[edged])
    rows, columns = edges = np.nonzero(np.logical_or(across, down))
    if len(rows):
        window = flow[:, *reached]
        height, width = window.shape[1:]
        # Give the window a border of one pixel, and flatten each plane.
        rows = rows + edged[0].start - reached[0].start + 1
        columns = columns + edged[1].start - reached[1].start + 1
        slopes = np.stack([across[edges], down[edges], onward[edges]], axis=1)
        weights = 1 / (np.float32(smoothness**2) + across[edges] ** 2 + down[edges] ** 2)
        planes = np.zeros((2, 2, (height + 2) * (width + 2)), np.float32)
        _relax(planes, width + 2, rows * (width + 2) + columns, slopes, weights, iterations)
        window[:] = planes[iterations % 2].reshape(2, height + 2, -1)[:, 1:-1, 1:-1]
    return flow


def motion_crop(flow: np.ndarray) -> np.ndarray:
    """Crop the moving region, as uint8 `[height, width, (right, down, speed)]`.

    Values are scaled by the highest speed, and a still pixel is (128, 128, 0). If nothing moves,
    the whole frame is kept.
    """
    speed = cv2.magnitude(flow[0], flow[1])
    peak = float(speed.max()) or 1.0
    levels = cv2.convertScaleAbs(speed, alpha=255 / peak)
    moving = cv2.threshold(levels, 0, 1, cv2.THRESH_OTSU)[1]
    box = cv2.boundingRect(moving) if moving.any() else (0, 0, *speed.shape[::-1])
    crop = _grown(box, round(box[3] * MARGIN / 2), round(box[2] * MARGIN / 2))
    right, down = (cv2.convertScaleAbs(part[crop], alpha=127 / peak, beta=128) for part in flow)
    return cv2.merge([right, down, levels[crop]])


def _grown(box: cv2.typing.Rect, rows: int, columns: int) -> tuple[slice, slice]:
    """Return the slices of a box, with a margin of some rows and columns."""
    left, top, width, height = box
    return (
        slice(max(top - rows, 0), top + height + rows),
        slice(max(left - columns, 0), left + width + columns),
    )


def _derivatives(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the slopes in x, y and time: each is the mean of a 2x2x2 cube's four differences."""
    first, second = (
        cv2.copyMakeBorder(frame.astype(np.float32), 0, 1, 0, 1, cv2.BORDER_REPLICATE) / 4
        for frame in (first, second)
    )
    both, change = first + second, second - first
    tall, wide, changes = both[1:] + both[:-1], both[:, 1:] + both[:, :-1], change[1:] + change[:-1]
    return tall[:, 1:] - tall[:, :-1], wide[1:] - wide[:-1], changes[:, 1:] + changes[:, :-1]


# No `cache=True`: numba's cache file would count as an input, and change the model's identity.
@numba.njit(nogil=True)
def _relax(
    planes: np.ndarray,
    width: int,
    edges: np.ndarray,
    slopes: np.ndarray,
    weights: np.ndarray,
    iterations: int,
) -> None:
    """Run the Horn-Schunck iterations in place, on `[(even step, odd step), (u, v), pixels]`.

    `edges` lists the pixels with a gradient. At all others, a step only averages the neighbours.
    """
    height = planes.shape[2] // width
    for step in range(iterations):
        old, new = planes[step % 2], planes[1 - step % 2]
        top, bottom = max(edges[0] // width - step, 1), min(edges[-1] // width + step, height - 2)
        for axis in range(2):
            above, level = old[axis, (top - 1) * width :], old[axis, top * width :]
            below, means = old[axis, (top + 1) * width :], new[axis, top * width + 1 :]
            for x in range((bottom + 1 - top) * width - 2):
                sides = (above[x + 1] + below[x + 1]) + (level[x] + level[x + 2])
                corners = (above[x] + below[x]) + (above[x + 2] + below[x + 2])
                mean = (sides + sides + corners) * np.float32(1 / 12)
                # Round tiny values to zero, because subnormal floats are slow.
                means[x] = mean if abs(mean) > _NEGLIGIBLE else np.float32(0)
        for k in range(len(edges)):
            pixel, across, down = edges[k], slopes[k, 0], slopes[k, 1]
            excess = (across * new[0, pixel] + down * new[1, pixel] + slopes[k, 2]) * weights[k]
            new[0, pixel] -= across * excess
            new[1, pixel] -= down * excess
        for axis in range(2):  # The border repeats the pixels beside it.
            plane = new[axis]
            for start in range(top * width, (bottom + 1) * width, width):
                plane[start], plane[start + width - 1] = plane[start + 1], plane[start + width - 2]
            for x in range(width):
                plane[x], plane[-1 - x] = plane[width + x], plane[-1 - x - width]
