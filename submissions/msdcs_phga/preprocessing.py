"""MSDCS-PHGA's preprocessing, which turns a frame into a clean silhouette. Images are uint8."""

import cv2
import numpy as np

DISK = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))  # A disk of radius 1.
SMALLEST = 0.005
"""The least share of an image that a component must cover."""


def subtract(frame: np.ndarray, background: np.ndarray, equalise: bool = True) -> np.ndarray:
    """Return the grey difference between an RGB frame and its background."""
    first, second = (cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) for image in (frame, background))
    difference = cv2.absdiff(first, second)
    return cv2.equalizeHist(difference) if equalise else difference


def clean(grey: np.ndarray, smallest: float = SMALLEST) -> np.ndarray:
    """Apply the paper's steps: Otsu's threshold, dilation, hole filling and noise removal."""
    return remove_small_components(fill_holes(dilate(binarise(grey))), smallest)


def binarise(grey: np.ndarray) -> np.ndarray:
    return cv2.threshold(grey, 0, 255, cv2.THRESH_BINARY | cv2.THRESH_OTSU)[1]


def dilate(mask: np.ndarray) -> np.ndarray:
    return cv2.dilate(mask, DISK)


def fill_holes(mask: np.ndarray) -> np.ndarray:
    """Fill the background regions that are not connected to the image's border."""
    flooded = cv2.copyMakeBorder(mask, 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=0)
    cv2.floodFill(flooded, None, (0, 0), 255)
    return cv2.bitwise_or(mask, cv2.bitwise_not(flooded[1:-1, 1:-1]))


def remove_small_components(mask: np.ndarray, smallest: float = SMALLEST) -> np.ndarray:
    count, pieces = cv2.connectedComponents(mask)
    if count <= 2:  # Usually there is one component at most, and no areas need to be counted.
        return mask if cv2.countNonZero(mask) >= smallest * mask.size else np.zeros_like(mask)
    large = np.bincount(pieces.ravel()) >= smallest * mask.size
    return mask * large[pieces.astype(np.intp)]


def min_max_scale(image: np.ndarray) -> np.ndarray:
    """Scale the darkest pixel to 0 and the lightest to 255. A constant image becomes zeros."""
    return cv2.normalize(image, np.empty_like(image), 0, 255, cv2.NORM_MINMAX)
