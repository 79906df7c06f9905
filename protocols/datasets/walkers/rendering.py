"""Rendering one walk: a subject walks once, and any number of cameras see it."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
from numpy.random import Generator

from ....harness.arrays import Floats, Pixels
from .body import dress
from .camera import Camera
from .clothing import draw_outfit, put_on
from .motion import walk
from .noise import draw_contrasts, segment
from .person import Gait, draw_build
from .pose_noise import estimate, estimate3d, true_joints
from .raster import SPILL, paint, paste
from .seeded_random import around, stream
from .solid import Solid

_VISIBLE_METRES = 2.2  # Metres of path that every camera sees whole.


def render_silhouettes(
    seed: int, subject: int, condition: str, run: int, view: int, *, frames: int, height: int
) -> Pixels:
    """Return the silhouettes [frames, height, width] of one walk."""
    solid, camera = set_up(seed, subject, condition, run, view, frames=frames, height=height)
    rng = stream(seed, "film", subject, condition, run, view)
    shades = draw_contrasts(rng)[solid.materials]
    painted = paint(camera.outlines(solid, SPILL), shades, margin=2 + height // 50)
    return paste(segment(painted, height, rng), camera.shape)


def find_joints(
    seed: int,
    subject: int,
    condition: str,
    run: int,
    view: int,
    *,
    frames: int,
    height: int,
    in_3d: bool = False,
) -> Floats:
    """Return one walk's estimated [frames, joints, (x, y, confidence)], or in 3D (x, y, z)."""
    _, camera = set_up(seed, subject, condition, run, view, frames=frames, height=height)
    *_, joints = _walking_body(seed, subject, condition, run, frames)
    source, estimator = ("depth camera", estimate3d) if in_3d else ("estimator", estimate)
    rng = stream(seed, source, subject, condition, run, view)
    return estimator(joints, camera, rng, coat=condition == "cl")


def set_up(
    seed: int, subject: int, condition: str, run: int, view: int, *, frames: int, height: int
) -> tuple[Solid, Camera]:
    """Return the moving figure of one walk, and the camera that films it."""
    solid, heading, _ = _walking_body(seed, subject, condition, run, frames)
    elevation = stream(seed, "tripod", view).uniform(3, 10)
    return solid, Camera(view - heading, height, elevation=elevation)


@lru_cache(maxsize=4)  # The views of a run come one after another.
def _walking_body(
    seed: int, subject: int, condition: str, run: int, frames: int
) -> tuple[Solid, float, Floats]:
    """Return the moving body of a run, the degrees that it strays from the path, and its joints."""
    rng = stream(seed, "run", subject, condition, run)
    build = draw_build(stream(seed, "build", subject))
    gait = Gait().varied(stream(seed, "gait", subject), "between").varied(rng, "within")
    outfit = put_on(draw_outfit(stream(seed, "outfit", subject), condition), rng)
    length = round(frames * rng.uniform(0.92, 1.08))
    bones = walk(build, gait, length, rng.random(), outfit.busy_arm)
    solid = dress(bones, build, outfit)
    shift = _centred_path(solid, rng)
    staged = replace(solid, centres=solid.centres + shift)
    return staged, around(rng, 0, 2.0), true_joints(bones, build) + shift


def _centred_path(solid: Solid, rng: Generator) -> Floats:
    """Keep a walk in sight: the cameras roll along with one that is longer than the stage."""
    middle = solid.centres[..., 0].mean(axis=1)
    excess = max(middle[-1] - middle[0] - _VISIBLE_METRES, 0)
    shift = np.zeros((len(middle), 1, 3))
    shift[:, 0, 0] = around(rng, 0, 0.08) - excess * np.linspace(-0.5, 0.5, len(middle))
    shift[:, 0, 1] = around(rng, 0, 0.08)
    return shift
