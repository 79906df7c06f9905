"""Two MobileNetV2s on frames and optical flow, with features selected by a butterfly search.

The paper's stages are:

1. Compute the optical flow (`optical_flow.py`).
2. Fine-tune one network on frames and one on flow (`two_streams.py`).
3. Fuse their features, and select the best ones (`feature_selection.py`).
4. Predict each frame's condition or view (`classifiers.py`).

The recognizer is our extension. It trains stages 1 to 3 on subjects, and averages the selected
features over a walk.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
import torch
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt
from sklearn.preprocessing import StandardScaler, normalize
from torch import Tensor, nn

from gaitbench import Classifier, Recognizer, TrainingSet, Walk
from gaitbench.submissions.flow_imbo.classifiers import class_scores, fit_classifier
from gaitbench.submissions.flow_imbo.feature_selection import butterfly_masks, fusion_mask
from gaitbench.submissions.flow_imbo.two_streams import (
    StreamImages,
    Streams,
    TrainingStreamImages,
    TwoStreams,
)
from gaitbench.submissions.shared.backbones import check_backbone, pretraining_data
from gaitbench.submissions.shared.images import as_tensor, chunks, predict
from gaitbench.submissions.shared.settings import load_settings
from gaitbench.submissions.shared.training_loop import (
    batch_indices,
    linear_decay,
    run_training,
    total_steps,
)

MAX_FRAMES = 30_000
"""Feature selection and the classifier use at most this many frames, to limit memory."""


@dataclass(frozen=True)
class Settings:
    """The defaults are the paper's, or ours where it gives none."""

    streams: Streams = "fused"
    aligned: bool = False
    """Whether the raw stream sees the aligned silhouette, in place of the whole frame."""
    smoothness: PositiveFloat = 1.0
    flow_iterations: PositiveInt = 100

    backbone: str = "mobilenetv2_100.ra_in1k"
    pretrained: bool = True
    side: PositiveInt = 224
    images: Annotated[int, Field(ge=2)] | None = None
    """The most training frames to use."""
    epochs: NonNegativeInt = 100
    steps: NonNegativeInt | None = None
    """The most training steps, whatever the number of epochs."""
    batch: Annotated[int, Field(ge=2)] = 64
    rate: PositiveFloat = 0.05
    momentum: Annotated[float, Field(ge=0, lt=1)] = 0.6
    anneal: bool = False
    """Whether the learning rate falls in a straight line to zero. This helps a short run."""

    generations: NonNegativeInt = 200
    """The generations of the butterfly search. Set it to 0 to skip the search."""
    butterflies: Annotated[int, Field(ge=2)] = 30
    search_frames: PositiveInt | None = None

    classifier: Literal["two-layer", "cubic-svm", "fine-knn"] = "two-layer"
    classifier_iterations: PositiveInt = 1000
    stride: PositiveInt = 1
    """The recognizer embeds every `stride`-th frame."""


PRESETS = {
    "paper": Settings(),
    "quick": Settings(
        aligned=True,
        flow_iterations=24,
        side=64,
        images=4800,
        epochs=2,
        batch=32,
        momentum=0.9,
        anneal=True,
        generations=30,
        search_frames=1200,
        classifier_iterations=200,
        stride=4,
    ),
}


