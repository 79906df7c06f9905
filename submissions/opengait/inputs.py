"""Works out what a configuration reads, and gives a walk's inputs the form of OpenGait's pickles.

A configuration doesn't name its inputs. It has a test transform for each pickle that it loads, and
the transforms mostly tell what those hold.
"""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np

from gaitbench import GaitbenchError, Walk
from gaitbench.submissions.opengait.config import Config, Steps

RATIOS, MASKS = "aspect_ratios", "raw_masks"
WITH_RGB = (RATIOS, MASKS)
"""The pickles that lie beside those of colour frames. A walk has them as part of `rgb`."""
HEIGHT = 64  # Unless a transform says otherwise.

BY_TRANSFORM = {
    "BaseParsingCuttingTransform": "parsing",
    "BaseRgbTransform": "rgb",
    "RatioHW": RATIOS,
    "PointCloudsTransform": "points",
    "GaitGraph1Input": "pose",
    "GaitGraphMultiInput": "pose",
    "GaitTRMultiInput": "pose",
    "MSGGTransform": "pose",
    "SkeletonInput": "pose",
}
BY_CHANNELS = {1: "silhouettes", 2: "skeleton_maps"}
"""For the `BaseSil` transforms, which only cut and scale pictures of any kind."""
BY_MODEL = {
    "SkeletonGaitPP": ("skeleton_maps", "silhouettes"),  # It stacks them before its one transform.
    "SMPLGait": (None, "smpl"),
    "GaitEdge": (RATIOS, "rgb", MASKS),
}
_SUSTECH1K = ("points", "depth", None, "pose", RATIOS, "rgb", "silhouettes", None)
BY_PLACE = {
    "SUSTech1K": _SUSTECH1K * 2,  # The second eight are the frames that all sensors have.
    "CASIA-B*": ("silhouettes", RATIOS, "rgb", MASKS),
    "CCGR": ("parsing", "pose", "silhouettes"),
    "CCGR-MINI": ("parsing", "pose", "silhouettes"),
}
"""The pickles of a walk, for `data_in_use` to choose from. gaitbench has no input for a None."""
OTHER_INPUTS = {
    "MultiGaitpp": "silhouettes, parsing maps or optical flow, stacked in one pickle",
    "DenoisingGait": "features of a diffusion model",
}
"""The models whose pickles gaitbench can't make."""

_SIDES = ("left", "right")
_ARM, _LEG = ("shoulder", "elbow", "wrist"), ("hip", "knee", "ankle")
COCO_17 = ["nose", *(f"{side}_{part}" for part in ("eye", "ear", *_ARM, *_LEG) for side in _SIDES)]
OPENPOSE_18 = [
    *("nose", "neck"),
    *(f"{side}_{part}" for limb in (_ARM, _LEG) for side in _SIDES[::-1] for part in limb),
    *(f"{side}_{part}" for part in ("eye", "ear") for side in _SIDES[::-1]),
]

_OWN_ARRAYS = (
    "Name the input in each of its pickles: --set inputs=NAME,NAME. You can add any array as an "
    "input, in a manifest's input.NAME column."
)


def refuse_other_inputs(config: Config) -> None:
    """Raise if the model is known to read something that gaitbench can't make."""
    if config.model in OTHER_INPUTS:
        raise config.error(f"{config.model} reads {OTHER_INPUTS[config.model]}", _OWN_ARRAYS)


def find_inputs(config: Config, channels: int) -> list[str]:
    """Return the input in each pickle that a configuration loads, or raise if one is unclear."""
    by_model = dict(enumerate(BY_MODEL.get(config.model, ())))
    by_place = dict(enumerate(_pickles_in_use(config)))
    names: list[str] = []
    for place in range(max(len(config.transforms), len(by_model), 1)):
        kinds = [str(step["type"]) for step in _steps(config, place)]
        name = by_model.get(place) or next(filter(None, map(BY_TRANSFORM.get, kinds)), None)
        if not name and place in by_place:
            name = by_place[place]
        elif not name and any(kind.startswith("BaseSil") for kind in kinds):
            # Pictures beside another input may be anything, such as its masks.
            name = BY_CHANNELS.get(channels) if place == 0 else None
        elif not name and kinds == ["NoOperation"] and "rgb" in names:
            name = RATIOS
        if not name:
            raise config.error(
                f"it doesn't say what its pickle number {place + 1} holds, which goes through "
                f"{', '.join(kinds) or 'no transform'}",
                _OWN_ARRAYS,
            )
        names.append(name)
    return names


