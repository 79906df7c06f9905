"""The lists of joints that pose estimators give, by name."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....errors import GaitbenchError


def _sided(*parts: str) -> list[str]:
    """Return the left and then the right of each part."""
    return [f"{side}_{part}" for part in parts for side in ("left", "right")]


def _limbs(*parts: str) -> list[str]:
    """Return all the parts on the right, and then all on the left."""
    return [f"{side}_{part}" for side in ("right", "left") for part in parts]


_ARM, _LEG = ("shoulder", "elbow", "wrist"), ("hip", "knee", "ankle")
_FACE = ("right_eye", "left_eye", "right_ear", "left_ear")
_FEET = [
    f"{side}_{part}" for side in ("left", "right") for part in ("big_toe", "small_toe", "heel")
]
_COCO = ("nose", *_sided("eye", "ear", *_ARM, *_LEG))

LAYOUTS = {
    "coco-17": _COCO,
    "openpose-18": ("nose", "neck", *_limbs(*_ARM), *_limbs(*_LEG), *_FACE),
    "body-25": ("nose", "neck", *_limbs(*_ARM), "mid_hip", *_limbs(*_LEG), *_FACE, *_FEET),
    "halpe-26": (*_COCO, "head", "neck", "mid_hip", *_sided("big_toe", "small_toe", "heel")),
}
CUSTOM = "custom"

BONES = [
    ("left_shoulder", "right_shoulder"),
    ("left_hip", "right_hip"),
    *(
        (f"{side}_{first}", f"{side}_{second}")
        for side in ("left", "right")
        for first, second in (_ARM[:2], _ARM[1:], _LEG[:2], _LEG[1:], ("shoulder", "hip"))
    ),
]
"""The pairs of joints that a drawing connects."""

MOST_JOINTS = 150
"""More points than this are a point cloud. Whole-body estimators give up to 136."""

_LARGEST_IN_METRES = 5
# AlphaPose's confidences reach 6. Beside coordinates that aren't pixels, that could be a depth.
_MOST_CONFIDENT_IN_PIXELS, _MOST_CONFIDENT = 6, 1.1

_ADVICE = f"Give --joints one of {', '.join(LAYOUTS)}, or each joint's name, with commas between."


class Joints(NamedTuple):
    """The names of a pose's joints, in order, and the name of that layout."""

    layout: str
    names: tuple[str, ...]

    def constants(self) -> dict[str, Any]:
        """Return both by the names that they have on a `Walk`."""
        return {"joint_layout": self.layout, "joints": self.names}


def parse_joints(text: str) -> Joints:
    """Read a layout's name, or the joints' names with commas between them."""
    if (name := text.strip().lower()) in LAYOUTS:
        return Joints(name, LAYOUTS[name])
    names = tuple("_".join(word.split()) for word in name.split(","))
    if len(names) < 2 or not all(names) or len(set(names)) < len(names):
        raise GaitbenchError(f"{text!r} is no joint layout, or list of distinct joints. {_ADVICE}")
    return Joints(next((key for key in LAYOUTS if LAYOUTS[key] == names), CUSTOM), names)


def joints_named(names: Sequence[str]) -> Joints:
    """Return the layout that has these joints, in its own order, or else a custom one."""
    known = (key for key in LAYOUTS if sorted(LAYOUTS[key]) == sorted(names))
    layout = next(known, CUSTOM)
    return Joints(layout, LAYOUTS.get(layout, tuple(names)))


def usual_joints(count: int, where: str) -> Joints:
    """Return the layout that gait data sets with this many joints have."""
    for layout, names in LAYOUTS.items():
        if len(names) == count:
            return Joints(layout, names)
    raise GaitbenchError(f"{where} has {count} joints, as no known layout does. {_ADVICE}")


def is_in_pixels(values: NDArray[Any]) -> bool:
    """Tell whether the bodies in `[frames, joints, 3]` are too large to be in metres."""
    sizes = np.ptp(np.nan_to_num(values[..., :2].astype(float), posinf=0, neginf=0), axis=1)
    return bool(np.mean(sizes.max(axis=1) > _LARGEST_IN_METRES) > 0.1)


def has_confidences(values: NDArray[Any]) -> bool:
    """Tell whether the last values of `[frames, joints, 3]` could be confidences, and not z."""
    third, in_pixels = values[..., 2], is_in_pixels(values)
    most = _MOST_CONFIDENT_IN_PIXELS if in_pixels else _MOST_CONFIDENT
    # Joints that are measured from the hip have coordinates of both signs, and small depths.
    centred = not in_pixels and np.mean(values[..., :2] < 0) > 0.1 and np.median(third) < 0.25
    return not centred and bool(np.mean((third < -0.05) | (third > most)) <= 0.1)


def are_3d_joints(array: NDArray[Any]) -> bool:
    """Tell whether an array can only be `[frames, joints, (x, y, z)]` in metres."""
    shaped = array.ndim == 3 and array.shape[2] == 3 and _has_joints(array)
    return shaped and not is_in_pixels(array) and not has_confidences(array)


def are_poses(array: NDArray[Any]) -> bool:
    """Tell whether an array looks like 2D poses, with or without confidences."""
    return pose_shaped(array) and _has_joints(array) and not are_3d_joints(array)


def pose_shaped(array: NDArray[Any]) -> bool:
    """Tell whether an array is `[frames, joints, 2 or 3]`, perhaps with an axis of one person."""
    return array.shape[-1:] in ((2,), (3,)) and (array.ndim == 3 or array.shape[1:-2] == (1,))


def _has_joints(array: NDArray[Any]) -> bool:
    return array.size > 0 and array.shape[-2] <= MOST_JOINTS
