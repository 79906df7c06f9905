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
from torchvision.models.detection.anchor_utils import AnchorGenerator

from gaitbench import (
    Classifier,
    Clip,
    Crop,
    Detections,
    Recognizer,
    Segmenter,
    Tracker,
    TrainingFrames,
    TrainingSet,
    Walk,
    crops,
)
from gaitbench.submissions.dsg.region_network import fit_regions, regions_of
from gaitbench.submissions.dsg.regions import vote
from gaitbench.submissions.dsg.settings import PRESETS
from gaitbench.submissions.dsg.siamese import Siamese, TrainingCrops, masked_crop
from gaitbench.submissions.dsg.tracking import track_by_appearance
from gaitbench.submissions.shared import detection, mask_rcnn
from gaitbench.submissions.shared.backbones import check_backbone, pretraining_data
from gaitbench.submissions.shared.feature_maps import LastMap, Pyramid
from gaitbench.submissions.shared.images import mean_embedding
from gaitbench.submissions.shared.settings import load_settings
from gaitbench.submissions.shared.training_loop import batch_indices, run_training, total_steps

MOBILENET = "mobilenetv2_100.ra_in1k"
IMAGES_PER_STEP, TRIPLES_PER_STEP, FRAMES_AT_ONCE = 2, 32, 8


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

    def build(self) -> Any:
        settings, classes = self.settings, len(self.classes)
        if not settings.pyramid:
            return mask_rcnn.build_mask_rcnn(
                LastMap(MOBILENET, settings.pretrained),
                AnchorGenerator(((32, 64, 128, 256, 512),), ((0.5, 1.0, 2.0),)),
                settings.side,
                num_classes=classes,
                box_score_thresh=settings.threshold,
            )
        # A small image needs a pyramid: at stride 32 alone, a person would be one cell wide.
        body = Pyramid(MOBILENET, settings.pyramid, settings.pretrained, levels=4, pooled=False)
        for early in (body.body.conv_stem, body.body.blocks[:3]):
            early.requires_grad_(False)  # Training these layers would take a third of each step.
        network = mask_rcnn.build_small_mask_rcnn(
            body,
            classes,
            settings.side,
            max_size=7 * settings.side // 3,
            rpn_pre_nms_top_n_train=200,
            rpn_pre_nms_top_n_test=60,
            rpn_post_nms_top_n_train=100,
            rpn_post_nms_top_n_test=24,
            box_batch_size_per_image=32,
            box_score_thresh=settings.threshold,
        )
        # Use small initial weights. With torchvision's, most ReLUs of this narrow head die at once.
        torch.nn.init.normal_(network.roi_heads.mask_predictor.mask_fcn_logits.weight, std=0.01)
        return network

    def fit(self, train: TrainingFrames) -> None:
        settings, frame = self.settings, detection.cached_frames(train)
        self.network = self.build().to(self.device)
        detection.train_detector(
            train,
            self.network,
            lambda index: mask_rcnn.mask_example(frame(index)),
            count=len(train),
            batch=IMAGES_PER_STEP,
            steps=total_steps(
                len(train), IMAGES_PER_STEP, settings.segmenter_epochs, settings.segmenter_steps
            ),
            optimiser=settings.segmenter_optimiser,
            rate=settings.segmenter_rate,
        )

    def segment_clip(self, clip: Clip, frames: Sequence[int]) -> Iterator[Any]:
        images = (detection.image_tensor(image, self.device) for image in clip.frames(frames))
        while some := list(islice(images, FRAMES_AT_ONCE if self.settings.pyramid else 1)):
            yield from self.network(some)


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
