"""Regions of an energy image, found by selective search, and their majority vote."""

import cv2
import numpy as np

MIN_SIDE = 32 / 224
"""A region's shorter side must be at least this share of the image's side."""
MIN_FILL = 0.1
"""At least this share of a region's pixels must be above zero."""


def propose_regions(image: np.ndarray, count: int) -> np.ndarray:
    """Return the box of a whole uint8 image, and then those of its `count` largest regions.

    Each box is (left, top, width, height).
    """
    whole = np.array([[0, 0, *image.shape[::-1]]])
    if not count or not image.any():
        return whole
    search = cv2.ximgproc.segmentation.createSelectiveSearchSegmentation()
    search.setBaseImage(cv2.cvtColor(image, cv2.COLOR_GRAY2BGR))
    search.switchToSelectiveSearchFast()
    # OpenCV's order is random. Sort by coordinates, so that ties in area always end the same way.
    boxes = np.unique(np.reshape(search.process(), (-1, 4)), axis=0)
    boxes = boxes[np.argsort(-boxes[:, 2] * boxes[:, 3], kind="stable")]
    boxes = boxes[
        (boxes[:, 2:].min(axis=1) >= MIN_SIDE * len(image)) & (boxes != whole).any(axis=1)
    ]
    filled = [np.count_nonzero(_window(image, box)) >= MIN_FILL * box[2] * box[3] for box in boxes]
    boxes = boxes[np.flatnonzero(filled)][:count]
    return np.vstack([whole, boxes])


def crop_region(image: np.ndarray, box: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Cut a box out of an image, and resize it to `(height, width)`."""
    shrinks = box[2] * box[3] > size[0] * size[1]
    way = cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
    return cv2.resize(_window(image, box), (size[1], size[0]), interpolation=way)


def vote(probabilities: np.ndarray) -> np.ndarray:
    """Return each class's share of the votes, from probabilities of `[regions, classes]`.

    The summed probabilities are added to break ties. They are worth less than one vote.
    """
    regions, classes = probabilities.shape
    votes = np.bincount(probabilities.argmax(axis=1), minlength=classes)
    return (votes + probabilities.sum(axis=0) / (regions + 1)) / (regions + 1)


def _window(image: np.ndarray, box: np.ndarray) -> np.ndarray:
    left, top, width, height = box
    return image[top : top + height, left : left + width]
