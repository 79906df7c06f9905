"""Finding the one walker in a fixed camera's frames, with OpenCV's background subtraction."""

from collections.abc import Sequence

import cv2
import numpy as np

from ..arrays import Bools, Pixels

SHAKY = 12
"""The `noise` from which a scene is taken to move. A still camera's is a few grey levels."""

_LEAST_NOISE = 4.0  # Compression can hold a background perfectly still, and smears what moves.
_DEVIATIONS = 6  # How far a colour must be from the background's, over its three channels.
_DARKEST_SHADOW = 0.6
_FLOOR = 0.2  # The lowest share of a walker's height, where shadows are looked for.
_SHADOW = 127
_SPARSE = np.s_[::4, ::4]


class Background:
    """The empty scene: the median of some frames. It is never updated, so it learns no walker."""

    def __init__(self, scene: Sequence[Pixels], frames: Sequence[Pixels]) -> None:
        """`scene` shows it mostly empty. The noise is measured on the walk's own `frames`."""
        self.image = _median(scene)
        changes = (cv2.absdiff(self._exposed(f), self.image)[_SPARSE] for f in frames)
        # For normal noise, two thirds of the changes are within one standard deviation.
        self.noise = float(np.median([np.quantile(change, 0.68) for change in changes]))
        self._model = cv2.createBackgroundSubtractorMOG2(varThreshold=_DEVIATIONS**2)
        self._model.setVarInit(max(self.noise, _LEAST_NOISE) ** 2)
        self._model.setVarMax(255**2)
        self._model.setShadowThreshold(_DARKEST_SHADOW)
        self._model.apply(self.image, learningRate=1)

    def walker(self, frame: Pixels) -> Pixels:
        """Return a 0/255 mask of the largest thing that is not background."""
        found = np.asarray(self._model.apply(self._exposed(frame), learningRate=0), np.uint8)
        mask = _largest(found > 0)
        _, top, _, height = cv2.boundingRect(mask)
        if not height:
            return mask
        # Grey clothes look like shadow too, so only what lies about the feet is taken for one.
        floor = top + round(height * (1 - _FLOOR))
        mask[floor:][found[floor:] == _SHADOW] = 0
        return _largest(mask > 0)

    def _exposed(self, frame: Pixels) -> Pixels:
        """Undo a change in the whole picture's brightness, as automatic exposure makes."""
        ratios = (self.image[_SPARSE] + np.float32(1)) / (frame[_SPARSE] + np.float32(1))
        return np.asarray(cv2.convertScaleAbs(frame, alpha=float(np.median(ratios))), np.uint8)


def _median(frames: Sequence[Pixels]) -> Pixels:
    # A row at a time, so that the frames are not held twice.
    middle = len(frames) // 2
    rows = zip(*frames, strict=True)
    return np.stack([np.sort(np.stack(row, -1), kind="stable")[..., middle] for row in rows])


def _largest(found: Bools) -> Pixels:
    """Drop specks, close pinholes, and return the largest blob with the pieces that lie near it."""
    mask = cv2.medianBlur(found * np.uint8(255), 3)
    mask = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    # A belt or a collar in the background's colour cuts a person across, so reach up and down.
    reach = np.ones((max(len(mask) // 60, 2) * 2 + 1, 3), np.uint8)
    count, blobs = cv2.connectedComponents(cv2.dilate(mask, reach))
    areas = np.bincount(blobs[mask > 0].astype(np.intp), minlength=count)
    return np.asarray(mask * (blobs == areas.argmax()), np.uint8)
