"""The settings of `clustering-frcnn`. The defaults are the paper's, or ours where it gives none."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from gaitbench.submissions.clustering_frcnn.retinex import SCALES
from gaitbench.submissions.shared.detection import Optimiser, Threshold

Square = Annotated[int, Field(ge=64, le=4096, multiple_of=32)]
Scale = Annotated[float, Field(gt=0, le=10_000)]


@dataclass(frozen=True)
class Settings:
    on: Literal["masks", "silhouettes"] = "masks"
    """Whether the detector sees a walk's whole frames (masks) or its aligned silhouettes."""
    frames: PositiveInt | None = None
    """The most frames of a walk to embed."""
    bfloat16: bool = False
    """Whether inference uses bfloat16, on a device that supports it."""

    retinex: bool = True
    scales: Annotated[tuple[Scale, ...], Field(min_length=1)] = SCALES
    side: Square = 128
    """Scenes are scaled and padded to a square of this side."""
    walk_side: Square = 128
    """A walk's frames are scaled and padded to a square of this side."""

    backbone: str = "resnet18.a1_in1k"
    pretrained: bool = True
    channels: PositiveInt = 256
    hidden: PositiveInt = 1024
    proposals: PositiveInt = 300
    sampled: Annotated[int, Field(ge=4)] = 128
    """The number of boxes in each image that the detection head trains on."""
    balance: NonNegativeFloat = 1.0
    """The weight of the box loss. The class loss has a weight of 1."""
    threshold: Threshold = 0.5

    epochs: NonNegativeInt = 20
    steps: NonNegativeInt | None = None
    """The most training steps, whatever the number of epochs."""
    recognizer_factor: PositiveInt = 1
    """Multiplies `steps` for the recognizer. People take longer to learn than a few classes do."""
    steps_each: PositiveFloat | None = None
    """The most steps for each training walk or scene. This keeps `gaitbench check` short."""
    batch: Annotated[int, Field(ge=2)] = 8
    optimiser: Optimiser = "sgd"
    rate: PositiveFloat = 0.005

    clustering: bool = True
    components: PositiveInt = 8
    sigma: PositiveFloat = 1.0
    cluster_epochs: NonNegativeInt = 10
    cluster_images: PositiveInt = 2000
    """The most images used to find the clusters and to train the new classifier."""


PRESETS = {
    "paper": Settings(),
    "quick": Settings(
        on="silhouettes",
        frames=12,
        bfloat16=True,
        walk_side=64,
        channels=32,
        hidden=256,
        proposals=16,
        sampled=16,
        balance=10.0,
        steps=500,
        recognizer_factor=3,
        steps_each=2.5,
        optimiser="adamw",
        rate=1e-3,
        cluster_images=800,
    ),
}
