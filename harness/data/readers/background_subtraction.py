"""Finding the one walker in a fixed camera's frames, with OpenCV's background subtraction."""

from collections.abc import Sequence
from functools import reduce

import cv2
import numpy as np

from ...arrays import Bools, Pixels

SHAKY = 12
"""The `noise` from which a scene is taken to move. A still camera's is a few grey levels."""

_LEAST_NOISE = 4.0  # Compression can hold a background perfectly still, and smears what moves.
_DEVIATIONS = 6  # How far a colour must be from the background's, over its three channels.
_DARKEST_SHADOW = 0.6
_FLOOR = 0.2  # The lowest share of a walker's height, where shadows are looked for.
_SHADOW = 127
# How many times their own area a walker must cover. In rendered walks whose median showed the
# walker, what was found covered up to 3.1 times; in the others, 4 times or more.
_LEAST_SWEEP = 3.5
_SPARSE = np.s_[::4, ::4]


class Background:
    """The empty scene. It is fixed before any mask is made, so a mask depends on its frame alone.

    Attributes:
        image: The median of the frames of `scene`.
        noise: How far the walk's own `frames` typically stray from that, in grey levels.
        tallest: The walker's greatest height in them.
        crossed: Whether the walker moves on enough for their median to show nobody.
    """

    def __init__(self, scene: Sequence[Pixels], frames: Sequence[Pixels]) -> None:
        self.image = _median([_match_brightness(frame, scene[len(scene) // 2]) for frame in scene])
        changes = (
            cv2.absdiff(_match_brightness(f, self.image), self.image)[_SPARSE] for f in frames
        )
        # For normal noise, two thirds of the changes are within one standard deviation.
        self.noise = float(np.median([np.quantile(change, 0.68) for change in changes]))
        self._model = cv2.createBackgroundSubtractorMOG2(varThreshold=_DEVIATIONS**2)
        self._model.setVarInit(max(self.noise, _LEAST_NOISE) ** 2)
        self._model.setVarMin(self._model.getVarInit())
        self._model.setVarMax(255**2)
        self._model.setShadowThreshold(_DARKEST_SHADOW)
        self._model.apply(self.image, learningRate=1)
        masks = [self.walker(frame) for frame in frames]
        self.tallest = max(cv2.boundingRect(mask)[3] for mask in masks)
        self.crossed = _walker_crosses(masks)
        self._learn_moving_background(frames, masks)

    def walker(self, frame: Pixels) -> Pixels:
        """Return a 0/255 mask of the largest thing that is not background."""
        frame = _match_brightness(frame, self.image)
        found = np.asarray(self._model.apply(frame, learningRate=0), np.uint8)
        found[self._halo(frame)] = 0
        mask = _largest_blob(found > 0)
        _, top, _, height = cv2.boundingRect(mask)
        if not height:
            return mask
        # Grey clothes look like shadow too, so only what lies about the feet is taken for one.
        floor = top + round(height * (1 - _FLOOR))
        mask[floor:][found[floor:] == _SHADOW] = 0
        return _largest_blob(mask > 0)

    def _halo(self, frame: Pixels) -> Bools:
        """Return where a change is only the blur or ringing of a far stronger one beside it."""
        change = np.maximum.reduce(cv2.split(cv2.absdiff(frame, self.image)))
        return np.asarray(change < cv2.dilate(change, np.ones((5, 5), np.uint8)) // 3)

    def _learn_moving_background(self, frames: Sequence[Pixels], masks: Sequence[Pixels]) -> None:
        """Learn the other colours of moving background, such as leaves, away from the walker."""
        self._model.setBackgroundRatio(0.98)
        for count, (frame, mask) in enumerate(zip(frames, masks, strict=True), 2):
            scene, around = _match_brightness(frame, self.image), _walker_box(mask)
            scene[around] = self.image[around]
            self._model.apply(scene, learningRate=1 / count)


def _match_brightness(frame: Pixels, like: Pixels) -> Pixels:
    """Undo a change in the whole picture's brightness, as automatic exposure makes."""
    ratios = (like[_SPARSE] + np.float32(1)) / (frame[_SPARSE] + np.float32(1))
    return np.asarray(cv2.convertScaleAbs(frame, alpha=float(np.median(ratios))), np.uint8)


def _median(frames: Sequence[Pixels]) -> Pixels:
    """Return each pixel's median. Finding it bit by bit is far quicker than sorting."""
    median = np.zeros_like(frames[0])
    for bit in np.uint8(128) >> np.arange(8, dtype=np.uint8):
        trial, below = median | bit, np.zeros(median.shape, np.min_scalar_type(len(frames)))
        for frame in frames:
            below += (frame < trial).view(np.uint8)
        median |= (below <= len(frames) // 2) * bit
    return median


def _walker_crosses(masks: Sequence[Pixels]) -> bool:
    """Tell whether the masks together cover enough area to show a walker who crosses."""
    swept = np.count_nonzero(reduce(np.maximum, masks))
    return bool(swept >= _LEAST_SWEEP * max(map(np.count_nonzero, masks)))


def _walker_box(mask: Pixels) -> tuple[slice, slice]:
    """Return a box that holds a walker at full stride, even if the mask has lost a limb."""
    _, top, _, height = cv2.boundingRect(mask)
    trunk = int(mask.sum(axis=0).argmax())
    rows = slice(max(top - height // 4, 0), top + height + height // 2)
    return rows, slice(max(trunk - height // 2, 0), trunk + height // 2)


def _largest_blob(found: Bools) -> Pixels:
    """Drop specks, close pinholes, and return the largest blob with the pieces that lie near it."""
    mask = cv2.medianBlur(found * np.uint8(255), 3)
    mask = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    # A belt or a collar in the background's colour cuts a person across, so reach up and down.
    reach = np.ones((max(len(mask) // 60, 2) * 2 + 1, 3), np.uint8)
    count, blobs = cv2.connectedComponents(cv2.dilate(mask, reach))
    areas = np.bincount(blobs[mask > 0].astype(np.intp), minlength=count)
    return np.asarray(mask * (blobs == areas.argmax()), np.uint8)
