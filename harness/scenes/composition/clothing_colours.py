"""The colours of people's clothes. Each scene draws its own, so they identify nobody."""

import cv2
import numpy as np

from ...arrays import Floats, Pixels
from ...data.modalities.body_parts import Part, Side
from .seeded_random import SeededRandom

Colour = tuple[int, int, int]

_HAIR = [(28, 24, 22), (48, 34, 26), (84, 56, 34), (150, 116, 66), (128, 124, 120), (112, 56, 30)]
_SKIN = [(232, 190, 160), (214, 166, 128), (186, 134, 96), (142, 96, 64), (98, 66, 46)]
_TOPS = [
    *[(186, 44, 44), (214, 118, 40), (220, 188, 66), (58, 128, 76), (44, 134, 148), (48, 92, 176)],
    *[(112, 66, 146), (214, 132, 160), (226, 224, 216), (40, 40, 46), (122, 124, 130)],
    *[(32, 46, 90), (104, 36, 50), (132, 170, 208), (98, 104, 62)],
]
_TROUSERS = [(46, 64, 106), (76, 102, 146), (32, 32, 38), (84, 84, 90), (168, 148, 110)]
_LEATHER = [(26, 24, 24), (74, 48, 32), (216, 214, 208), (60, 62, 76), (128, 84, 44)]
_CHOICES = {
    Part.HAIR: _HAIR,
    Part.SKIN: _SKIN,
    Part.TOP: _TOPS,
    Part.TROUSERS: _TROUSERS,
    Part.SHOES: _LEATHER,
    Part.BAG: _LEATHER + _TOPS[:6],
}
_LIGHT = {Side.MIDDLE: 1.0, Side.FAR: 0.76, Side.NEAR: 1.07}
_ALIKE = 0.12  # How often someone dresses like the person in front,
_CAMOUFLAGED = 0.1  # and how often in a top like the wall.


def dress(people: int, wall: Floats, ground: Floats, rng: SeededRandom) -> list[Floats]:
    """Return for each person the RGB `[256, 3]` of each code of a part."""
    outfits: list[dict[Part, Floats]] = []
    for _ in range(people):
        outfit = {part: tinted(rng.pick(colours), rng) for part, colours in _CHOICES.items()}
        if outfits and rng.happens(_ALIKE):
            outfit |= {part: tinted(outfits[-1][part], rng) for part in (Part.TOP, Part.TROUSERS)}
        elif rng.happens(_CAMOUFLAGED):
            outfit[Part.TOP] = tinted(wall, rng)
        outfits.append(outfit | {Part.SHADOW: 0.5 * ground})
    return [_palette(outfit) for outfit in outfits]


def tinted(colour: Colour | Floats, rng: SeededRandom) -> Floats:
    """Return a colour a little off the one given."""
    tint = np.array([rng.between(-7, 7) for _ in range(3)])
    return np.asarray(np.array(colour) * rng.between(0.92, 1.08) + tint, np.float32)


def shade(codes: Pixels, palette: Floats, sun: float, stature: float) -> Pixels:
    """Colour a silhouette as a rounded body, lit from above and from the side `sun` (-1..1)."""
    inside = np.pad(codes > 0, 2).astype(np.float32)
    girth = max(stature / 36, 0.8)
    reach = 2 * int(1.5 * girth + 1) + 1
    # A blurred mask does for the body's relief: it falls away at the edges, and slopes to face out.
    relief = cv2.GaussianBlur(inside, (reach, reach), girth, borderType=cv2.BORDER_CONSTANT)
    rightward = relief[2:-2, 1:-3] - relief[2:-2, 3:-1]
    upward = relief[3:-1, 2:-2] - relief[1:-3, 2:-2]
    light = 0.62 + 0.38 * relief[2:-2, 2:-2] + 0.45 * girth * (sun * rightward + 0.6 * upward)
    lit = palette.take(codes, axis=0) * light[..., None]
    return np.asarray(lit.clip(0, 255), np.uint8)


def _palette(outfit: dict[Part, Floats]) -> Floats:
    palette = np.zeros((256, 3), np.float32)
    for part, colour in outfit.items():
        for side, light in _LIGHT.items():
            palette[part + side] = colour * light
    return palette
