"""Three small CNNs on one cleaned silhouette at three scales, with their features merged.

The paper predicts a frame's view or walking condition, as the classifier does. The segmenter is the
paper's preprocessing of raw frames. The recognizer is our extension: it trains on subjects, and
averages its features over a walk.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import cv2
import numpy as np
from pydantic import Field, PositiveInt
from torch import nn

from gaitbench import Clip, Detections, Segmenter, Walk
from gaitbench.submissions.msdcs_phga.network import SMALLEST_SCALE, ScaleBranches
from gaitbench.submissions.msdcs_phga.preprocessing import SMALLEST, clean, min_max_scale, subtract
from gaitbench.submissions.shared.classification import Schedule, Share
from gaitbench.submissions.shared.image_models import ImageClassifier, ImageModel, ImageRecognizer
from gaitbench.submissions.shared.images import resize_square
from gaitbench.submissions.shared.settings import load_settings

NAME = "msdcs-phga"
PAPER = (
    "A Novel Multi-Scaled Deep Convolutional Structure for Punctilious Human Gait Authentication"
)
BACKGROUND_FRAMES = 31

Scale = Annotated[int, Field(ge=SMALLEST_SCALE)]


@dataclass(frozen=True)
class Settings(Schedule):
    scales: Annotated[tuple[Scale, ...], Field(min_length=1)] = (50, 100, 150)
    filters: tuple[PositiveInt, PositiveInt, PositiveInt, PositiveInt] = (32, 32, 64, 64)
    dense: Annotated[tuple[PositiveInt, ...], Field(min_length=1)] = (1024, 512, 256)
    on: Literal["masks", "frames", "gei"] = "masks"
    """The input: whole frames' masks, aligned silhouettes or the energy image."""
    height: Annotated[int, Field(ge=1, le=512)] = 150
    """Silhouettes are first aligned to a square of this side."""
    smallest: Share = SMALLEST
    """Cleaning removes components that cover less than this share of the image."""
    equalise: bool = True
    frames: PositiveInt | None = None
    """The most frames of a walk to embed."""


PRESETS = {
    # The paper splits 70:15:15, so validation takes 15 of every 85 training images.
    "paper": Settings(epochs=30, rate=5e-4, momentum=0.5, validation=15 / 85),
    "quick": Settings(
        epochs=3,
        rate=1e-3,
        momentum=0.5,
        anneal=True,
        validation=0.05,
        images=12_000,
        scales=(48, 64, 80),
        filters=(16, 16, 64, 64),
        dense=(256, 128, 128),
        on="frames",
        height=64,
        frames=12,
    ),
}


class MsdcsModel(ImageModel):
    """What the classifier and the recognizer share: the input images and the network."""

    name: str | None = NAME
    paper: str | None = PAPER
    settings: Settings
    reads_masks = True

    def __init__(self, preset: str = "quick", **changes: Any) -> None:
        self.settings = settings = load_settings(PRESETS, preset, changes)
        self.each_frame, self.frames = settings.on != "gei", settings.frames
        if settings.on == "masks" and self.reads_masks:
            self.inputs: Sequence[str] = ["masks"]
        else:
            self.inputs, self.size = ["silhouettes"], (settings.height, settings.height)

    def to_images(self, walk: Walk) -> np.ndarray:
        """Return one row for each image, which holds its flattened pixels at every scale."""
        if not self.each_frame:
            images = np.rint(255 * walk.gei[None]).astype(np.uint8)
        else:
            images = walk.masks * np.uint8(255) if "masks" in self.inputs else walk.pixels
        scaled = [resize_square(images, scale) for scale in self.settings.scales]
        return np.hstack([[self.prepare(image).ravel() for image in each] for each in scaled])

    def prepare(self, image: np.ndarray) -> np.ndarray:
        # Cleaning would destroy an energy image's grey levels.
        return min_max_scale(clean(image, self.settings.smallest) if self.each_frame else image)

    def build(self, classes: int) -> nn.Module:
        settings = self.settings
        return ScaleBranches(classes, settings.scales, settings.filters, settings.dense)


class MsdcsClassifier(MsdcsModel, ImageClassifier):
    """Predicts a class for each frame."""


class MsdcsRecognizer(MsdcsModel, ImageRecognizer):
    """Embeds a walk as the mean output of the merge layer, before its ReLU, on aligned frames."""

    reads_masks = False
    test_parameters = ["metric", "frames"]


class MsdcsSegmenter(Segmenter):
    """Subtracts the background and cleans what is left, at the largest scale."""

    name, paper = NAME, PAPER

    def __init__(self, preset: str = "quick", **changes: Any) -> None:
        self.settings = load_settings(PRESETS, preset, changes)

    def segment_clip(self, clip: Clip, frames: Sequence[int]) -> Iterator[Detections]:
        settings, side = self.settings, max(self.settings.scales)
        # The paper has a background image for each clip. We use the clip's median frame.
        sampled = clip.frames(range(0, len(clip), -(-len(clip) // BACKGROUND_FRAMES)))
        background = np.median([resize_square(image[None], side)[0] for image in sampled], axis=0)
        for image in clip.frames(frames):
            moved = subtract(
                resize_square(image[None], side)[0], background.astype(np.uint8), settings.equalise
            )
            count, pieces = cv2.connectedComponents(clean(moved, settings.smallest))
            size = (clip.width, clip.height)
            pieces = cv2.resize(pieces, size, interpolation=cv2.INTER_NEAREST_EXACT)
            yield Detections(masks=pieces == np.arange(1, count)[:, None, None])
