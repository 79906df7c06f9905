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
    """A walk's frames are taken as they were filmed, or aligned."""
    frames: PositiveInt | None = None
    """The most frames of a walk to embed."""
    bfloat16: bool = False
    """Whether to use it outside training too, where the device is fast at it."""

    retinex: bool = True
    scales: Annotated[tuple[Scale, ...], Field(min_length=1)] = SCALES
    side: Square = 128
    """Scenes are letterboxed to this square."""
    walk_side: Square = 128
    """And a walk's frames to this."""

    backbone: str = "resnet18.a1_in1k"
    pretrained: bool = True
    channels: PositiveInt = 256
    hidden: PositiveInt = 1024
    proposals: PositiveInt = 300
    sampled: Annotated[int, Field(ge=4)] = 128
    """The boxes of an image that the head is trained on."""
    balance: NonNegativeFloat = 1.0
    """The weight of the boxes' loss beside the classes'."""
    threshold: Threshold = 0.5

    epochs: NonNegativeInt = 20
    steps: NonNegativeInt | None = None
    """Training ends here, if the epochs haven't ended it."""
    steps_each: PositiveFloat | None = None
    """Or after so many for each training walk or scene, which keeps `check` short."""
    batch: Annotated[int, Field(ge=2)] = 8
    optimiser: Optimiser = "sgd"
    rate: PositiveFloat = 0.005

    clustering: bool = True
    components: PositiveInt = 8
    sigma: PositiveFloat = 1.0
    cluster_epochs: NonNegativeInt = 10
    cluster_images: PositiveInt = 2000
    """The most images whose boxes are clustered, and train the new classifier."""


PRESETS = {
    "paper": Settings(),
    "quick": Settings(
        on="silhouettes",
        frames=4,
        bfloat16=True,
        walk_side=64,
        channels=32,
        hidden=256,
        proposals=16,
        sampled=16,
        balance=10.0,
        steps=500,
        steps_each=2.5,
        optimiser="adamw",
        rate=1e-3,
        cluster_images=800,
    ),
}
