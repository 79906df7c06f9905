"""A perspective camera, which turns a solid into convex outlines."""

from dataclasses import dataclass

import numpy as np

from ....harness.arrays import Floats
from .bones import pitch, yaw
from .solid import Solid

_ANGLES = 2 * np.pi * np.arange(16) / 16
_NORMALS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)]).astype(np.float32)  # [2, corners]


@dataclass(frozen=True)
class Camera:
    """A camera that looks at a point above the origin. Lengths are metres; angles are degrees."""

    view: float  # At 0 the walker comes toward it, at 90 crosses leftward, and at 180 goes away.
    height: int  # of the picture, in pixels
    distance: float = 7.0
    elevation: float = 6.0
    aim: float = 0.8  # the height of that point
    field: float = 2.75  # how much the picture's height takes in there

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.height * 4 // 3

    def project(self, points: Floats) -> tuple[Floats, Floats]:
        """Return where points [..., 3] fall [..., (column, row)], and their pixels per metre."""
        seen = (points - (0, 0, self.aim)) @ self.axes().T
        scale = self.height / self.field * self.distance / (self.distance + seen[..., 2])
        middle = (np.array(self.shape[::-1]) - 1) / 2
        return middle + seen[..., :2] * scale[..., None], scale

    def depths(self, points: Floats) -> Floats:
        """Return how far points [..., 3] lie behind the origin, as it sees them."""
        return np.asarray(points @ self.axes()[2])

    def level_points(self, pixels: Floats, depths: Floats) -> Floats:
        """Return the points that `project` puts at some pixels, as (forward, left, up) from it."""
        ahead = self.distance + depths
        scale = self.height / self.field * self.distance / ahead
        right, down = ((pixels - (np.array(self.shape[::-1]) - 1) / 2) / scale[:, None]).T
        return np.asarray(np.column_stack([ahead, -right, -down]) @ pitch(-self.elevation).T)

    def outlines(self, solid: Solid, inset: float = 0.0) -> Floats:
        """Return each part's polygon [frames, parts, corners, 2], drawn in by `inset` pixels."""
        centres, scale = self.project(solid.centres)
        # A blob is small beside its distance, so one scale serves all of it.
        radii = (self.axes()[:2] @ solid.radii) * scale[..., None, None]
        rims = _rims(centres.astype(np.float32), radii.astype(np.float32), inset)
        # In each direction, the hull of two convex shapes touches whichever reaches farther.
        reach = rims[0] * _NORMALS[0] + rims[1] * _NORMALS[1]
        first, second = solid.links.T
        farther = reach[:, first] > reach[:, second]
        return np.stack([np.where(farther, rim[:, first], rim[:, second]) for rim in rims], axis=-1)

    def axes(self) -> Floats:
        """Return the picture's right, down and depth, as rows."""
        back, right, up = (yaw(self.view) @ pitch(self.elevation)).T
        return np.stack([right, -up, -back])


def _rims(centres: Floats, radii: Floats, inset: float) -> list[Floats]:
    """Return the columns and the rows [..., corners] where each ellipse faces each normal."""
    across, down = radii[..., 0, :], radii[..., 1, :]
    xx, xy, yy = (
        np.einsum("...i,...i", a, b)[..., None]
        for a, b in ((across, across), (across, down), (down, down))
    )
    nx, ny = _NORMALS
    x, y = xx * nx + xy * ny, xy * nx + yy * ny
    reach = np.sqrt(x * nx + y * ny)
    shrink = np.maximum(reach - inset, 0) / reach**2
    return [centres[..., :1] + x * shrink, centres[..., 1:] + y * shrink]
