"""Finding the one walker in a fixed camera's frames, with OpenCV's background subtraction."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import NamedTuple

import cv2
import numpy as np

from ...arrays import Bools, Floats, Pixels

SHAKY = 12
"""The `noise` from which a scene is taken to move. A still camera's is a few grey levels."""

_LEAST_NOISE = 4.0  # Compression can hold a background perfectly still, and smears what moves.
_DEVIATIONS = 6  # How far a colour must be from the background's, over its three channels.
# Shadows are measured by the share of the background's brightness that is left in them.
_DARKEST_SHADOW, _DARKEST_AT_FEET = 0.4, 0.6
_SOFT_EDGE = 0.13  # The most that this share changes, over three pixels, at a soft shadow's edge.
_FLOOR = 0.2  # The lowest share of a walker's height, where any shadow is removed.
_WIDE, _TOO_WIDE = 0.21, 0.3  # A mask's area over its height squared. A side view has about 0.17.
_SHADOW = 127
# How many times their own area a walker must cover. In rendered walks whose median showed the
# walker, what was found covered up to 3.1 times; in the others, 4 times or more.
_LEAST_SWEEP = 3.5
_SQUARE = np.ones((3, 3), np.uint8)
_SPARSE = np.s_[::4, ::4]


class _Walker(NamedTuple):
    """A mask, with its height, its area and how much of that has a shadow's colour, in pixels."""

    mask: Pixels
    height: int
    area: int
    shaded: int


