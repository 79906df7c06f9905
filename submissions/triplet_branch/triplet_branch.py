"""Three small CNNs on the head, body and legs of an energy image. The most confident one decides.

The idea is that a bag or a coat affects only one branch. "Triplet" means three branches: there is
no triplet loss. The recognizer is our extension, and joins the three branches' features.
"""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import Field
from torch import nn
from torch.optim.swa_utils import update_bn

from gaitbench import TrainingSet, Walk
from gaitbench.submissions.shared.classification import Schedule
from gaitbench.submissions.shared.image_models import ImageClassifier, ImageModel, ImageRecognizer
from gaitbench.submissions.shared.images import TrainingImages
from gaitbench.submissions.shared.settings import load_settings
from gaitbench.submissions.shared.training_loop import steps_per_epoch
from gaitbench.submissions.triplet_branch.network import PAPER_SIDE, PartBranches

MEASURED_IMAGES = 1024


@dataclass(frozen=True)
class Settings(Schedule):
    side: Annotated[int, Field(ge=48, le=512)] = PAPER_SIDE
    """The side of the energy image. Below 48, pooling would leave no row of the head."""
    single: bool = False
    """The paper's baseline: one branch, on the whole image."""
    attention: bool | None = None
    """Whether to use soft attention. By default it is on for three branches, and off for one."""


PRESETS = {
    "paper": Settings(epochs=200, rate=1e-3, decay=1e-3 / 200),
    "quick": Settings(epochs=30, steps=800, rate=1e-3, anneal=True, side=64),
}


class TripletBranch(ImageModel):
    """What the classifier and the recognizer share: the input image and the network."""

    name: str | None = "triplet-branch"
    paper: str | None = (
        "A Triplet-Branch Convolutional Neural Network for Part-Based Gait Recognition"
    )
    settings: Settings

    def __init__(self, preset: str = "quick", **changes: Any) -> None:
        self.settings = load_settings(PRESETS, preset, changes)
        self.size = (self.settings.side, self.settings.side)

    def to_images(self, walk: Walk) -> np.ndarray:
        return walk.gei[None, None]

    def build(self, classes: int) -> nn.Module:
        single, attention = self.settings.single, self.settings.attention
        attention = not single if attention is None else attention
        return PartBranches(classes, self.settings.side, single, attention)

    def learn(self, train: TrainingSet, images: TrainingImages) -> None:
        super().learn(train, images)
        # After a short run, batch normalisation's running variances are still near their initial
        # value, which can ruin the accuracy. So measure them again.
        order = np.random.default_rng(0).permutation(len(images))[:MEASURED_IMAGES]
        batches = np.array_split(order, steps_per_epoch(len(order), self.settings.batch))
        update_bn((images[batch].to(self.device) for batch in batches), self.network)


class TripletBranchClassifier(TripletBranch, ImageClassifier):
    """A class's score is its highest probability in any branch."""


class TripletBranchRecognizer(TripletBranch, ImageRecognizer):
    """Trains to classify the training subjects, and then drops the dense layers."""
