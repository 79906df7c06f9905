"""A walker's true joints, and the errors that a pose estimator would make on them."""

import numpy as np
from numpy.random import Generator

from ....harness.arrays import Floats
from ....harness.data.modalities.skeletons.joints import LAYOUTS, Joints
from .bones import SIDES, Skeleton
from .camera import Camera
from .person import Build

VERSION = 1  # Raise it with any change to the poses, so that they are made again.
JOINTS = Joints("coco-17", LAYOUTS["coco-17"])

_BONES = {
    **{"shoulder": "arm", "elbow": "forearm", "wrist": "hand"},
    **{"hip": "thigh", "knee": "shank", "ankle": "foot"},
}
_FACE = {"nose": (0.06, 0, 0.028), "eye": (0.048, 0.018, 0.048), "ear": (0, 0.044, 0.04)}
# How far each is typically missed by, in statures. A hip has no mark to be found by.
_SPREAD = dict.fromkeys(_FACE, 0.005) | {
    **{"shoulder": 0.008, "elbow": 0.009, "wrist": 0.01},
    **{"hip": 0.012, "knee": 0.009, "ankle": 0.008},
}
_UNDER_A_COAT = {"shoulder": 1.25, "elbow": 1.25, "hip": 1.5, "knee": 1.15}
_STATURE = 1.7  # A typical one, in metres.
_BEHIND = 0.8  # How much more a joint is missed by, when the body hides it.
_LINGERING = 0.6  # The share of a miss that is still there in the next frame,
_STEADY = 0.4  # and how large the part is that lasts the whole walk.
_LOST, _SWAPPED = 0.015, 0.06  # A hidden joint is lost, and legs that pass are confused.

_PARTS = [name.rpartition("_")[2] for name in JOINTS.names]
_LEGS = [index for index, part in enumerate(_PARTS) if part in ("knee", "ankle")]
_OTHER_LEGS = np.reshape(_LEGS, (2, 2))[:, ::-1].ravel()
_TRUNK = [index for index, part in enumerate(_PARTS) if part in ("shoulder", "hip")]


def true_joints(bones: Skeleton, build: Build) -> Floats:
    """Return `[frames, joints, 3]` in metres."""

    def path(name: str) -> Floats:
        side, _, part = name.rpartition("_")
        if part in _BONES:
            return bones[f"{side} {_BONES[part]}"].joint
        x, y, z = (build.head * length for length in _FACE[part])
        return bones["head"].point((x, y * SIDES.get(side, 0), z))

    return np.stack([path(name) for name in JOINTS.names], axis=1) * build.stature


def estimate(joints: Floats, camera: Camera, rng: Generator, *, coat: bool) -> Floats:
    """Return `[frames, joints, (x, y, confidence)]`, in the pixels of the camera's frames."""
    places, depths = camera.project(joints)[0], camera.depths(joints)
    stature = np.ptp(places[..., 1], axis=1).mean() / 0.9  # from the eyes to the ankles
    hidden = np.clip((depths - depths[:, _TRUNK].mean(axis=1, keepdims=True)) / 0.15, 0, 1)
    spread = np.array([_SPREAD[part] for part in _PARTS]) * (1 + _BEHIND * hidden)
    # A coat doesn't lower it, or a walk's mean confidence would spell out its condition.
    confidence = np.clip(1.05 - 22 * spread + 0.04 * rng.standard_normal(spread.shape), 0.05, 1)
    if coat:
        spread *= [_UNDER_A_COAT.get(part, 1) for part in _PARTS]

    misses = _misses(rng, places.shape)
    poses = np.dstack([places + misses * (stature * spread)[..., None], confidence])

    apart = np.abs(places[:, _LEGS[0], 0] - places[:, _LEGS[1], 0]) / stature
    swapped = np.flatnonzero((apart < 0.05) & (rng.random(len(poses)) < _SWAPPED))
    poses[swapped[:, None], _LEGS] = poses[swapped[:, None], _OTHER_LEGS]
    poses[rng.random(hidden.shape) < _LOST * hidden] = 0
    return poses


def estimate3d(joints: Floats, camera: Camera, rng: Generator, *, coat: bool) -> Floats:
    """Return `[frames, joints, (right, up, away)]`, in metres from the camera."""
    spread = [_SPREAD[part] * (_UNDER_A_COAT.get(part, 1) if coat else 1) for part in _PARTS]
    missed = joints + _misses(rng, joints.shape) * _STATURE * np.array(spread)[:, None]
    places, scale = camera.project(missed)
    right, down = ((places - (np.array(camera.shape[::-1]) - 1) / 2) / scale[..., None]).T
    away = camera.distance + camera.depths(missed - (0, 0, camera.aim))
    return np.dstack([right.T, -down.T, away]).astype(np.float32)


def _misses(rng: Generator, shape: tuple[int, ...]) -> Floats:
    """Return errors of about 1 that linger from frame to frame."""
    misses = rng.standard_normal(shape)
    for frame in range(1, len(misses)):
        misses[frame] = _LINGERING * misses[frame - 1] + (1 - _LINGERING**2) ** 0.5 * misses[frame]
    return misses + _STEADY * rng.standard_normal(shape[1:])
