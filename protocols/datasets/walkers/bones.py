"""The bones of a skeleton. Axes are x forward, y to the walker's left and z up."""

from dataclasses import dataclass

import numpy as np

from ....harness.arrays import Floats

Vector = tuple[float, float, float]
SIDES = {"left": 1.0, "right": -1.0}  # The sign of y.


def _turn(first: int, second: int, degrees: Floats | float) -> Floats:
    """Return the rotations [..., 3, 3] that carry the first axis toward the second."""
    angle = np.radians(degrees)
    matrix = np.tile(np.eye(3), (*angle.shape, 1, 1))
    matrix[..., first, first] = matrix[..., second, second] = np.cos(angle)
    matrix[..., second, first] = np.sin(angle)
    matrix[..., first, second] = -np.sin(angle)
    return matrix


def pitch(degrees: Floats | float) -> Floats:
    """Lift the toes, swing a hanging limb forward, or lean a trunk back."""
    return _turn(0, 2, degrees)


def roll(degrees: Floats | float) -> Floats:
    """Swing a hanging limb to the left, or lean a trunk to the right."""
    return _turn(1, 2, degrees)


def yaw(degrees: Floats | float) -> Floats:
    """Turn to the left."""
    return _turn(0, 1, degrees)


@dataclass(frozen=True)
class Bone:
    """A rigid part of the body, with its position and rotation in each frame."""

    joint: Floats  # [frames, 3], where it hangs from its parent
    axes: Floats  # [frames, 3, 3], as columns

    def point(self, offset: Vector) -> Floats:
        """Return the path [frames, 3] of a point that is fixed to the bone."""
        return np.asarray(self.joint + self.axes @ np.array(offset))


def upright_bone(joint: Floats) -> Bone:
    """Return a bone that follows a path [frames, 3] and never turns."""
    return Bone(joint, np.broadcast_to(np.eye(3), (len(joint), 3, 3)))


Skeleton = dict[str, Bone]
