"""Running a detector on only some frames of a clip, and interpolating the boxes between them."""

from collections.abc import Callable, Iterator
from itertools import islice

import cv2
import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torchvision.ops import box_iou

from gaitbench import Detections

Detector = Callable[[np.ndarray], Detections]

SAME_PERSON_IOU = 0.4
CONFIDENT = 0.5
BLOCK = 4  # Pictures are compared by the mean colours of blocks of this side, in pixels.
NOISE = 12  # In grey levels. A foot that enters the picture changes a block by more.


def detect_on_key_frames(
    images: Iterator[np.ndarray], detect: Detector, step: int
) -> Iterator[tuple[np.ndarray, Detections]]:
    """Yield each image with its boxes and scores. It holds at most `step` images at a time.

    The detector sees every `step`-th image. It also sees the images between two of those if
    someone appeared, disappeared or moved far. With a `step` over 1, it doesn't see an image that
    looks like the last one in which it found nobody.
    """
    detect = skipping_empty_scenes(detect) if step > 1 else detect
    for first in islice(images, 1):
        before = detect(first)
        yield first, before
        while group := list(islice(images, step)):
            after = detect(group[-1])
            yield from zip(group, [*between(before, group[:-1], after, detect), after], strict=True)
            before = after


def skipping_empty_scenes(detect: Detector) -> Detector:
    """Return a detector that answers "nobody" until the last empty scene changes anywhere."""
    empty: np.ndarray | None = None

    def detect_if_changed(image: np.ndarray) -> Detections:
        nonlocal empty
        blocks = cv2.blur(image, (BLOCK, BLOCK))
        # In a dark or foggy scene, a person changes the picture less.
        if empty is not None and cv2.absdiff(blocks, empty).max() <= min(NOISE, np.ptp(empty) / 5):
            return Detections(boxes=np.zeros((0, 4)), scores=np.zeros(0))
        if not len(found := detect(image)):
            empty = blocks
        return found

    return detect_if_changed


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
