"""The body part that each pixel of a walker's silhouette shows."""

from collections.abc import Sequence

import cv2
import numpy as np

from ....harness.arrays import Floats, Ints, Pixels
from ....harness.data.modalities.body_parts import Part, Side
from ....harness.data.modalities.packed_masks import Patch
from .camera import Camera
from .raster import SPILL, paint
from .solid import Material, Solid

_PARTS = np.array([Part[material.name] for material in Material])
# Metres by which each is drawn as nearer than it is: a coat covers the thighs that it hangs round.
_LEAD = {
    Material.SHADOW: -9.0,
    Material.SKIN: 0.1,
    Material.TROUSERS: 0.0,
    Material.SHOES: 0.04,
    Material.TOP: 0.17,
    Material.HAIR: 0.125,
    Material.BAG: 0.2,
}
_OFF_CENTRE = 0.05  # metres in depth, past which a limb is the near one or the far one
_FRINGE = np.ones((5, 5), np.uint8)


def paint_parts(solid: Solid, camera: Camera, silhouettes: Sequence[Patch]) -> list[Patch]:
    """Return 0/1 silhouettes of this figure with the code of a part in place of each 1."""
    depths = _depths(solid, camera)
    sides = np.select([depths > _OFF_CENTRE, depths < -_OFF_CENTRE], [Side.FAR, Side.NEAR], 0)
    codes = _PARTS[solid.materials] + sides
    order = back_to_front(solid, camera)
    painted = paint(camera.outlines(solid, SPILL)[:, order], codes[order], margin=len(_FRINGE))
    return [
        _within(silhouette, Patch(x, y, _spread(window)))
        for silhouette, window, (x, y) in zip(
            silhouettes, painted.pixels, painted.corners.tolist(), strict=True
        )
    ]


def back_to_front(solid: Solid, camera: Camera) -> Ints:
    """Return the order in which to paint the parts, so that the nearer ones cover the others."""
    leads = np.array([_LEAD[material] for material in Material])[solid.materials]
    return np.argsort(leads - _depths(solid, camera), kind="stable")


def _depths(solid: Solid, camera: Camera) -> Floats:
    """Return how far behind the body each part is. It is the walk's mean, so nothing flickers."""
    of_blobs = camera.depths(solid.centres.mean(axis=0))
    of_parts: Floats = of_blobs[solid.links].mean(axis=1)
    # The shoes are on either side of the body's middle, whatever it wears or carries.
    return of_parts - float(of_parts[solid.materials == Material.SHOES].mean())


def _spread(codes: Pixels) -> Pixels:
    """Give a part to the pixels just outside the figure, which a ragged edge may take in."""
    return np.where(codes, codes, cv2.dilate(codes, _FRINGE))


def _within(silhouette: Patch, codes: Patch) -> Patch:
    # What lies far from the figure is a speck, and shows as a dark spot.
    painted = silhouette._replace(pixels=silhouette.pixels * np.uint8(Part.SHADOW))
    target, known = painted.shared_with(codes)
    np.copyto(target, known, where=(target > 0) & (known > 0))
    return painted
