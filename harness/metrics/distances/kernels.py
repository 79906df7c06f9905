"""The loops that NumPy would take several passes over memory for, compiled by Numba."""

import numpy as np

from ...arrays import Floats, Ints
from ...compiled import compiled


@compiled
def quantise(points: Floats, first: int, codes: Ints, measures: Floats) -> None:
    """Round float32 [rows, parts, channels] into int8 `codes`, [parts, first + rows, channels].

    `measures[:, part, row]` gets the step between codes, and the squared lengths of the rounded
    vector and of what rounding left over.
    """
    bits = points.view(np.int32)
    peak = np.zeros(1, np.int32)
    peak_value = peak.view(np.float32)
    for row in range(points.shape[0]):
        for part in range(points.shape[1]):
            point, code = points[row, part], codes[part, first + row]
            # Magnitudes order as their bits do, and a maximum of integers vectorises.
            most = np.int32(0)
            for k in range(len(point)):
                most = max(most, np.int32(bits[row, part, k] & 0x7FFFFFFF))
            peak[0] = most
            gain = np.float32(127 / peak_value[0] if peak_value[0] > 1e-18 else 0)
            square, code_square = np.float32(0), np.int32(0)
            for k in range(len(point)):
                level = np.int32(np.rint(point[k] * gain))
                code[k] = level
                square += point[k] * point[k]
                code_square = np.int32(code_square + level * level)
            # Rounding noise would lengthen every distance. Keeping the length cancels that.
            step = np.float32(np.sqrt(square / code_square) if code_square else 0)
            left = np.float32(0)
            for k in range(len(point)):
                gap = point[k] - step * np.float32(code[k])
                left += gap * gap
            measures[0, part, first + row] = step
            measures[1, part, first + row] = np.float64(step) ** 2 * code_square
            measures[2, part, first + row] = left


@compiled
def add_distances(total: Floats, dots: Ints, probes: Floats, walks: Floats, part: int) -> None:
    """Add one part's distances to `total`, from products of codes and `quantise`'s measures."""
    steps, squares = walks[0, part], walks[1, part]
    for i in range(dots.shape[0]):
        step, square = np.float32(2) * probes[0, part, i], probes[1, part, i]
        for j in range(dots.shape[1]):
            cross = step * steps[j] * np.float32(dots[i, j])
            total[i, j] += np.sqrt(np.abs(square + squares[j] - cross))


@compiled
def euclidean(embeddings: Floats, left: Ints, right: Ints) -> Floats:
    """Return `Distance.exact` of Euclidean pairs, but for the order of its sums."""
    _, parts, channels = embeddings.shape
    distances = np.zeros(len(left))
    for pair in range(len(left)):
        for part in range(parts):
            x, y = embeddings[left[pair], part], embeddings[right[pair], part]
            square = 0.0
            for k in range(channels):
                gap = np.float64(x[k]) - np.float64(y[k])
                square += gap * gap
            distances[pair] += np.sqrt(square)
        distances[pair] /= parts
    return distances


@compiled
def chord(embeddings: Floats, left: Ints, right: Ints) -> Floats:
    """Return `Distance.exact` of cosine pairs, but for rounding."""
    _, parts, channels = embeddings.shape
    distances = np.zeros(len(left))
    for pair in range(len(left)):
        total = 0.0
        for part in range(parts):
            x, y = embeddings[left[pair], part], embeddings[right[pair], part]
            xx = yy = xy = 0.0
            for k in range(channels):
                a, b = np.float64(x[k]), np.float64(y[k])
                xx, yy, xy = xx + a * a, yy + b * b, xy + a * b
            if xx == 0 or yy == 0 or xy == 0:
                total += 2
                continue
            shrink_x, shrink_y, square = 1 / np.sqrt(xx), 1 / np.sqrt(yy), 0.0
            for k in range(channels):
                gap = x[k] * shrink_x - y[k] * shrink_y
                square += gap * gap
            total += square
        distances[pair] = np.sqrt(total)
    return distances
