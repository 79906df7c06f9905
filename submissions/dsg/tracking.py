"""Tracking by appearance alone. The gallery is taken from one frame, and is never updated."""

import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from gaitbench import Detections

SEEN_TOGETHER = 0.2


def gallery_frame(counts: Sequence[int]) -> int:
    """Return the first frame that shows everyone, given the number of people in each frame.

    Everyone is the highest number that over a fifth of the frames with people reach. Someone may be
    hidden for most of a clip, but false detections are rare.
    """
    seen = sorted((count for count in counts if count), reverse=True)
    return counts.index(seen[int(SEEN_TOGETHER * len(seen))] if seen else 0)


def track_by_appearance(
    frames: Iterable[tuple[Detections, np.ndarray]],
    similarity: Callable[[np.ndarray, np.ndarray], np.ndarray],
) -> Iterator[Detections]:
    """Give ids to each frame's people, by matching them one to one with the gallery.

    `frames` holds each frame's people and their features. People with no match are dropped.
    """
    # The gallery frame is known only at the end of the clip. Compress the masks until then.
    seen = [
        (replace(people, masks=None), appearance, people.masks.shape, _packed(people.masks))
        for people, appearance in frames
    ]
    gallery = seen[gallery_frame([len(appearance) for _, appearance, *_ in seen])][1]
    for people, appearance, shape, packed in seen:
        if not len(appearance):
            yield Detections()
            continue
        found, ids = linear_sum_assignment(similarity(appearance, gallery), maximize=True)
        bits = np.unpackbits(np.frombuffer(zlib.decompress(packed), np.uint8), count=np.prod(shape))
        yield replace(replace(people, masks=bits.view(bool).reshape(shape))[found], ids=ids + 1)


def _packed(masks: np.ndarray) -> bytes:
    return zlib.compress(np.packbits(masks).tobytes(), level=1)
