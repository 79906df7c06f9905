"""Finds, counts and classifies walkers with Retinex, a Faster R-CNN and fuzzy clusters.

The paper's stages are:

1. Enhance the image (`retinex.py`) and pad it to a square (`letterbox.py`).
2. Detect walkers with a Faster R-CNN on a feature pyramid (`detector.py`).
3. Cluster the boxes' features (`fuzzy_kmeans.py`), and classify with the clusters (`training.py`).

The classes come from the training data: the annotations' labels, or a protocol's conditions. The
recognizer is our extension, and its classes are the training subjects.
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
    """The settings that the segmenter, the classifier and the recognizer share."""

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
    """Finds one box for each walker in a scene. The number of boxes is the paper's count."""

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
    """Runs the detector on a walk's frames. A frame's true box is the one around its silhouette."""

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
        """Yield each frame's boxes, and the features of the whole frame."""
        for chunk in chunks(np.arange(len(walk))) if len(walk) else ():
            images = self.images(walk.part(chunk))
            squares = [letterbox(i, self.settings.walk_side, self.settings).square for i in images]
            yield from zip(*self.detector.detect(squares), strict=True)


class FrcnnClassifier(WalkDetector, Classifier):
    def classify(self, walk: Walk) -> Tensor:
        """Give each frame the class probabilities of its best box, or zeros if it has no box."""
        scores = torch.zeros(len(walk), self.detector.classify.out_features - 1)
        each = self.detect(walk.part(walk.wanted))
        for frame, (found, _) in zip(np.flatnonzero(walk.wanted), each, strict=True):
            scores[frame] = found.probabilities[:1].sum(dim=0)
        return scores


class FrcnnRecognizer(WalkDetector, Recognizer):
    """Embeds a walk as the mean features of each frame's best box."""

    metric = "cosine"

    def __init__(self, preset: str = "quick", **changes: Any) -> None:
        super().__init__(preset, **changes)
        steps = self.settings.steps and self.settings.steps * self.settings.recognizer_factor
        # The clusters would describe only the training subjects, so they are left out.
        self.settings = replace(self.settings, steps=steps, clustering=False)

    def embed(self, walk: Walk) -> Tensor:
        each = self.detect(sample_frames(walk, self.settings.frames))
        features = [found.features[0] if len(found.boxes) else whole for found, whole in each]
        return mean_embedding(torch.stack(features))
