"""The inputs of segmenters and trackers: clips, crops and annotated frames."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Bools, Pixels
from ..scenes.scenes import PackedClip
from .detections import Detections


class Clip:
    """A video from one camera. `len` counts its frames, and a loop yields each as an RGB image.

    gaitbench builds clips and passes them to `Tracker.track` and `Segmenter.segment_clip`. Frames
    are decoded one at a time, so a long clip needs little memory.

    Args:
        packed: The stored video.
        length: How many frames to use, from the start. By default, all.

    Attributes:
        height: The height of a frame, in pixels.
        width: The width of a frame, in pixels.

    Example:
        ```python
        background = np.median(list(clip.frames(range(0, len(clip), 10))), axis=0)
        for image in clip:
            moving = np.abs(image - background).max(axis=2) > 30
        ```
    """

    def __init__(self, packed: PackedClip, length: int | None = None) -> None:
        self._packed = packed
        self._length = min(packed.frames, length or packed.frames)
        self.height, self.width = packed.height, packed.width

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Pixels]:
        return self.frames(range(len(self)))

    def frames(self, numbers: Sequence[int]) -> Iterator[Pixels]:
        """Decode some of the frames.

        Args:
            numbers: Frame numbers from 0, in rising order.

        Returns:
            An iterator of uint8 RGB images, `[height, width, 3]`.
        """
        return self._packed.decode([int(number) for number in numbers])


@dataclass(frozen=True)
class Crop:
    """One person, cut from a frame by their box.

    Attributes:
        rgb: The pixels in the box, as uint8 `[height, width, 3]`.
        mask: Which of those pixels show the person, as `[height, width]`. It is None if the data
            has no masks.

    Example:
        ```python
        pixels = crop.rgb.reshape(-1, 3) if crop.mask is None else crop.rgb[crop.mask]
        ```
    """

    rgb: Pixels
    mask: Bools | None


@dataclass(frozen=True)
class TrainingFrame:
    """One annotated image of a `TrainingFrames`.

    Attributes:
        image: uint8 RGB, `[height, width, 3]`.
        truth: The instances in the image. Its `labels` are indices into `train.classes`. Its `ids`
            number the people: a person has the same id wherever they are known to appear, and an
            unknown person has -1.

    Example:
        ```python
        frame = train[0]
        people = crops(frame.image, frame.truth)
        ```
    """

    image: Pixels
    truth: Detections


def crops(image: Pixels, found: Detections) -> list[Crop]:
    """Cut each instance out of an image.

    Args:
        image: An RGB image, `[height, width, 3]`.
        found: The instances, with their boxes. A box is clipped to the image, and keeps at least
            one pixel.

    Returns:
        A crop for each instance, in the same order.

    Example:
        ```python
        descriptions = [self.describe(crop) for crop in crops(image, found)]
        ```
    """
    height, width = image.shape[:2]
    cut = []
    for index, box in enumerate(np.asarray(found.boxes).round().astype(int)):
        left, top = np.clip(box[:2], 0, [width - 1, height - 1])
        window = np.s_[top : max(box[3], top + 1), left : max(box[2], left + 1)]
        mask = None if found.masks is None else found.masks[index][window].copy()
        cut.append(Crop(image[window].copy(), mask))
    return cut
