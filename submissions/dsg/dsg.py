"""The dual-subject gait model: segment, track by appearance, and vote with energy image regions.

The paper has seven stages. `DsgSegmenter` is stage 1, and `DsgTracker` is stages 2 and 3. gaitbench
then aligns each track's masks, and `DsgClassifier` is stages 4 to 7. `DsgRecognizer` is our
extension, for people who were not in the training set.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor

from gaitbench import (
    Classifier,
    Clip,
    Crop,
    Detections,
    Recognizer,
    Segmenter,
    Tracker,
    TrainingFrame,
    TrainingFrames,
    TrainingSet,
    Walk,
    crops,
)
from gaitbench.submissions.dsg import detectors
from gaitbench.submissions.dsg.mask_branch import MaskBranch, separate_people
from gaitbench.submissions.dsg.region_network import fit_regions, regions_of
from gaitbench.submissions.dsg.regions import vote
from gaitbench.submissions.dsg.settings import PRESETS
from gaitbench.submissions.dsg.siamese import Siamese, TrainingCrops, masked_crop
from gaitbench.submissions.dsg.tracking import track_by_appearance
from gaitbench.submissions.shared import detection, mask_rcnn
from gaitbench.submissions.shared.backbones import check_backbone, pretraining_data
from gaitbench.submissions.shared.images import mean_embedding
from gaitbench.submissions.shared.settings import load_settings
from gaitbench.submissions.shared.training_loop import batch_indices, run_training, total_steps

TRIPLES_PER_STEP, FRAMES_AT_ONCE = 32, 8


class DsgModel:
    """The settings that all the stages share."""

    name: str | None = "dsg"
    paper: str | None = (
        "Ali, Moon, Bukhari, Afzal, Gillani and Rho, A Region-Aware Deep Learning Model for "
        "Dual-Subject Gait Recognition in Occluded Surveillance Scenarios"
    )
    device: str

    def __init__(self, preset: str = "quick", **changes: Any) -> None:
        self.settings = settings = load_settings(PRESETS, preset, changes)
        check_backbone(settings.backbone)
        self.trained_on: Any = pretraining_data(settings.backbone, settings.pretrained)
        self.size = (settings.height, settings.height)
        self.precision = detection.inference_precision(self.device, settings.bfloat16)


class DsgSegmenter(DsgModel, Segmenter):
    """Stage 1: Mask R-CNN on MobileNetV2 finds a mask for each person."""

    def fit(self, train: TrainingFrames) -> None:
        settings, count, cached = self.settings, len(train), detection.cached_frames(train)

        def frame(index: int) -> TrainingFrame:
            return mask_rcnn.require_masks(cached(index))

        def example(index: int) -> detection.Example:
            if settings.pyramid:
                return detectors.crowded_example(frame, count, settings.side)
            return detection.as_example(frame(index))

        if settings.pyramid:
            self.network = detectors.build_small(settings)
        else:
            self.network = detectors.build_full_size(settings, len(self.classes))
        batch, epochs = settings.segmenter_batch, settings.segmenter_epochs
        detection.train_detector(
            train,
            self.network.to(self.device),
            example,
            count=count,
            batch=batch,
            steps=total_steps(count, batch, epochs, settings.segmenter_steps),
            optimiser=settings.segmenter_optimiser,
            rate=settings.segmenter_rate,
        )
        if settings.pyramid:
            self.masks = MaskBranch().to(self.device)
            # One of its epochs is a step for each frame.
            self.masks.fit(train, frame, total_steps(count, 1, epochs, settings.mask_steps))

    def segment_clip(self, clip: Clip, frames: Sequence[int]) -> Iterator[Any]:
        images, small = clip.frames(frames), self.settings.pyramid > 0
        while some := list(islice(images, FRAMES_AT_ONCE if small else 1)):
            found = self.network([detection.image_tensor(image, self.device) for image in some])
            yield from map(self.with_masks, some, found) if small else found

    def with_masks(self, image: np.ndarray, found: dict[str, Tensor]) -> Detections:
        boxes, scores = (found[name].float().cpu().numpy() for name in ("boxes", "scores"))
        return separate_people(self.masks.log_odds(image, boxes), boxes, scores)


class DsgTracker(DsgModel, Tracker):
    """Stages 2 and 3: a Siamese network matches the people in each frame to those in one frame."""

    def __init__(self, preset: str = "quick", **changes: Any) -> None:
        super().__init__(preset, **changes)
        self.network = Siamese().to(self.device)

    def fit(self, train: TrainingFrames) -> None:
        settings, seed = self.settings, torch.initial_seed()
        pairs = TrainingCrops(train, settings.crop_size)
        run_training(
            train,
            self.network,
            torch.optim.Adam(self.network.parameters(), settings.tracker_rate, fused=True),
            steps=total_steps(
                len(pairs), TRIPLES_PER_STEP, settings.tracker_epochs, settings.tracker_steps
            ),
            batch=lambda step, rng: pairs.triples(
                batch_indices(len(pairs), TRIPLES_PER_STEP, step, seed), rng
            ),
            losses=lambda triples: {"loss": self.network.loss(triples)},
        )

    def describe(self, crop: Crop) -> np.ndarray:
        return self.describe_all([crop])[0]

    def similarity(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return expit(self.network.log_odds(first, second))

    def track(self, clip: Clip) -> Iterator[Detections]:
        def described() -> Iterator[tuple[Detections, np.ndarray]]:
            for image, found in zip(clip, self.segmenter.find(clip), strict=True):
                people = found[(found.labels == "person") & found.masks.any(axis=(1, 2))]
                yield people, self.describe_all(crops(image, people))

        return track_by_appearance(described(), self.network.log_odds)

    def describe_all(self, people: Sequence[Crop]) -> np.ndarray:
        """Return the Siamese network's features, `[people, channels]`."""
        if not people:
            return np.zeros((0, self.network.same.in_features))
        pictures = np.stack([masked_crop(crop, self.settings.crop_size) for crop in people])
        return self.network(torch.from_numpy(pictures).to(self.device)).cpu().numpy()


class DsgClassifier(DsgModel, Classifier):
    """Stages 4 to 7: a network classifies regions of the energy image, and the regions vote."""

    def fit(self, train: TrainingSet) -> None:
        self.network = fit_regions(train, self.settings, self.device)

    def classify(self, walk: Walk) -> np.ndarray:
        logits = self.network(regions_of(walk, self.settings))
        return vote(logits.double().softmax(dim=1).cpu().numpy())


class DsgRecognizer(DsgModel, Recognizer):
    """Averages the regions' features. A vote could only name the training subjects."""

    metric = "cosine"

    def fit(self, train: TrainingSet) -> None:
        self.network = fit_regions(train, self.settings, self.device)
        del self.network.head[1]

    def embed_batch(self, walks: Sequence[Walk]) -> list[Tensor]:
        regions = [regions_of(walk, self.settings) for walk in walks]
        features = self.network.embed(torch.cat(regions)).float()
        each_walk = torch.split(features, [len(each) for each in regions])
        return [mean_embedding(each) for each in each_walk]
