"""The settings of `dsg`. The defaults are the paper's, or ours where it gives none."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from gaitbench.submissions.shared.detection import Optimiser, Side, Threshold

CropSide = Annotated[int, Field(ge=8, le=512)]


@dataclass(frozen=True)
class Settings:
    pretrained: bool = True
    bfloat16: bool = False
    """Whether inference uses bfloat16, on a device that supports it."""

    # Stage 1: Mask R-CNN on MobileNetV2.
    pyramid: NonNegativeInt = 0
    """The channels of the small detector's pyramid. With 0, the full-size Mask R-CNN is used."""
    side: Side = 800
    """An image's shorter side is scaled to this."""
    threshold: Threshold = 0.5
    segmenter_epochs: NonNegativeInt = 10
    segmenter_steps: NonNegativeInt | None = None
    """The most training steps, whatever the number of epochs."""
    segmenter_batch: PositiveInt = 2
    segmenter_optimiser: Optimiser = "sgd"
    segmenter_rate: PositiveFloat = 0.005
    mask_steps: NonNegativeInt | None = None
    """The most training steps of the small detector's mask branch."""

    # Stages 2 and 3: the Siamese tracker.
    crop_size: tuple[CropSide, CropSide] = (128, 64)
    tracker_epochs: NonNegativeInt = 20
    tracker_steps: NonNegativeInt | None = None
    tracker_rate: PositiveFloat = 1e-3

    # Stages 4 to 7: regions of the energy image.
    height: Annotated[int, Field(ge=32, le=512)] = 224
    regions: NonNegativeInt = 31
    """The number of regions that vote, in addition to the whole image."""
    region_size: tuple[Side, Side] = (224, 224)
    backbone: str = "vgg16.tv_in1k"
    vgg_blocks: Annotated[int, Field(ge=1, le=5)] = 5
    """How many of a VGG's five blocks are used. Other backbones are used whole."""
    most_walks: PositiveInt | None = None
    epochs: NonNegativeInt = 30
    batch: Annotated[int, Field(ge=2)] = 32
    rate: PositiveFloat = 1e-4


PRESETS = {
    "paper": Settings(),
    "quick": Settings(
        bfloat16=True,
        pyramid=32,
        side=128,
        segmenter_epochs=25,
        segmenter_steps=2000,
        segmenter_batch=4,
        segmenter_optimiser="adamw",
        segmenter_rate=1e-3,
        mask_steps=6000,
        crop_size=(32, 16),
        tracker_steps=400,
        height=64,
        regions=7,
        region_size=(64, 32),
        vgg_blocks=3,
        most_walks=600,
        epochs=20,
        batch=128,
    ),
}
