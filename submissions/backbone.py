"""Any timm backbone, AlexNet or LeNet, on energy images or frames, frozen or fine-tuned.

Several papers use these networks as baselines. The classifier adds one dense layer to the
backbone's features. The recognizer uses the features themselves as the embedding.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, PositiveInt
from torch import Tensor, nn

from gaitbench import TrainingSet, Walk
from gaitbench.submissions.shared.backbones import Backbone, check_backbone, pretraining_data
from gaitbench.submissions.shared.classification import Schedule, train_classifier
from gaitbench.submissions.shared.image_models import ImageClassifier, ImageModel, ImageRecognizer
from gaitbench.submissions.shared.images import TrainingImages, chunks, predict, resize_square
from gaitbench.submissions.shared.settings import load_settings


@dataclass(frozen=True)
class Settings(Schedule):
    backbone: str = "resnet18.a1_in1k"
    on: Literal["gei", "frames", "masks", "rgb"] = "gei"
    frozen: bool = False
    pretrained: bool = True
    side: PositiveInt | None = None
    """Images are resized to a square of this side. The default is the backbone's usual size."""
    height: Annotated[int, Field(ge=1, le=512)] = 64
    """Silhouettes are first aligned to a square of this side. Masks are resized to it."""
    frames: PositiveInt | None = None
    """The most frames of a walk to embed."""


PRESETS = {
    # The schedule that the MSDCS-PHGA paper uses for its baselines.
    "paper": Settings(epochs=30, rate=5e-4, momentum=0.5, validation=15 / 85, height=128),
    "quick": Settings(epochs=20, steps=300, anneal=True, images=9600, side=64, frames=4),
}


class Network(nn.Module):
    """A backbone, followed by a dense layer if there are `classes` to predict."""

    def __init__(self, settings: Settings, classes: int | None) -> None:
        super().__init__()
        self.embed = Backbone(settings.backbone, settings.side, settings.pretrained)
        if classes:
            # The scale of features differs widely between backbones, and frozen features can't
            # adapt it. So batch normalisation scales them.
            width = self.embed.width
            scaling = nn.BatchNorm1d(width, momentum=None) if settings.frozen else nn.Identity()
            self.head = nn.Sequential(scaling, nn.Linear(width, classes))

    def forward(self, images: Tensor) -> Tensor:
        return self.head(self.embed(images))


class BackboneModel(ImageModel):
    """What the classifier and the recognizer share: the input images and the network."""

    name: str | None = "backbone"
    settings: Settings

    def __init__(self, preset: str = "quick", **changes: Any) -> None:
        self.settings = settings = load_settings(PRESETS, preset, changes)
        check_backbone(settings.backbone)
        self.each_frame, self.frames = settings.on != "gei", settings.frames
        if settings.on in ("masks", "rgb"):
            self.inputs: Sequence[str] = ["silhouettes", settings.on]
        else:
            self.size = (settings.height, settings.height)
        self.trained_on: Sequence[str] | None = pretraining_data(
            settings.backbone, settings.pretrained
        )

    def to_images(self, walk: Walk) -> np.ndarray:
        """Return the images that the `on` setting names, as `[images, channels, height, width]`."""
        match self.settings.on:
            case "gei":
                return walk.gei[None, None]
            case "frames":
                return walk.pixels[:, None]
            case "masks":
                return resize_square(walk.masks * np.uint8(255), self.settings.height)[:, None]
            case "rgb":
                return walk.rgb.transpose(0, 3, 1, 2)

    def build(self, classes: int) -> nn.Module:
        return Network(self.settings, classes)

    def learn(self, train: TrainingSet, images: TrainingImages) -> None:
        if not self.settings.frozen:
            return super().learn(train, images)
        # Frozen features never change, so they are computed once.
        batches = (images[chunk] for chunk in chunks(np.arange(len(images))))
        features = predict(self.network.embed, batches, self.device)
        return train_classifier(train, self.network.head, features, images.targets, self.settings)


class BackboneClassifier(BackboneModel, ImageClassifier):
    """Predicts a class for each image."""


class BackboneRecognizer(BackboneModel, ImageRecognizer):
    """Embeds a walk as the mean of its images' features."""

    test_parameters = ["metric", "frames"]

    def __init__(self, preset: str = "quick", **changes: Any) -> None:
        super().__init__(preset, **changes)
        if self.settings.frozen:  # A frozen recognizer needs no training.
            self.trainable = False
            self.network = Network(self.settings, classes=None).to(self.device)
