"""Finding the walkers in a fixed camera's frames, with OpenCV's background subtraction."""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import islice, takewhile
from typing import NamedTuple

import cv2
import numpy as np

from ...arrays import Bools, Floats, Pixels

SHAKY = 12
"""The `noise` from which a scene is taken to move. A still camera's is a few grey levels."""

LEAST_HEIGHT = 24
"""A walker's least height in pixels. A stirring leaf would be scaled to a person's height."""

_LEAST_SHARE = 0.25  # of the walker's greatest height: enough for a walk towards the camera
_MOST_WALKERS = 20
_LEAST_NOISE = 4.0  # Compression can hold a background perfectly still, and smears what moves.
_GRAINY = 5  # The noise above which frames are blurred, so that faint clothes stand out from it.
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
_EDGE = 30  # The least change over three pixels at an edge in the scene, in grey levels.
_MOST_DRIFT = 0.2  # A camera on a tripod has under 0.05, and one in the hand about 0.4.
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
        drifts: Whether the scene's edges move, as they do before a plain wall if the camera does.
        has_shadow: Whether the masks still hold a shadow, whose edge is as sharp as a person's.
    """

    def __init__(self, scene: Sequence[Pixels], frames: Sequence[Pixels]) -> None:
        self.image = _median([_match_brightness(frame, scene[len(scene) // 2]) for frame in scene])
        self._blurs = False
        self.noise = self._noise(frames)
        if self.noise > _GRAINY:
            self._blurs, self.image = True, _blurred(self.image)
            self.noise = self._noise(frames)
        self._model = cv2.createBackgroundSubtractorMOG2(varThreshold=_DEVIATIONS**2)
        self._model.setVarInit(max(self.noise, _LEAST_NOISE) ** 2)
        self._model.setVarMin(self._model.getVarInit())
        self._model.setVarMax(255**2)
        self._model.apply(self.image, learningRate=1)
        found = [next(self._walkers(frame, soft_shadows=False)) for frame in frames]
        # Blurred clothes can look like a soft shadow, so those are removed only where they widen
        # the masks of the whole video.
        self._soft_shadows = _typical(found, _breadth) > _WIDE
        if self._soft_shadows:
            cleaned = [next(self._walkers(frame, soft_shadows=True)) for frame in frames]
            self._soft_shadows = _is_only_narrower(cleaned, found)
            found = cleaned if self._soft_shadows else found
        masks = [each.mask for each in found]
        self.tallest = max(each.height for each in found)
        self.crossed = _walker_crosses(found)
        partly_shaded = 0.3 < _typical(found, lambda each: each.shaded / each.area) < 0.8
        self.has_shadow = partly_shaded and _typical(found, _breadth) > _TOO_WIDE
        self.drifts = bool(np.median(list(map(self._drift, frames, masks))) > _MOST_DRIFT)
        self._learn_moving_background(frames, masks)

    def walkers(self, frame: Pixels) -> list[Pixels]:
        """Return a 0/255 mask of each tall thing that is not background, the largest first."""
        least = max(LEAST_HEIGHT, _LEAST_SHARE * self.tallest)
        found = self._walkers(frame, soft_shadows=self._soft_shadows)
        tall = takewhile(lambda each: each.height >= least, found)
        return [each.mask for each in islice(tall, _MOST_WALKERS)]

    def _prepared(self, frame: Pixels) -> Pixels:
        return _match_brightness(_blurred(frame) if self._blurs else frame, self.image)

    def _noise(self, frames: Sequence[Pixels]) -> float:
        changes = (cv2.absdiff(self._prepared(frame), self.image)[_SPARSE] for frame in frames)
        # For normal noise, two thirds of the changes are within one standard deviation.
        return float(np.median([np.quantile(change, 0.68) for change in changes]))

    def _drift(self, frame: Pixels, walker: Pixels) -> float:
        """Return how much a frame differs at the scene's edges, as a share of their contrast."""
        grey = _grey(self._prepared(frame))
        contrast = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, _SQUARE)
        contrast[_walker_box(walker)] = 0
        if (edges := contrast > _EDGE).mean() < 0.002:
            return 0
        return float(np.median(np.abs(grey - _grey(self.image))[edges] / contrast[edges]))

    def _walkers(self, frame: Pixels, *, soft_shadows: bool) -> Iterator[_Walker]:
        frame = self._prepared(frame)
        self._model.setShadowThreshold(_DARKEST_SHADOW if soft_shadows else _DARKEST_AT_FEET)
        found = np.asarray(self._model.apply(frame, learningRate=0), np.uint8)
        clear = ~self._halo(frame)
        while (mask := _largest_blob((found > 0) & clear)).any():
            left, top, width, height = cv2.boundingRect(mask)
            yield self._without_shadow(mask, frame, found, clear, soft_shadows=soft_shadows)
            # What lies just above or below is a loose piece of the same person.
            rows = slice(max(top - height, 0), top + 2 * height)
            clear[rows, max(left - height // 8, 0) : left + width + height // 8] = False
        yield _Walker(mask, 0, 0, 0)

    def _without_shadow(
        self, mask: Pixels, frame: Pixels, found: Pixels, clear: Bools, *, soft_shadows: bool
    ) -> _Walker:
        left, top, width, height = cv2.boundingRect(mask)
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
        """Learn the other colours of moving background, such as leaves, away from the walkers."""
        boxes = [
            [_walker_box(each) for each in (mask, *self.walkers(frame)[1:])]
            for frame, mask in zip(frames, masks, strict=True)
        ]
        self._model.setBackgroundRatio(0.98)
        for count, (frame, walkers) in enumerate(zip(frames, boxes, strict=True), 2):
            scene = self._prepared(frame)
            for around in walkers:
                scene[around] = self.image[around]
            self._model.apply(scene, learningRate=1 / count)


def _match_brightness(frame: Pixels, like: Pixels) -> Pixels:
    """Undo a change in the whole picture's brightness, as automatic exposure makes."""
    ratios = (like[_SPARSE] + np.float32(1)) / (frame[_SPARSE] + np.float32(1))
    return np.asarray(cv2.convertScaleAbs(frame, alpha=float(np.median(ratios))), np.uint8)


def _blurred(picture: Pixels) -> Pixels:
    return np.asarray(cv2.GaussianBlur(picture, (0, 0), 1), np.uint8)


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


def _walker_crosses(found: Sequence[_Walker]) -> bool:
    """Tell whether the walker covers enough area, goes far to the side, or is mostly away."""
    swept, areas = reduce(np.maximum, (each.mask for each in found)), [each.area for each in found]
    trunks = [each.mask.sum(axis=0).argmax() for each in found if 4 * each.area >= max(areas)]
    return bool(
        np.count_nonzero(swept) >= _LEAST_SWEEP * max(areas)
        or np.ptp(trunks) >= max(swept.shape[1] / 3, *(each.height / 2 for each in found))
        or np.median(areas) < max(areas) / 20
    )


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
