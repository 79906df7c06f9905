"""What segmenters and trackers are given."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Bools, Pixels
from ..scenes.scenes import PackedClip
from .detections import Detections


class Clip:
    """Frames from one fixed or moving camera. They are decoded as they are iterated, not held."""

    def __init__(self, packed: PackedClip, length: int | None = None) -> None:
        self._packed = packed
        self._length = min(packed.frames, length or packed.frames)
        self.height, self.width = packed.height, packed.width

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Pixels]:
        return self.frames(range(len(self)))

    def frames(self, numbers: Sequence[int]) -> Iterator[Pixels]:
        """Yield some frames, by rising numbers, as uint8 RGB `[height, width, 3]`."""
        return self._packed.decode([int(number) for number in numbers])


@dataclass(frozen=True)
class Crop:
    """One person, cut from a frame by their box."""

    rgb: Pixels
    mask: Bools | None
    """`[height, width]`, where the data has masks."""


@dataclass(frozen=True)
class TrainingFrame:
    """An annotated image. `truth.labels` index `train.classes`, and `truth.ids` number the people.

    An id is the same wherever that person is known to appear, and -1 for someone unknown.
    """

    image: Pixels
    truth: Detections


def crops(image: Pixels, found: Detections) -> list[Crop]:
    """Cut out each instance. A box that leaves the image is clipped, to a pixel at the least."""
    height, width = image.shape[:2]
    cut = []
    for index, box in enumerate(np.asarray(found.boxes).round().astype(int)):
        left, top = np.clip(box[:2], 0, [width - 1, height - 1])
        window = np.s_[top : max(box[3], top + 1), left : max(box[2], left + 1)]
        mask = None if found.masks is None else found.masks[index][window].copy()
        cut.append(Crop(image[window].copy(), mask))
    return cut
