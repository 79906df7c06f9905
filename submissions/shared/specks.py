"""Removes stray pixels from masks. One above a head would change the scale of an aligned frame."""

import cv2
import numpy as np

SPECK = 16  # A piece of a mask with fewer pixels is removed.


def remove_specks(masks: np.ndarray) -> None:
    """Remove the small pieces from bool `[masks, height, width]`, in place."""
    for mask in masks:
        _, pieces = cv2.connectedComponents(mask.view(np.uint8))
        own = pieces[mask]
        mask[mask] = np.bincount(own)[own] >= SPECK
