"""Checks that walks are white silhouettes on black. Other pictures would give wrong scores.

One unusual walk, such as a tight crop of an upper body, can look inverted or grey. So a doubtful
walk is judged by the rest of its data set.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from statistics import median
from typing import NamedTuple

import cv2
import numpy as np

from ..arrays import Pixels
from ..errors import GaitbenchError
from ..plurals import counted
from .alignment import ALIGNED_SHAPES, BLANK_SUM
from .recordings import MaskOptions

_DARK, _BRIGHT = 32, 224
_TONES_EVERY = 8  # Grey levels are counted only in some frames, which saves time.
_MOST_LABELS = 32

_INVERTED = (
    "{where} is inverted: its frames show a black person on white. If all the walks do, give "
    "--person black. If the person is white, and fills a tight crop, give --person white."
)
_PHOTOGRAPHS = (
    "{where} holds photographs or other grey pictures, not silhouettes. "
    "Segment them into masks, a white person on black, and add those."
)
_LABEL_MAPS = (
    "{where} holds label maps, not silhouettes: it has areas of several colours or values. Add "
    "maps of body parts as the input `parsing`. Save other masks with one value for the person."
)
_ALIGNED_AGAIN = (
    "The frames of {some}, such as {where}, look aligned already, and were aligned again. "
    "To only scale them, add the data with --no-align."
)
_NOT_ALIGNED = (
    "The frames of {some}, such as {where}, have the size of aligned ones, and were only scaled. "
    "But the person doesn't fill their height. To align them, add the data with --align."
)
_IF_FEW = {
    _INVERTED: "The frames of {some}, such as {where}, are mostly white at the edges. They were "
    "taken for tight crops, because the other walks are white on black.",
    _PHOTOGRAPHS: "The frames of {some}, such as {where}, are mostly grey. They were taken for "
    "soft masks, because the other walks are silhouettes.",
}


class Finding(NamedTuple):
    """What is unusual about one walk. If it is `certain`, the walk can't be added."""

    message: str
    certain: bool = False


class _Sample(NamedTuple):
    """Measurements of one frame that is not all black."""

    grey_of_person: float
    grey_of_frame: float
    is_dim: bool
    is_label_map: bool
    fills_height: bool


class WalkInspector:
    """Measures one walk's frames as they are read. `aligned` is that of its `Recording`."""

    def __init__(self, options: MaskOptions, *, aligned: bool) -> None:
        self._options, self._aligned = options, aligned
        self._borders: list[float] = []
        self._samples: list[_Sample] = []
        self._shapes: set[tuple[int, ...]] = set()

    def measured(self, frames: Iterable[Pixels]) -> Iterator[Pixels]:
        """Yield the frames unchanged."""
        for index, frame in enumerate(frames):
            self._borders.append(_white_border(frame))
            self._shapes.add(frame.shape)
            if (not self._samples or index % _TONES_EVERY == 0) and frame.any():
                self._samples.append(_sample(frame))
            yield frame

    def finding(self) -> Finding | None:
        """Return what is unusual about the frames that were measured."""
        if not self._samples:
            return None
        typical = _Sample(*map(median, zip(*self._samples, strict=True)))
        has_aligned_shape = len(self._shapes) == 1 and self._shapes <= ALIGNED_SHAPES
        aligned = self._aligned or has_aligned_shape
        # The energy image of a few frames has areas of one grey too.
        is_energy_image = aligned and len(self._borders) == 1 and not typical.is_dim
        if typical.is_label_map and not is_energy_image:
            return Finding(_LABEL_MAPS, certain=True)
        # An aligned person may be grey all over, so only grey around the person shows a photograph.
        if (typical.grey_of_frame if aligned else typical.grey_of_person) > 0.5:
            # Even a very soft mask has a black background and a white core.
            certain = typical.grey_of_frame > 0.7 or typical.grey_of_person > 0.95
            return Finding(_PHOTOGRAPHS, certain)
        border = median(self._borders)
        if border > 0.95 or (border > 0.5 and not self._options.person):
            return Finding(_INVERTED, certain=border > 0.95)
        if self._aligned or self._options.align is not None or len(self._shapes) > 1:
            return None
        ((rows, columns),) = self._shapes
        if has_aligned_shape:
            return None if typical.fills_height else Finding(_NOT_ALIGNED)
        return Finding(_ALIGNED_AGAIN) if typical.fills_height and rows >= columns else None