class FlowImbo:
    """Stages 1 to 3, which turn a frame into selected, standardised features."""

    name: str | None = "flow-imbo"
    paper: str | None = (
        "Human Gait Recognition Based on Sequential Deep Learning and Best Features Selection"
    )
    inputs: Sequence[str] = ("silhouettes", "masks")
    device: str

    def __init__(self, preset: str = "quick", **changes: Any) -> None:
        self.settings = s = load_settings(PRESETS, preset, changes)
        check_backbone(s.backbone)
        self.trained_on: Sequence[str] | None = pretraining_data(s.backbone, s.pretrained)
        self.to_images = StreamImages(s.streams, s.side, s.aligned, s.smoothness, s.flow_iterations)

    def fit_features(self, train: TrainingSet) -> tuple[np.ndarray, np.ndarray]:
        """Fit each stage in turn. Return the features and the targets of the training frames."""
        s, rng = self.settings, np.random.default_rng(torch.initial_seed())
        images = TrainingStreamImages(train, self.to_images, each_frame=True, most=s.images)
        self.network = TwoStreams(s.streams, s.backbone, s.side, s.pretrained).to(self.device)
        self.fine_tune(train, images)

        rows = rng.permutation(len(images))[:MAX_FRAMES]
        features = predict(self.network, (images[k] for k in chunks(rows)), self.device).numpy()
        targets, walks = images.targets[rows], images.walks[rows]
        self.fused = np.arange(features.shape[1])
        if s.streams == "fused":
            self.fused = self.fused[fusion_mask(features)]
            train.report(fused=len(self.fused))

        self.chosen, few = self.fused, slice(s.search_frames)
        if s.generations:
            examples = features[few, self.fused], targets[few], walks[few]
            masks = butterfly_masks(*examples, rng, s.butterflies, s.generations)
            for generation, (mask, error) in enumerate(masks):
                self.chosen = self.fused[mask]
                train.report(step=generation, total=s.generations, error=error, chosen=mask.sum())

        self.scaler = StandardScaler()
        return self.scaler.fit_transform(features[:, self.chosen]), targets

    def fine_tune(self, train: TrainingSet, images: TrainingStreamImages) -> None:
        """Train each stream with its own classification head. They share batches, not weights."""
        s, seed, widths = self.settings, torch.initial_seed(), self.network.widths
        heads = nn.ModuleDict({k: nn.Linear(widths[k], len(train.classes)) for k in widths})
        whole = nn.ModuleList([self.network, heads]).to(self.device)
        steps = total_steps(len(images), s.batch, s.epochs, s.steps)

        def batch(step: int, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
            chosen = batch_indices(len(images), s.batch, step, seed)
            return images[chosen], torch.from_numpy(images.targets[chosen])

        def losses(examples: tuple[Tensor, Tensor]) -> dict[str, Tensor]:
            return {
                f"{name} loss": nn.functional.cross_entropy(heads[name](features), examples[1])
                for name, features in self.network.each(examples[0]).items()
            }

        run_training(
            train,
            whole,
            torch.optim.SGD(whole.parameters(), s.rate, s.momentum, fused=True),
            steps=steps,
            batch=batch,
            losses=losses,
            rate=lambda step: linear_decay(step, steps) if s.anneal else 1.0,
            # On a CPU, depthwise convolutions train more slowly in 16 bits.
            mixed=self.device == "cuda",
        )
        whole.zero_grad()

    def features(self, walks: Sequence[Walk], stride: int = 1) -> list[np.ndarray]:
        """Return `[wanted frames, features]` for each walk. A batch can hold several walks."""
        drawn = [self.to_images(walk, stride) for walk in walks]
        images, ends = np.concatenate(drawn), np.cumsum([len(each) for each in drawn])
        batches = (as_tensor(images[k]) for k in chunks(np.arange(len(images))))
        features = predict(self.network, batches, self.device).numpy()
        return np.split(self.scaler.transform(features[:, self.chosen]), ends[:-1])


class FlowImboClassifier(FlowImbo, Classifier):
    """Predicts a class for each frame, as in the paper."""

    def fit(self, train: TrainingSet) -> None:
        s, self.classes = self.settings, len(train.classes)
        self.head = fit_classifier(s.classifier, *self.fit_features(train), s.classifier_iterations)

    def classify_batch(self, walks: Sequence[Walk]) -> list[np.ndarray]:
        wanted = np.concatenate([walk.wanted for walk in walks])
        scores = np.zeros((len(wanted), self.classes))
        scores[wanted] = class_scores(self.head, np.concatenate(self.features(walks)), self.classes)
        return np.split(scores, np.cumsum([len(walk) for walk in walks])[:-1])


class FlowImboRecognizer(FlowImbo, Recognizer):
    """Embeds a walk as the mean of its frames' features."""

    metric = "cosine"
    stride: PositiveInt
    test_parameters = ["metric", "stride"]

    def __init__(self, preset: str = "quick", **changes: Any) -> None:
        super().__init__(preset, **changes)
        self.stride = self.settings.stride

    def fit(self, train: TrainingSet) -> None:
        self.fit_features(train)

    def embed_batch(self, walks: Sequence[Walk]) -> np.ndarray:
        features = self.features(walks, self.stride)
        return normalize([frames.mean(axis=0) for frames in features])