def frame_size(config: Config, place: int) -> tuple[int, int]:
    """Return the height and width of the silhouettes in one of the model's pickles."""
    steps = _steps(config, place)
    settings = {key: value for step in steps for key, value in step.items()}
    if settings.get("img_shape"):
        return tuple(settings["img_shape"][-2:])
    height = settings.get("img_w", HEIGHT)
    return (height, height if _expects_squares(steps) else height * 44 // 64)


def as_pickles(walk: Walk, config: Config, names: Sequence[str]) -> list[Any]:
    """Return a walk's inputs as OpenGait's data set would load them."""
    return [_as_pickle(walk, name, config, place) for place, name in enumerate(names)]


def _as_pickle(walk: Walk, name: str, config: Config, place: int) -> Any:
    steps = _steps(config, place)
    if name == "silhouettes":
        return walk.pixels
    if name == "pose":
        return _in_joint_order(walk, [*steps, config.values["model_cfg"]])
    if name == "parsing" and _expects_squares(steps):
        height, width = walk.parsing.shape[1:]
        return np.pad(walk.parsing, [(0, 0), (0, 0), ((height - width) // 2,) * 2])
    if name == "rgb":
        pictures = walk.raw_rgb if hasattr(walk, "raw_rgb") else _two_by_one(walk.rgb)
        channels_last = any(str(step.get("source")).upper().endswith("C") for step in steps)
        return pictures if channels_last else pictures.transpose(0, 3, 1, 2)
    if name == RATIOS:
        ratios = walk.aspect_ratios if hasattr(walk, "raw_rgb") else np.full(len(walk), 0.5)
        as_sides = any(step["type"] == "RatioHW" for step in steps)
        return np.stack([np.ones_like(ratios), ratios], axis=1) if as_sides else ratios
    if name in WITH_RGB and not hasattr(walk, name):
        raise GaitbenchError(
            f"{config.model} reads masks that are cropped like the colour frames, and this data "
            "has none. Add pickles of both, as CASIA-B* has them."
        )
    return getattr(walk, name)


def _expects_squares(steps: Steps) -> bool:
    """A cutting transform expects square frames. Other transforms expect frames already cut."""
    return any("Cutting" in step["type"] for step in steps)


def _two_by_one(crops: Any) -> Any:
    """Cut gaitbench's own colour crops to twice as high as wide, as OpenGait cuts its own."""
    height, width = crops.shape[1:3]
    left = (width - height // 2) // 2
    return crops[:, :, left : left + height // 2]


def _in_joint_order(walk: Walk, settings: Steps) -> Any:
    """Return the poses with the joints that the transforms and the model expect, in their order."""
    # Any key counts, since MSGG's configurations give the format under another name.
    formats = {str(value) for group in settings for value in group.values()}
    wanted = OPENPOSE_18 if formats & {"alphapose", "openpose"} else COCO_17
    if missing := [joint for joint in wanted if joint not in walk.joints]:
        raise GaitbenchError(
            f"This model reads {len(wanted)} joints, and these poses ({walk.joint_layout}) have no "
            f"{', '.join(missing)}. Pick a configuration whose joint_format fits them."
        )
    return walk.pose[:, [walk.joints.index(joint) for joint in wanted]]


def _steps(config: Config, place: int) -> Steps:
    """Return the steps of a pickle's transform. Pickles that are stacked share the last one."""
    return config.transforms[: place + 1][-1] if config.transforms else []


def _pickles_in_use(config: Config) -> list[str | None]:
    """Return what `data_in_use` selects, if it lists all the pickles of a known data set."""
    data = config.values.get("data_cfg")
    if not isinstance(data, dict):
        return []
    held, used = BY_PLACE.get(data.get("dataset_name", ""), ()), data.get("data_in_use") or []
    if all(isinstance(flag, bool) for flag in used):
        return list(compress(held, used)) if len(used) >= len(held) else []
    return [held[place] for place in used if place < len(held)]