class Background:
    """The empty scene. It is fixed before any mask is made, so a mask depends on its frame alone.

    Attributes:
        image: The median of the frames of `scene`.
        noise: How far the walk's own `frames` typically stray from that, in grey levels.
        tallest: The walker's greatest height in them.
        crossed: Whether the walker moves on enough for their median to show nobody.
        has_shadow: Whether the masks still hold a shadow, whose edge is as sharp as a person's.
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
        self._model.apply(self.image, learningRate=1)
        found = [self._walker(frame, soft_shadows=False) for frame in frames]
        # Blurred clothes can look like a soft shadow, so those are removed only where they widen
        # the masks of the whole video.
        self._soft_shadows = _typical(found, _breadth) > _WIDE
        if self._soft_shadows:
            cleaned = [self._walker(frame, soft_shadows=True) for frame in frames]
            self._soft_shadows = _is_only_narrower(cleaned, found)
            found = cleaned if self._soft_shadows else found
        masks = [each.mask for each in found]
        self.tallest = max(each.height for each in found)
        self.crossed = _walker_crosses(masks)
        partly_shaded = 0.3 < _typical(found, lambda each: each.shaded / each.area) < 0.8
        self.has_shadow = partly_shaded and _typical(found, _breadth) > _TOO_WIDE
        self._learn_moving_background(frames, masks)

    def walker(self, frame: Pixels) -> Pixels:
        """Return a 0/255 mask of the largest thing that is not background."""
        return self._walker(frame, soft_shadows=self._soft_shadows).mask

    def _walker(self, frame: Pixels, *, soft_shadows: bool) -> _Walker:
        frame = _match_brightness(frame, self.image)
        self._model.setShadowThreshold(_DARKEST_SHADOW if soft_shadows else _DARKEST_AT_FEET)
        found = np.asarray(self._model.apply(frame, learningRate=0), np.uint8)
        clear = ~self._halo(frame)
        mask = _largest_blob((found > 0) & clear)
        left, top, width, height = cv2.boundingRect(mask)
        if not height:
            return _Walker(mask, 0, 0, 0)
        box = np.s_[max(top - 2, 0) : top + height + 2, max(left - 2, 0) : left + width + 2]
        shaded = at_feet = (found[box] == _SHADOW) & clear[box]
        # Grey clothes have a shadow's colour too. So a shadow must lie about the feet, or be soft.
        if soft_shadows:
            light = _grey(frame[box]) / _grey(self.image[box])
            mask[box][_soft_shadows(found[box], light, height)] = 0
            at_feet = shaded & (light > _DARKEST_AT_FEET)
        floor = min(top, 2) + round(height * (1 - _FLOOR))
        mask[box][floor:][at_feet[floor:]] = 0
        mask = _largest_blob(mask > 0)
        area, shaded_area = np.count_nonzero(mask), np.count_nonzero(mask[box][shaded])
        return _Walker(mask, cv2.boundingRect(mask)[3], int(area), int(shaded_area))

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


def _grey(picture: Pixels) -> Floats:
    return np.asarray(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY) + np.float32(1), np.float32)


def _soft_shadows(found: Pixels, light: Floats, height: int) -> Bools:
    """Return the shaded areas that fade into the background. A person ends at a sharp edge."""
    window = np.ones((height // 200 * 2 + 3,) * 2, np.uint8)
    change = cv2.morphologyEx(cv2.medianBlur(light, 3), cv2.MORPH_GRADIENT, window)
    shaded = found == _SHADOW
    smooth = (shaded & (change < _SOFT_EDGE)).astype(np.uint8)
    count, areas = cv2.connectedComponents(smooth, connectivity=4)
    outline = smooth > cv2.erode(smooth, _SQUARE)
    fading = outline & (cv2.erode(found, _SQUARE) == 0)
    lengths = [
        np.bincount(areas[edge].astype(np.intp), minlength=count) for edge in (fading, outline)
    ]
    shadows = (4 * lengths[0] > lengths[1])[areas.astype(np.intp)]
    # Where a shadow meets the person, the light changes fast on its side too.
    return np.asarray(shaded & (cv2.dilate(shadows.astype(np.uint8), window, iterations=2) > 0))


def _walker_crosses(masks: Sequence[Pixels]) -> bool:
    """Tell whether the masks together cover enough area to show a walker who crosses."""
    swept = np.count_nonzero(reduce(np.maximum, masks))
    return bool(swept >= _LEAST_SWEEP * max(map(np.count_nonzero, masks)))


def _typical(found: Sequence[_Walker], measure: Callable[[_Walker], float]) -> float:
    """Return the median of a measure, over the frames that show most of the walker."""
    tallest = max(each.height for each in found)
    return float(np.median([measure(each) for each in found if 2 * each.height > tallest] or [0]))


def _breadth(walker: _Walker) -> float:
    return walker.area / walker.height**2


def _is_only_narrower(cleaned: Sequence[_Walker], found: Sequence[_Walker]) -> bool:
    """Tell whether cleaning took a good part off the masks' sides, and left their height."""
    heights = [_typical(masks, lambda each: each.height) for masks in (cleaned, found)]
    narrower = _typical(cleaned, _breadth) < 0.8 * _typical(found, _breadth)
    return narrower and heights[0] > 0.9 * heights[1]


def _walker_box(mask: Pixels) -> tuple[slice, slice]:
    """Return a box that holds a walker at full stride, even if the mask has lost a limb."""
    _, top, _, height = cv2.boundingRect(mask)
    trunk = int(mask.sum(axis=0).argmax())
    rows = slice(max(top - height // 4, 0), top + height + height // 2)
    return rows, slice(max(trunk - height // 2, 0), trunk + height // 2)


def _largest_blob(found: Bools) -> Pixels:
    """Drop specks, close pinholes, and return the largest blob with the pieces that lie near it."""
    mask = cv2.medianBlur(found * np.uint8(255), 3)
    mask = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, _SQUARE)
    # A belt or a collar in the background's colour cuts a person across, so reach up and down.
    reach = np.ones((max(len(mask) // 60, 2) * 2 + 1, 3), np.uint8)
    count, blobs = cv2.connectedComponents(cv2.dilate(mask, reach))
    areas = np.bincount(blobs[mask > 0].astype(np.intp), minlength=count)
    return np.asarray(mask * (blobs == areas.argmax()), np.uint8)
