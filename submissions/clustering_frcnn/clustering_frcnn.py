"""Retinex, a pyramid Faster R-CNN and fuzzy clusters, which box, count and classify walkers.

Its classes are those of its training data: the annotations' labels, or a protocol's conditions.
The recognizer is our extension, in which they are the training subjects.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor

from gaitbench import (
    Classifier,
    Detections,
    Recognizer,
    Segmenter,
    TrainingFrames,
    TrainingSet,
    Walk,
)
from gaitbench.submissions.clustering_frcnn.detector import DetectedBoxes, Detector
from gaitbench.submissions.clustering_frcnn.letterbox import letterbox
from gaitbench.submissions.clustering_frcnn.settings import PRESETS
from gaitbench.submissions.clustering_frcnn.training import fit_detector
from gaitbench.submissions.shared.backbones import check_backbone, pretraining_data
from gaitbench.submissions.shared.detection import Example, cached_frames, inference_precision
from gaitbench.submissions.shared.images import chunks, mean_embedding, sample_frames
from gaitbench.submissions.shared.settings import load_settings


class ClusteringFrcnn:
    name: str | None = "clustering-frcnn"
    paper: str | None = (
        "Multi gait recognition using Clustering based Faster Regions-Convolutional Neural Network"
    )
    device: str

    def __init__(self, preset: str = "quick", **changes: Any) -> None:
        self.settings = settings = load_settings(PRESETS, preset, changes)
        check_backbone(settings.backbone)
        self.trained_on: Any = pretraining_data(settings.backbone, settings.pretrained)
        self.precision = inference_precision(self.device, settings.bfloat16)


class FrcnnSegmenter(ClusteringFrcnn, Segmenter):
    """Each box is one walker, so their number is the count."""

    def fit(self, train: TrainingFrames) -> None:
        settings, frames = self.settings, cached_frames(train)

        def example(index: int) -> Example:
            frame = frames(index)
            boxed = letterbox(frame.image, settings.side, settings)
            labels = torch.from_numpy(frame.truth.labels).long()
            return boxed.square, {"boxes": boxed.to_square(frame.truth.boxes), "labels": labels}

        self.detector = Detector(settings, settings.side, len(train.classes)).to(self.device)
        fit_detector(train, self.detector, example, len(train))

    def segment(self, image: np.ndarray) -> Detections:
        boxed = letterbox(image, self.settings.side, self.settings)
        (found,), _ = self.detector.detect([boxed.square])
        labels = 1 + found.probabilities.argmax(dim=1)
        return Detections(boxed.to_image(found.boxes), scores=found.scores, labels=labels)


class WalkDetector(ClusteringFrcnn):
    """Each frame is an image, whose one box is the bounds of its silhouette."""

    def __init__(self, preset: str = "quick", **changes: Any) -> None:
        super().__init__(preset, **changes)
        self.inputs: Any = sorted({"silhouettes", self.settings.on})

    def images(self, walk: Walk) -> np.ndarray:
        return walk.masks * np.uint8(255) if self.settings.on == "masks" else walk.pixels

    def fit(self, train: TrainingSet) -> None:
        settings = self.settings
        places = np.concatenate(
            [
                np.insert(np.argwhere(walk.train_frames), 0, n, axis=1)
                for n, walk in enumerate(train)
            ]
        )

        def example(index: int) -> Example:
            walk = train[places[index, 0]]
            (image,) = self.images(walk.part(places[index, 1:]))
            boxed = letterbox(image, settings.walk_side, settings)
            left, top, width, height = cv2.boundingRect(np.ascontiguousarray(image))
            boxes = np.array([[left, top, left + width, top + height]])[: int(width > 0)]
            labels = torch.full((len(boxes),), 1 + walk.target)
            return boxed.square, {"boxes": boxed.to_square(boxes), "labels": labels}

        self.detector = Detector(settings, settings.walk_side, 1 + len(train.classes))
        fit_detector(train, self.detector.to(self.device), example, len(places))

    def detect(self, walk: Walk) -> Iterator[tuple[DetectedBoxes, Tensor]]:
        """Yield what is in each frame, and the features of the whole frame."""
        for chunk in chunks(np.arange(len(walk))) if len(walk) else ():
            images = self.images(walk.part(chunk))
            squares = [letterbox(i, self.settings.walk_side, self.settings).square for i in images]
            yield from zip(*self.detector.detect(squares), strict=True)


class FrcnnClassifier(WalkDetector, Classifier):
    def classify(self, walk: Walk) -> Tensor:
        """A frame is of its top box's class. With no box, it is of none."""
        scores = torch.zeros(len(walk), self.detector.classify.out_features - 1)
        each = self.detect(walk.part(walk.wanted))
        for frame, (found, _) in zip(np.flatnonzero(walk.wanted), each, strict=True):
            scores[frame] = found.probabilities[:1].sum(dim=0)
        return scores


class FrcnnRecognizer(WalkDetector, Recognizer):
    metric = "cosine"

    def __init__(self, preset: str = "quick", **changes: Any) -> None:
        super().__init__(preset, **changes)
        # Memberships would describe the training subjects alone.
        self.settings = replace(self.settings, clustering=False)

    def embed(self, walk: Walk) -> Tensor:
        each = self.detect(sample_frames(walk, self.settings.frames))
        features = [found.features[0] if len(found.boxes) else whole for found, whole in each]
        return mean_embedding(torch.stack(features))
