"""Base classes that turn an image classification network into a classifier or a recognizer.

A model subclasses `ImageModel`, and defines `to_images` and `build`. It then combines that class
with `ImageClassifier` or `ImageRecognizer`. `backbone.py` is a short example.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from pydantic import PositiveInt
from torch import Tensor

from gaitbench import Classifier, Recognizer, TrainingSet, Walk
from gaitbench.submissions.shared.classification import class_probabilities, train_classifier
from gaitbench.submissions.shared.images import (
    TrainingImages,
    as_tensor,
    chunks,
    mean_embedding,
    predict,
    sample_frames,
)


class ImageModel:
    """Trains a network to classify the images that `to_images` makes from walks."""

    device: str
    settings: Any
    """A `Schedule`, or a subclass of it with the model's own settings."""
    network: Any
    each_frame = False
    """Whether `to_images` gives one image for each frame, or one for the whole walk."""
    frames: PositiveInt | None = None
    """The most frames of a walk that its embedding is averaged over."""

    def to_images(self, walk: Walk) -> np.ndarray:
        """Return a walk's images along the first axis, as uint8 or as float32 in 0..1."""
        raise NotImplementedError

    def build(self, classes: int) -> torch.nn.Module:
        """Return a new network that gives logits.

        It must also have `embed(images)`, and keep the layers that predict classes in `head`.
        """
        raise NotImplementedError

    def fit(self, train: TrainingSet) -> None:
        network = self.build(len(train.classes)).to(self.device).eval()
        if hasattr(self, "network"):  # Training continues from loaded weights, with a new head.
            loaded = self.network.state_dict(keep_vars=True).items()
            body = {name: value for name, value in loaded if not name.startswith("head.")}
            network.load_state_dict(body, strict=False, assign=True)
        self.network = network
        if self.settings.epochs and self.settings.steps != 0:
            images = TrainingImages(train, self.to_images, self.each_frame, self.settings.images)
            self.learn(train, images)

    def learn(self, train: TrainingSet, images: TrainingImages) -> None:
        """Train `self.network`. Override this to train in another way."""
        train_classifier(train, self.network, images, images.targets, self.settings)

    def apply(self, function: Callable[[Tensor], Tensor], walks: Sequence[Walk]) -> list[Tensor]:
        """Return `function(images)` for each walk. A batch can hold several walks."""
        drawn = [self.to_images(walk) for walk in walks]
        images = np.concatenate(drawn)
        batches = (as_tensor(images[chunk]) for chunk in chunks(np.arange(len(images))))
        joined = predict(function, batches, self.device)
        return list(torch.split(joined, [len(each) for each in drawn]))


class ImageClassifier(ImageModel, Classifier):
    """Returns the network's class probabilities, for each walk or for each frame."""

    def classify_batch(self, walks: Sequence[Walk]) -> list[Tensor]:
        if not self.each_frame:
            return [class_probabilities(logits)[0] for logits in self.apply(self.network, walks)]
        found = self.apply(self.network, [walk.part(walk.wanted) for walk in walks])
        scores = [torch.zeros(len(walk), found[0].shape[-1]) for walk in walks]
        for walk, rows, logits in zip(walks, scores, found, strict=True):
            rows[torch.from_numpy(walk.wanted)] = class_probabilities(logits)
        return scores


class ImageRecognizer(ImageModel, Recognizer):
    """Trains on the training subjects, and embeds a walk as the mean of its images' features."""

    metric = "cosine"
    test_parameters: Sequence[str] = ["metric"]

    def fit(self, train: TrainingSet) -> None:
        super().fit(train)
        del self.network.head  # The head only predicts the training subjects, so drop it.

    def embed_batch(self, walks: Sequence[Walk]) -> list[Tensor]:
        if self.each_frame:
            walks = [sample_frames(walk, self.frames) for walk in walks]
        features = self.apply(self.network.embed, walks)
        return [mean_embedding(each) for each in features]
