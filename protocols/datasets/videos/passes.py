"""Linking the masks in a video into tracks, and splitting each track into its passes.

A pass ends when the person leaves the picture or turns round.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from ....harness.arrays import Floats, Pixels
from ....harness.scenes import masks

LEAST_FRAMES = 10
"""A shorter pass shows less than one step."""

_LONGEST_GAP = 25  # A person who is not seen for more frames than this has left.
# These distances are in the person's own heights.
_REACH = 0.6  # How far a person can be from where they were last seen.
_SPEED = 0.03  # How much further, for each frame in which they were not seen.
_WAY_BACK = 0.7  # How far they must walk back, to have turned round.
_TURNING = 0.1  # So near the turning point, they are not walking.
_DISTANCE = 3  # About how far they are from the camera.


class Instance(NamedTuple):
    """One person in one frame.

    Attributes:
        mask: COCO's compressed run lengths.
        box: The person's left, top, width and height.
        colours: The median colours of their trunk and of their legs, as six bytes.
        tracked: For a tracker: the part of the video that it was given, and its id for the person.
    """

    frame: int
    mask: bytes
    box: masks.Box
    colours: bytes = b""
    tracked: tuple[int, str] | None = None


Track = list[Instance]


@dataclass(frozen=True)
class VideoMasks:
    """The people that a segmenter found in one video, in the order of their frames.

    With `must_cross`, a track counts only if it moves to the side. A change of light doesn't.
    `shaken` says that the segmenter needs a fixed camera, and this one moves.
    """

    segmenter: str
    frames: int
    height: int
    width: int
    instances: list[Instance]
    must_cross: bool = False
    shaken: bool = False

    def picture(self, instance: Instance) -> Pixels:
        """Return a mask as a white person on black."""
        return masks.decode(instance.mask, self.height, self.width) * np.uint8(255)


def find_passes(video: VideoMasks) -> list[Track]:
    """Return everyone's passes, in the order in which they start.

    They lack the frames in which the person is at the left or right edge, and so is cut in half.
    """
    passes = [
        [each for each in piece if 0 < each.box[0] < video.width - each.box[2]]
        for track in _tracks(video.instances)
        if not video.must_cross or _crosses(track)
        for piece in _between_turns(track)
    ]
    least = max(min(LEAST_FRAMES, video.frames // 2), 1)
    return sorted((each for each in passes if len(each) >= least), key=lambda each: each[0])


def _tracks(instances: Iterable[Instance]) -> list[Track]:
    """Follow a tracker's ids. Link the rest by position: a segmenter's, and those of a new part."""
    tracks: list[Track] = []
    recent: list[Track] = []
    for frame, group in groupby(instances, lambda each: each.frame):
        recent = [track for track in recent if frame - track[-1].frame <= _LONGEST_GAP + 1]
        people = list(group)
        pairs = [(_cost(track, each), track, each) for track in recent for each in people]
        for cost, track, each in sorted(pairs, key=lambda pair: pair[0]):
            if cost[0] < np.inf and track[-1].frame < frame and each in people:
                track.append(each)
                people.remove(each)
        started = [[each] for each in people]
        tracks += started
        recent += started
    return tracks


def _cost(track: Track, new: Instance) -> tuple[float, float]:
    """Return how long ago the track was seen, and how far away. Infinity rules the pair out."""
    last = track[-1]
    if new.tracked and last.tracked and new.tracked[0] == last.tracked[0]:
        return (0 if new.tracked == last.tracked else np.inf), 0
    gap, height = new.frame - last.frame, max(each.box[3] for each in (*track[-_LONGEST_GAP:], new))
    across, down = (_centres([new]) - _centres([last]))[0] / height
    distance = float(np.hypot(across, down / 2))  # A mask that loses its legs jumps upwards.
    return (gap if distance < _REACH + _SPEED * (gap - 1) else np.inf), distance


def _centres(track: Sequence[Instance]) -> Floats:
    boxes = np.array([each.box for each in track], float)
    return np.asarray(boxes[:, :2] + boxes[:, 2:] / 2)


def _across(track: Track) -> Floats:
    return np.asarray(_centres(track)[:, 0] / np.median([each.box[3] for each in track]))


def _crosses(track: Track) -> bool:
    return bool(np.ptp(_across(track)) >= _WAY_BACK)


def _progress(track: Track) -> Floats:
    """Return the person's place along their path in each frame, in their own heights."""
    if _crosses(track):
        return _across(track)
    # They walk towards the camera, or away.
    return _DISTANCE * np.log(running_median(np.array([each.box[3] for each in track], float)))


def _between_turns(track: Track) -> Iterator[Track]:
    places = _progress(track)
    turns: list[int] = []
    direction, low, high = 0, 0, 0
    for now, place in enumerate(places):
        low, high = now if place < places[low] else low, now if place > places[high] else high
        if direction <= 0 and place - places[low] >= _WAY_BACK:
            turns += [low] if direction else []
            direction, high = 1, now
        elif direction >= 0 and places[high] - place >= _WAY_BACK:
            turns += [high] if direction else []
            direction, low = -1, now
    for start, stop in pairwise([0, *turns, len(track)]):
        turning = places[[turn for turn in (start, stop) if turn in turns]]
        yield [track[at] for at in range(start, stop) if all(abs(turning - places[at]) > _TURNING)]


def running_median(values: Floats, reach: int = 12) -> Floats:
    """Return the median of each value and those within `reach` of it."""
    padded = np.pad(values, reach, mode="edge")
    return np.asarray(np.median(np.lib.stride_tricks.sliding_window_view(padded, 2 * reach + 1), 1))
