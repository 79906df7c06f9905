"""Walkers in colour. A worker paints them from their body parts, so no picture is stored."""

from dataclasses import dataclass, field
from functools import lru_cache
from itertools import count
from typing import Any, ClassVar

import cv2
import numpy as np

from ....harness.arrays import Floats, Ints, Pixels
from ....harness.data.modalities.body_parts import Part, Side
from ....harness.data.modalities.packed_colour import HEIGHT, WIDTH, crop
from ....harness.data.modalities.packed_masks import PackedMasks
from ....harness.hashing import fingerprint
from ....harness.scenes.composition.background import paint_background, speckle
from ....harness.scenes.composition.clothing_colours import dress, shade
from ....harness.scenes.composition.seeded_random import SeededRandom

VERSION = 1  # Raise it with any change to the pixels, so that cached outputs are made again.

_CODES = max(Part) + max(Side) + 1
_WALL, _GROUND = np.array([176.0, 168, 156]), np.array([142.0, 132, 120])
_UNLIKE = 70  # The least distance between a coat's colour and that of the top under it.
_NOISE_SLACK = 32  # Each frame cuts its noise from one sheet, which is this much larger.


@lru_cache(maxsize=256)
def clothes(seed: int, subject: str, condition: str) -> bytes:
    """Return the colour of each code of a part. A subject keeps them all, but a coat is a new top.

    Coats come in the colours that tops do, so no colour tells the condition.
    """
    palette = _outfit(seed, subject, "everyday")
    if condition == "cl":
        top = [Part.TOP + side for side in Side]
        coats = (_outfit(seed, subject, "coat", attempt)[top] for attempt in count())
        palette[top] = next(c for c in coats if np.linalg.norm(c[0] - palette[Part.TOP]) > _UNLIKE)
    return palette[:_CODES].astype("<f4").tobytes()


def _outfit(*names: object) -> Floats:
    return dress(1, _WALL, _GROUND, SeededRandom("walkers", *names))[0]


@dataclass(frozen=True, slots=True)
class PaintedWalk:
    """A `PackedInput`. The place and the light are drawn for each walk, and tell no label."""

    gives: ClassVar = ("rgb", "boxes")

    masks: PackedMasks
    clothes: bytes = field(repr=False)

    @property
    def nbytes(self) -> int:
        return self.masks.nbytes + len(self.clothes)

    def unpack(self, name: str, frames: Ints) -> Any:
        return self._paint(frames) if name == "rgb" else self.masks.unpack(name, frames)

    def _paint(self, frames: Ints) -> Pixels:
        """A frame is the same whichever others are painted."""
        chance, people = SeededRandom(self.masks.digest), self.masks.patches()
        height, width = self.masks.frame_sizes[0].tolist()
        _, top, _, stature = np.median(self.masks.boxes, axis=0).tolist()
        horizon = int(np.clip(top + 0.7 * stature, 1, height - 1))
        backdrop = paint_background(height, width, horizon, stature, chance).picture
        sun, warmth = chance.between(-1, 1), chance.between(-0.08, 0.08)
        light = np.diag(chance.between(0.8, 1.15) * np.array([1 + warmth, 1, 1 - warmth]))
        sheet = speckle((height + _NOISE_SLACK, width + _NOISE_SLACK, 3), chance)
        noise = np.rint(sheet * chance.between(3, 7)).astype(np.int8)
        palette = np.frombuffer(self.clothes, "<f4").reshape(_CODES, 3)
        crops = np.empty((len(frames), HEIGHT, WIDTH, 3), np.uint8)
        for target, frame in zip(crops, frames.tolist(), strict=True):
            person, picture = people[frame], backdrop.copy()
            body = shade(person.pixels, palette, sun, stature)
            cv2.copyTo(body, person.pixels, picture[person.window])
            grain = noise[7 * frame % _NOISE_SLACK :, 13 * frame % _NOISE_SLACK :][:height, :width]
            seen = cv2.add(cv2.transform(picture, light), grain, dtype=cv2.CV_8U)
            target[:] = crop(np.asarray(seen, np.uint8), person)
        return crops


def painted_digest(masks_digest: str, colours: bytes) -> str:
    return fingerprint(VERSION, masks_digest, colours.hex())
