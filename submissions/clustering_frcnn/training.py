"""The training of `clustering-frcnn`: first the detector, and then its classifier again."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from gaitbench import TrainingFrames, TrainingSet
from gaitbench.submissions.clustering_frcnn.detector import Detector
from gaitbench.submissions.clustering_frcnn.fuzzy_kmeans import FuzzyClusters
from gaitbench.submissions.shared.classification import Schedule, train_classifier
from gaitbench.submissions.shared.detection import Example, train_detector
from gaitbench.submissions.shared.images import chunks
from gaitbench.submissions.shared.training_loop import autocast, fast_precision, total_steps


def fit_detector(
    train: TrainingFrames | TrainingSet,
    detector: Detector,
    example: Callable[[int], Example],
    count: int,
) -> None:
    """Train a detector on `count` examples, in three steps.

    1. Train a plain Faster R-CNN, and freeze it.
    2. Cluster the features of the true boxes.
    3. Train a new classifier on each box's features and cluster memberships.
    """
    settings = detector.settings
    steps = total_steps(count, settings.batch, settings.epochs, settings.steps)
    if settings.steps_each:
        steps = min(steps, int(settings.steps_each * len(train)))
    train_detector(
        train,
        detector,
        example,
        count=count,
        batch=settings.batch,
        steps=steps,
        optimiser=settings.optimiser,
        rate=settings.rate,
        stage="detector",
    )
    if not (steps and settings.clustering):
        return
    chosen = np.random.default_rng(torch.initial_seed()).permutation(count)
    parts = [
        _box_features(detector, [example(index) for index in chunk.tolist()])
        for chunk in chunks(chosen[: settings.cluster_images])
    ]
    true, true_labels, sampled, labels = (torch.cat(each) for each in zip(*parts, strict=True))
    if not len(true):
        return
    plain, device = detector.classify, detector.refine.weight.device
    detector.clusters = FuzzyClusters(true, true_labels, settings.components, settings.sigma)
    features = detector.with_memberships(sampled)
    detector.clusters.to(device)
    # The new classifier starts as a copy of the old one, with zero weights for the memberships.
    detector.classify = nn.Linear(features.shape[1], plain.out_features, device=device)
    weight = nn.functional.pad(plain.weight, (0, features.shape[1] - plain.in_features))
    detector.classify.load_state_dict({"weight": weight, "bias": plain.bias})
    schedule = Schedule(settings.cluster_epochs, batch=128, anneal=True)
    train_classifier(train, detector.classify, features, labels.numpy(), schedule, "classifier")  # type: ignore[arg-type]


@torch.no_grad()
def _box_features(detector: Detector, examples: list[Example]) -> list[Tensor]:
    """Return the true boxes' features and labels, and then those of some sampled proposals."""
    device = detector.refine.weight.device
    targets = [{name: value.to(device) for name, value in each.items()} for _, each in examples]
    with autocast(device, fast_precision(device)):
        maps, proposals, _ = detector.propose([image for image, _ in examples])
        boxes, _, labels, _ = detector.heads.select_training_samples(proposals, targets)
        true = detector.features(maps, [target["boxes"] for target in targets])
        sampled = detector.features(maps, boxes)
    true_labels = torch.cat([target["labels"] for target in targets])
    return [each.cpu() for each in (true, true_labels, sampled, torch.cat(labels))]