class Findings:
    """Judges the findings of all of a data set's walks together."""

    def __init__(self) -> None:
        self._walks = 0
        self._sources: defaultdict[Finding, list[str]] = defaultdict(list)

    def accept(self, finding: Finding | None, where: str) -> None:
        """Take the next walk's finding. Raise if that walk is certainly no silhouettes."""
        self._walks += 1
        if finding:
            self._sources[finding].append(where)
            if finding.certain:
                raise GaitbenchError(finding.message.format(where=where))

    def check(self, *, skip: bool) -> None:
        """Raise if most of the walks have the same fault. With `skip`, judge only those kept."""
        certain = sum(len(walks) for finding, walks in self._sources.items() if finding.certain)
        total = self._walks - certain if skip else self._walks
        for message in (_LABEL_MAPS, _PHOTOGRAPHS, _INVERTED):
            walks = [] if skip else self._sources[Finding(message, certain=True)]
            walks = walks + self._sources[Finding(message)]
            if 2 * len(walks) > total:
                share = f" It is the same in {len(walks):,} of the {total:,} walks."
                raise GaitbenchError(message.format(where=walks[0]) + (share if total > 1 else ""))

    def notes(self) -> list[str]:
        """Return a sentence for each kind of unusual walk that was added."""
        return [
            _IF_FEW.get(message, message).format(some=counted(len(walks), "walk"), where=walks[0])
            for (message, certain), walks in self._sources.items()
            if walks and not certain
        ]


def are_masks(frames: Iterable[Pixels]) -> bool:
    """Return whether a video's frames are black and white, apart from compressed edges."""
    tones = sum(np.histogram(frame, (0, _DARK, _BRIGHT, 256))[0] for frame in frames)
    dark, grey, bright = np.asarray(tones)
    return bool(grey <= min(dark, bright, (dark + bright) / 10))


def _white_border(frame: Pixels) -> float:
    # The border, not the whole frame: a person fills over half of many a tight crop.
    border = np.concatenate([frame[0], frame[-1], frame[1:-1, 0], frame[1:-1, -1]])
    return int(np.count_nonzero(border > 127)) / border.size


def _sample(frame: Pixels) -> _Sample:
    fills_height = bool(frame[:2].any() and frame[-2:].any())
    nonzero, white = int(np.count_nonzero(frame)), int(np.count_nonzero(frame >= _BRIGHT))
    if white == nonzero:
        return _Sample(0, 0, False, False, fills_height)
    if lit := int(np.count_nonzero(frame >= _DARK)):
        grey = (lit - white) / lit, (lit - white) / frame.size
    else:  # A night photograph is dim all over. A blank mask has only specks.
        grey = (float(frame.sum() > BLANK_SUM or nonzero > frame.size / 10),) * 2
    is_label_map = nonzero < 0.9 * frame.size and _has_labels(frame, max(nonzero / 20, 10))
    return _Sample(*grey, not lit, is_label_map, fills_height)


def _has_labels(frame: Pixels, least_area: float) -> bool:
    """Tell whether a frame has flat areas of grey beside other values. Soft edges are not flat."""
    flat = cv2.morphologyEx(frame, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) == 0
    areas = np.bincount(frame[flat & (frame > 0)], minlength=256)
    if areas[:_BRIGHT].sum() < least_area:
        return False
    # Resizing gives a map many more values, but only along the edges of its areas.
    return bool(len(np.unique(frame)) <= _MOST_LABELS or (areas > least_area / 2).sum() > 1)
