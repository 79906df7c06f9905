"""Running a detector on only some frames of a clip, and interpolating the boxes between them."""

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torchvision.ops import box_iou

from gaitbench import Detections

Detector = Callable[[np.ndarray], Detections]

SAME_PERSON_IOU = 0.4
CONFIDENT = 0.5


def detect_on_key_frames(
    images: Iterator[np.ndarray], detect: Detector, step: int
) -> Iterator[tuple[np.ndarray, Detections]]:
    """Yield each image with its boxes and scores. It holds at most `step` images at a time.

    The detector sees every `step`-th image. It also sees the images between two of those if
    someone appeared, disappeared or moved far.
    """
    for first in islice(images, 1):
        before = detect(first)
        yield first, before
        while group := list(islice(images, step)):
            after = detect(group[-1])
            yield from zip(group, [*between(before, group[:-1], after, detect), after], strict=True)
            before = after


def between(
    before: Detections, images: list[np.ndarray], after: Detections, detect: Detector
) -> list[Detections]:
    """Return the detections of the images between two frames whose detections are known."""
    if not images:
        return []
    overlaps = box_iou(torch.from_numpy(before.boxes), torch.from_numpy(after.boxes)).numpy()
    same = overlaps >= SAME_PERSON_IOU
    pairs = np.array(linear_sum_assignment(np.where(same, overlaps, 0), maximize=True))
    old, new = pairs[:, same[*pairs]]
    unmatched = np.concatenate([np.delete(before.scores, old), np.delete(after.scores, new)])
    if (unmatched >= CONFIDENT).any():
        middle = len(images) // 2
        found = detect(images[middle])
        earlier = between(before, images[:middle], found, detect)
        return [*earlier, found, *between(found, images[middle + 1 :], after, detect)]
    boxes = np.linspace(before.boxes[old], after.boxes[new], len(images) + 2)
    scores = np.linspace(before.scores[old], after.scores[new], len(images) + 2)
    return [Detections(boxes=boxes[n], scores=scores[n]) for n in range(1, len(images) + 1)]
