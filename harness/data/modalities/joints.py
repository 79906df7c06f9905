"""The lists of joints that pose estimators give, by name."""

from typing import Any, NamedTuple

from ...errors import GaitbenchError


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

LAYOUTS = {
    "coco-17": ("nose", *_sided("eye", "ear", *_ARM, *_LEG)),
    "openpose-18": ("nose", "neck", *_limbs(*_ARM), *_limbs(*_LEG), *_FACE),
    "body-25": ("nose", "neck", *_limbs(*_ARM), "mid_hip", *_limbs(*_LEG), *_FACE, *_FEET),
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


def usual_joints(count: int, where: str) -> Joints:
    """Return the layout that gait data sets with this many joints have."""
    for layout, names in LAYOUTS.items():
        if len(names) == count:
            return Joints(layout, names)
    raise GaitbenchError(f"{where} has {count} joints, as no known layout does. {_ADVICE}")
