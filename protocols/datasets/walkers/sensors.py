"""What a perfect body parser and a LiDAR see of a walker. Both stand where the camera does."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from ....harness.arrays import Floats, Ints, Pixels
from ....harness.data.modalities.packed_arrays import ragged
from ....harness.data.modalities.parsing import align_labels, usual_cut
from ....harness.data.store.dataset import BASE_HEIGHT
from .camera import Camera
from .parts import back_to_front
from .raster import SPILL, Windows, paint
from .solid import Material, Solid

VERSION = 1  # Raise it with any change to their output, so that it is made again.
LIDAR_STEP = 3  # The LiDAR scans once in so many camera frames.
_BEAMS = 56


def parse(solid: Solid, camera: Camera) -> Pixels:
    """Return aligned maps of 64x44, with Gait3D-Parsing's labels. A bag counts as background."""
    labels = np.append(0, solid.labels).astype(np.uint8)
    parts = _visible_parts(solid, camera).pixels
    return usual_cut(np.stack([_aligned(labels[frame]) for frame in parts]))


def lidar_points(solid: Solid, camera: Camera) -> NDArray[np.object_]:
    """Return each scan's `[points, (forward, left, up)]`, in metres from the LiDAR."""
    return ragged([points for _, points in _scan(solid, camera)])


def lidar_depth(solid: Solid, camera: Camera) -> Pixels:
    """Return each scan as an aligned picture `[3, 64, 64]`: red is near, and blue is far."""
    pictures = []
    for hit, points in _scan(solid, camera):
        distances, levels = np.hypot(points[:, 0], points[:, 1]), np.zeros(hit.shape, np.uint8)
        levels[hit] = np.rint(np.interp(distances, [distances.min(), distances.max()], [255, 1]))
        aligned = _aligned(levels)
        pictures.append(cv2.applyColorMap(aligned, cv2.COLORMAP_JET) * (aligned > 0)[..., None])
    return np.moveaxis(np.array(pictures, np.uint8)[..., ::-1], 3, 1)


def _aligned(labels: Pixels) -> Pixels:
    aligned = align_labels(labels)
    return np.zeros((BASE_HEIGHT, BASE_HEIGHT), np.uint8) if aligned is None else aligned


def _visible_parts(solid: Solid, camera: Camera) -> Windows:
    """Return which part each pixel shows, counted from 1. The shadow is none."""
    order: Ints = back_to_front(solid, camera)
    order = order[solid.materials[order] != Material.SHADOW]
    return paint(camera.outlines(solid, SPILL)[:, order], order + 1, margin=2)


def _scan(solid: Solid, camera: Camera) -> list[tuple[Pixels, Floats]]:
    """Return, for each scan, which beams hit the walker, and the points where they do."""
    solid = replace(solid, centres=solid.centres[::LIDAR_STEP], radii=solid.radii[::LIDAR_STEP])
    camera = replace(camera, height=_BEAMS)
    seen = _visible_parts(solid, camera)
    frames, rows, columns = seen.pixels.nonzero()
    pixels = seen.corners[frames] + np.column_stack([columns, rows]).astype(float)
    ends = frames[:, None], solid.links[seen.pixels[frames, rows, columns] - 1]

    # A part is the hull of two ellipsoids. A beam meets the one between them that is nearest to it.
    places, scales = camera.project(solid.centres)
    start, along = places[ends][:, 0], np.diff(places[ends], axis=1)[:, 0]
    share = (((pixels - start) * along).sum(axis=1) / ((along**2).sum(axis=1) + 1e-9)).clip(0, 1)

    def between(values: Floats) -> Floats:
        return np.asarray(np.einsum("ep,pe...->p...", [1 - share, share], values[ends]))

    radii = camera.axes() @ solid.radii
    inverse = np.linalg.inv(between(radii @ radii.swapaxes(-1, -2)))
    offset = (pixels - between(places)) / between(scales)[:, None]
    # The ellipsoid's equation, as a quadratic in depth. A beam that grazes it takes its rim.
    a, b = inverse[:, 2, 2], (inverse[:, 2, :2] * offset).sum(axis=1)
    c = np.einsum("pi,pij,pj->p", offset, inverse[:, :2, :2], offset) - 1
    surface = (-b - np.sqrt(np.maximum(b**2 - a * c, 0))) / a
    depths = between(camera.depths(solid.centres - (0, 0, camera.aim))) + surface
    points = camera.level_points(pixels, depths).astype(np.float32)
    return [(window > 0, points[frames == at]) for at, window in enumerate(seen.pixels)]
