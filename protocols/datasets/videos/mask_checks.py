"""Checks that the masks of a pass show one whole person, whichever segmenter found them."""

from collections.abc import Sequence
from itertools import chain, combinations

import cv2
import numpy as np

from ....harness.arrays import Bools, Pixels
from ....harness.errors import GaitbenchError
from ....harness.files.video import spread
from .passes import LEAST_FRAMES, Track, VideoMasks, running_median

TOO_WIDE = "are too wide for one person: they hold a shadow or someone else, or lack the legs"
SHAKEN = "may hold parts of the scene, because the camera moves"
BROKEN = "change in height from frame to frame: parts of the person are missing"

_SAMPLES = 60
_BRIEF = 25  # frames
_MOST_ODD = 0.1  # The share of a pass's frames that may fail a check.
_MOST_AREA = 0.27  # Over the height squared. A side view has about 0.17, and a coat 0.22.
_MOST_WIDTH = 0.8  # Over the height. A long stride has about 0.6.
_MOST_JUMP = 0.12  # Of the height in the frames around it.
_FAINT = 35  # In grey levels. A shadow on a wall has an `outline_contrast` of about 25.
_OTHER_CLOTHES = 20  # In grey levels, in any of the three channels.
_TRUNK, _LEGS = (0.2, 0.45), (0.55, 0.8)  # In shares of a person's height, from the top.
_HEAD = 0.1  # The top share of a person's height.


def doubt(video: VideoMasks, track: Track) -> str:
    """Return what seems wrong with a pass, to follow "The masks", or nothing."""
    if np.mean([_is_wide(video.picture(each)) for each in spread(track, _SAMPLES)]) > _MOST_ODD:
        return TOO_WIDE
    heights = np.array([each.box[3] for each in track], float)
    jumps = np.abs(heights / running_median(heights) - 1) > _MOST_JUMP
    if jumps.mean() > _MOST_ODD:
        return BROKEN
    return SHAKEN if video.shaken else ""


def one_at_a_time(passes: Sequence[Track], segmenter: str, where: str) -> list[Track]:
    """Return a lone walker's passes, or raise if two people are in view together.

    A brief pass during another is a loose piece of the same person, and is left out.
    """
    kept: list[Track] = []
    for track in sorted(passes, key=len, reverse=True):
        first, last = track[0].frame, track[-1].frame
        during = [other for other in kept if other[0].frame <= last and first <= other[-1].frame]
        shared = {each.frame for each in track} & {each.frame for each in chain(*during)}
        if len(shared) >= (1 if len(track) >= _BRIEF else LEAST_FRAMES):
            raise GaitbenchError(
                f"In {where}, {segmenter} finds two people at once, in frames {min(shared)} to "
                f"{max(shared)}. Run `gaitbench extract` on it, and say who is who in its manifest."
            )
        if not during:
            kept.append(track)
    return sorted(kept)


def clothes_colours(image: Pixels, mask: Pixels) -> bytes:
    """Return the median colours of a person's trunk and legs, or nothing if the mask lacks one."""
    left, top, width, height = cv2.boundingRect(mask)
    colours = b""
    for start, stop in (_TRUNK, _LEGS):
        band = np.s_[top + int(start * height) : top + int(stop * height), left : left + width]
        if not mask[band].any():
            return b""
        colours += np.median(image[band][mask[band] > 0], axis=0).astype(np.uint8).tobytes()
    return colours


def looks_like_another(passes: Sequence[Track]) -> tuple[Track, Track] | None:
    """Return the first two passes whose clothes clearly differ, if there are any.

    The light changes along a path, so a colour must differ in nearly all frames of the two.
    """
    ranges = [
        (track, np.quantile(np.frombuffer(colours, np.uint8).reshape(-1, 6), [0.1, 0.9], axis=0))
        for track in passes
        if (colours := b"".join(each.colours for each in track))
    ]
    for (first, (low, high)), (second, (other_low, other_high)) in combinations(ranges, 2):
        if np.maximum(low - other_high, other_low - high).max() > _OTHER_CLOTHES:
            return first, second
    return None


def outline_contrast(image: Pixels, mask: Pixels) -> float:
    """Return how much the colour changes across the clearest third of a mask's outline."""
    window = np.ones((cv2.boundingRect(mask)[3] // 200 * 2 + 3,) * 2, np.uint8)
    outline = mask > cv2.erode(mask, window, borderValue=(0,))
    change = cv2.morphologyEx(image, cv2.MORPH_GRADIENT, window)[outline].max(axis=1)
    return float(np.quantile(change, 2 / 3))


def are_shadows(contrasts: Sequence[float]) -> Bools:
    """Tell which of a video's masks are faint, and far fainter than its clear ones.

    A model can take a person's shadow on a wall for a second person.
    """
    return np.asarray(np.array(contrasts) < min(_FAINT, np.quantile(contrasts or [0], 0.75) / 2))


def _is_wide(mask: Pixels) -> bool:
    _, top, width, height = cv2.boundingRect(mask)
    head = mask[top : top + max(round(_HEAD * height), 1)]
    # Two heads, or a head and its shadow, are over twice as wide as one.
    has_two_heads = cv2.boundingRect(head)[2] > 3 * _HEAD * height
    is_broad = np.count_nonzero(mask) > _MOST_AREA * height**2
    return bool(has_two_heads or is_broad or width > _MOST_WIDTH * height)
