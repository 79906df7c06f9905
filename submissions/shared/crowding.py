"""Training pictures for a segmenter: crops with more people pasted in, and random colours."""

from collections.abc import Callable

import cv2
import numpy as np

from gaitbench import TrainingFrame

Zoom = Callable[[np.ndarray, np.ndarray], float]
"""Takes a whole image and a person's box in it, and returns how much to enlarge them."""


def crowded_crop(
    frame: Callable[[int], TrainingFrame],
    count: int,
    rng: np.random.Generator,
    size: tuple[int, int],
    scales: tuple[float, float],
    zoom: Zoom = lambda image, box: 1.0,
) -> tuple[np.ndarray, np.ndarray]:
    """Return an image of `(height, width)`, and the number of the person in each pixel, or 0.

    `frame` returns one of the `count` training frames. It is enlarged by its `zoom`, and then by a
    random factor between the two `scales`.
    """
    scale, spread = np.exp(rng.uniform(*np.log(scales))), rng.choice([20, 80], p=[0.85, 0.15])
    image, owners, _ = _crop(frame(int(rng.integers(count))), size, zoom, scale, spread, rng)
    if rng.random() < 0.3:
        other, its_owners, chosen = _crop(
            frame(int(rng.integers(count))), size, zoom, scale, 32, rng
        )
        pasted = (its_owners == chosen) & (chosen > 0)
        if rng.random() < 0.5:
            pasted &= owners == 0  # It stands behind the others.
        cv2.copyTo(other, pasted.view(np.uint8), image)
        owners[pasted] = owners.max() + 1
    return image, owners


def _crop(
    frame: TrainingFrame,
    size: tuple[int, int],
    zoom: Zoom,
    scale: float,
    spread: float,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, int]:
    """Cut out the area around a random person. Return it, its owners and that person's number."""
    people = frame.truth[frame.truth.labels == 1]
    owners: np.ndarray = np.zeros(frame.image.shape[:2], np.uint8)
    for number, mask in enumerate(people.masks, 1):
        owners[mask] = number
    chosen = int(rng.integers(len(people))) + 1 if len(people) else 0
    box = people.boxes[chosen - 1] if chosen else np.array([0, 0, *owners.shape[::-1]])
    factors = np.array([rng.choice([-scale, scale]), scale]) * zoom(frame.image, box)
    place = np.array(size[::-1]) / 2 + rng.uniform(-1, 1, 2) * (spread, 16)
    warp = np.column_stack([np.diag(factors), place - factors * (box[:2] + box[2:]) / 2])
    image, owners = (
        cv2.warpAffine(plane, warp, size[::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE)
        for plane, flags in ((frame.image, cv2.INTER_LINEAR), (owners, cv2.INTER_NEAREST))
    )
    # Each picture gets other hues, so that no colour tells a person from the background.
    mixing = np.eye(3)[rng.permutation(3)] * rng.uniform(0.75, 1.2) + rng.normal(0, 0.08, (3, 3))
    return cv2.transform(image, np.column_stack([mixing, rng.normal(0, 8, 3)])), owners, chosen
