"""The background of a composed scene: a building, and the pavement in front of it."""

from dataclasses import dataclass

import cv2
import numpy as np

from ...arrays import Floats, Pixels
from .clothing_colours import tinted
from .seeded_random import SeededRandom

_WALLS = [(196, 184, 160), (158, 96, 76), (168, 170, 172), (206, 202, 192), (138, 154, 160)]
_GROUNDS = [(146, 142, 136), (112, 112, 116), (166, 150, 126), (150, 120, 104)]
_GLASS, _DOORS = (70, 92, 112), [(86, 58, 42), (52, 76, 70), (64, 68, 84)]
_LEAVES = (70, 104, 56)


@dataclass(frozen=True, eq=False)
class SceneBackground:
    """A painted background, and the colours of its wall and its ground."""

    picture: Pixels
    wall: Floats
    ground: Floats


def paint_background(
    height: int, width: int, horizon: int, stature: float, rng: SeededRandom
) -> SceneBackground:
    """Paint a place for people of this stature. The ground starts at the row `horizon`."""
    wall, ground = tinted(rng.pick(_WALLS), rng), tinted(rng.pick(_GROUNDS), rng)
    picture = np.empty((height, width, 3), np.float32)
    picture[:horizon], picture[horizon:] = wall, ground
    far_stature = max(0.62 * stature, 16)
    _lay_bricks(picture[:horizon], far_stature, rng)
    _add_openings(picture[:horizon], far_stature, rng)
    _pave(picture[horizon:], far_stature, rng)
    _plant_shrubs(picture, horizon, far_stature, rng)
    for grain, strength in ((2, 0.05), (9, 0.035), (60, 0.06)):
        picture *= 1 + strength * _mottle(height, width, grain, rng)[..., None]
    return SceneBackground(picture.clip(0, 255).astype(np.uint8), wall, ground)


def speckle(shape: tuple[int, ...], rng: SeededRandom) -> Floats:
    """Return white noise from -1 to 1."""
    # Raw bits, since NumPy keeps those the same from version to version.
    bits = np.random.PCG64(int(rng.between(0, 2**52))).random_raw(int(np.prod(shape)) // 8 + 1)
    noise = bits.astype("<u8").view(np.int8)[: np.prod(shape)].reshape(shape)
    return (noise + np.float32(0.5)) / 128


def _mottle(height: int, width: int, grain: int, rng: SeededRandom) -> Floats:
    coarse = speckle((height // grain + 2, width // grain + 2), rng)
    return np.asarray(cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC))


def _lay_bricks(wall: Floats, stature: float, rng: SeededRandom) -> None:
    course = max(int(stature * rng.between(0.07, 0.2)), 3)
    length, joint = course * rng.pick((2, 3)), rng.between(0.86, 0.96)
    for count, bottom in enumerate(range(len(wall), 0, -course)):
        bricks = wall[max(bottom - course, 0) : bottom]
        bricks[-1] *= joint
        bricks[:-1, count % 2 * length // 2 :: length] *= joint
    wall[-int(0.12 * stature) :] *= 0.74


def _add_openings(wall: Floats, stature: float, rng: SeededRandom) -> None:
    """Put in a row of windows, with a door here and there."""
    pitch = rng.between(0.9, 1.4) * stature
    across, sill = pitch * rng.between(0.4, 0.6), rng.between(0.4, 0.55) * stature
    glass, door = tinted(_GLASS, rng), tinted(rng.pick(_DOORS), rng)
    trim = tinted((214, 212, 204), rng).tolist()
    lintel = int(len(wall) - 1.15 * stature)
    for left in np.arange(-rng.between(0, pitch), wall.shape[1], pitch):
        is_door = rng.happens(0.25)
        foot = int(len(wall) - (0 if is_door else sill))
        corners = (int(left), lintel), (int(left + across), foot)
        cv2.rectangle(wall, *corners, tinted(door if is_door else glass, rng).tolist(), -1)
        cv2.rectangle(wall, *corners, trim, 1 + int(stature / 60))
        if not is_door:
            middle = int(left + across / 2)
            cv2.line(wall, (middle, lintel), (middle, foot), trim)


def _pave(ground: Floats, stature: float, rng: SeededRandom) -> None:
    """Rule slabs in perspective, which darken toward the foot of the wall."""
    depth, width = ground.shape[:2]
    joints = np.zeros((depth, width), np.uint8)
    slab, vanishing = stature * rng.between(0.3, 0.55), width * rng.between(0.2, 0.8)
    spread = 1 + depth / (0.7 * stature)
    for far in np.arange(0, width, slab):
        near = vanishing + (far - vanishing) * spread
        cv2.line(joints, (int(far), 0), (int(near), depth), 255, 1, cv2.LINE_AA)
    row = 0.12 * slab + 2
    while row < depth:
        joints[int(row)] = 255
        row = 1.35 * row + 0.12 * slab
    ground *= 1 - joints[..., None] * np.float32(rng.between(0.08, 0.18) / 255)
    ground *= (1 - 0.3 / (1 + np.arange(depth) / (0.05 * stature)))[:, None, None]


def _plant_shrubs(picture: Floats, horizon: int, stature: float, rng: SeededRandom) -> None:
    for _ in range(rng.pick((0, 1, 2, 3))):
        middle, size = rng.between(0, picture.shape[1]), stature * rng.between(0.18, 0.32)
        for _ in range(40):
            up = rng.between(0, 1)
            aside = rng.between(-1, 1) * (1.1 - 0.7 * up * up)
            centre = int(middle + size * aside), int(horizon - 1.3 * size * up)
            leaves = tinted(_LEAVES, rng) * (rng.between(0.6, 0.9) + 0.4 * up)
            cv2.circle(picture, centre, int(size / 5) + 1, leaves.tolist(), -1)
