"""A composed scene as it is sent to a worker, which draws its colour frames."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from ...arrays import Pixels
from ...data.modalities.body_parts import landmarks
from ...data.modalities.packed_masks import Patch
from ...errors import GaitbenchError
from ...hashing import fingerprint
from .background import paint_background, speckle
from .clothing_colours import dress, shade
from .placed_walkers import PlacedWalker
from .seeded_random import SeededRandom

VERSION = 1  # Raise it with any change to the pixels, so that cached outputs are made again.

_NOISE_SLACK = 64  # Each frame cuts its noise from one sheet, which is this much larger.
_SHADOW_LENGTH = 0.1  # down the picture, in statures


@dataclass(frozen=True, eq=False)
class ComposedClip:
    """A composed scene as a `PackedClip`. `look` seeds its colours; `shown` lists its frames."""

    height: int
    width: int
    look: str
    shown: Sequence[int]
    placed_walkers: Sequence[PlacedWalker] = field(repr=False)  # from the front to the back

    @property
    def frames(self) -> int:
        return len(self.shown)

    @property
    def digest(self) -> str:
        cast = [(placed.masks.digest, placed.shifts.tolist()) for placed in self.placed_walkers]
        return fingerprint(VERSION, self.height, self.width, self.look, list(self.shown), cast)

    def check(self) -> None:
        pass  # Its masks were checked when they were read.

    def decode(self, frames: Sequence[int] | None = None) -> Iterator[Pixels]:
        """Yield uint8 RGB `[height, width, 3]`. A frame is the same whichever others are drawn."""
        renderer = _Renderer(self)
        for frame in range(self.frames) if frames is None else frames:
            if not 0 <= frame < self.frames:
                raise GaitbenchError(
                    f"This scene has no frame {frame}. Ask for one from 0 to {self.frames - 1}."
                )
            yield renderer.draw(self.shown[frame])


class _Renderer:
    """Draws a clip's frames, with one background, set of clothes, light and camera."""

    def __init__(self, clip: ComposedClip) -> None:
        rng = SeededRandom(clip.look)
        self._look = clip.look
        self._walks = [placed.patches() for placed in clip.placed_walkers]
        self._landmarks = [landmarks(walk) for walk in self._walks]
        _, crowns, soles = np.vstack(self._landmarks).T
        stature = float(np.median(soles - crowns)) + 1
        # The wall stands behind the farthest step that anyone takes.
        horizon = int(np.clip(soles.min() - 0.22 * stature, 1, clip.height - 1))
        background = paint_background(clip.height, clip.width, horizon, stature, rng)
        self._backdrop = background.picture
        self._palettes = dress(len(self._walks), background.wall, background.ground, rng)
        self._sun, self._shadow = rng.between(-1, 1), rng.between(0.15, 0.4)
        warmth = rng.between(-0.06, 0.06)
        self._light = rng.between(0.85, 1.1) * np.array([1 + warmth, 1, 1 - warmth])
        self._cloud = rng.between(0.01, 0.06), rng.between(60, 200), rng.between(0, 1)
        sheet = (clip.height + _NOISE_SLACK, clip.width + _NOISE_SLACK, 3)
        noise = (speckle(sheet, rng) + speckle(sheet, rng)) * rng.between(2, 5)
        self._noise = np.rint(noise).astype(np.int8)

    def draw(self, frame: int) -> Pixels:
        picture = self._backdrop.copy()
        present = [
            (walk[frame], marks[frame], palette)
            for walk, marks, palette in zip(
                self._walks, self._landmarks, self._palettes, strict=True
            )
            if frame < len(walk) and walk[frame].pixels.size
        ]
        for patch, (_, crown, sole), _ in present:
            self._cast_shadow(picture, patch, sole, sole - crown)
        for patch, (_, crown, sole), palette in reversed(present):
            body = shade(patch.pixels, palette, self._sun, sole - crown)
            cv2.copyTo(body, patch.pixels, picture[patch.window])
        return self._add_camera_effects(picture, frame)

    def _cast_shadow(self, picture: Pixels, patch: Patch, sole: float, stature: float) -> None:
        """Lay the silhouette on the ground, away from the sun."""
        slant, rim = -0.45 * self._sun, int(stature / 2) + 4
        top = int(sole - _SHADOW_LENGTH * stature) - 6
        size = patch.pixels.shape[1] + 2 * rim, int(sole) + 8 - top
        feet = sole - patch.y
        flatten = [
            [1, -slant, rim + slant * feet],
            [0, _SHADOW_LENGTH, sole - top - _SHADOW_LENGTH * feet],
        ]
        opaque = (patch.pixels > 0) * np.uint8(255 * self._shadow)
        flat = cv2.GaussianBlur(cv2.warpAffine(opaque, np.array(flatten), size), (0, 0), 1.5)
        shadow = Patch(patch.x - rim, top, np.asarray(flat, np.uint8))
        ground, darkness = Patch(0, 0, picture).shared_with(shadow)
        ground[:] = ground * (1 - darkness[..., None] / np.float32(255))

    def _add_camera_effects(self, picture: Pixels, frame: int) -> Pixels:
        """Add what a camera does: light that comes and goes, a soft lens, and noise."""
        depth, period, phase = self._cloud
        light = self._light * (1 + depth * math.sin(2 * math.pi * (frame / period + phase)))
        exposed = cv2.transform(cv2.GaussianBlur(picture, (3, 3), 0.5), np.diag(light))
        rng = SeededRandom(self._look, frame)
        top, left = (rng.pick(range(_NOISE_SLACK)) for _ in range(2))
        noise = self._noise[top:, left:][: picture.shape[0], : picture.shape[1]]
        return np.asarray(cv2.add(exposed, noise, dtype=cv2.CV_8U), np.uint8)
