"""Our own system for people who walk together, from pixels to identities.

The segmenter labels every pixel, so its masks are as fine as the image. The tracker follows them
by colour and position. The recognizer fills in what other people hide.
"""

from dataclasses import dataclass

import numpy as np
import torch
from pydantic import NonNegativeInt
from sklearn.utils.extmath import randomized_svd
from torch import Tensor
from torch.nn import functional

from gaitbench import (
    Detections,
    GaitbenchError,
    Recognizer,
    Segmenter,
    TrainingFrames,
    TrainingSet,
    Walk,
)
from gaitbench.submissions.colour_tracker import ColourTracker
from gaitbench.submissions.multi_gait.filling import beside, fill_logits, filled_energy
from gaitbench.submissions.multi_gait.instances import (
    OUTPUTS,
    group_pixels,
    instance_losses,
    points_of,
)
from gaitbench.submissions.shared.crowding import crowded_crop
from gaitbench.submissions.shared.detection import cached_frames
from gaitbench.submissions.shared.settings import validated
from gaitbench.submissions.shared.unet import UNet, train_unet

CROPS_PER_STEP = WALKS_PER_STEP = 8
CROP, SCALES = (128, 80), (0.7, 1.6)
SMALLEST = 100  # The fewest pixels of a person.
MOST_WALKS, DIRECTIONS = 600, 200  # The whitening learns this many directions from this many walks.
SHRINKAGE = 0.03  # A direction in which a person varies much less than this is left as it is.


@dataclass(frozen=True)
class Settings:
    segmenter_steps: NonNegativeInt = 4500
    filling_steps: NonNegativeInt = 600


class PixelSegmenter(Segmenter):
    """A U-Net finds the pixels that show people, and groups them by person."""

    name = "multi-gait"

    def __init__(self, segmenter_steps: int = Settings.segmenter_steps) -> None:
        self.steps = validated(Settings(segmenter_steps=segmenter_steps)).segmenter_steps
        self.network = UNet(3, OUTPUTS, (16, 24, 40, 64)).to(self.device)

    def fit(self, train: TrainingFrames) -> None:
        frame = cached_frames(train)
        if frame(0).truth.masks is None:
            raise GaitbenchError(
                "multi-gait learns from masks, and this data has only boxes. "
                "Add, for example: --train-on walkers/segmentation"
            )

        def batch(step: int, rng: np.random.Generator) -> list[Tensor]:
            crops = [
                crowded_crop(frame, len(train), rng, CROP, SCALES) for _ in range(CROPS_PER_STEP)
            ]
            return [torch.from_numpy(np.stack(part)) for part in zip(*crops, strict=True)]

        def losses(crops: list[Tensor]) -> dict[str, Tensor]:
            return instance_losses(self.outputs(crops[0]), crops[1].long())

        train_unet(train, self.network, self.steps, batch, losses)

    def outputs(self, images: Tensor) -> Tensor:
        outputs: Tensor = self.network(images.movedim(3, 1) / 64 - 2)
        return outputs

    def segment(self, image: np.ndarray) -> Detections:
        outputs = self.outputs(torch.from_numpy(image[None]).to(self.device))
        inside, points = outputs[0, 0] > 0, points_of(outputs)[0].movedim(0, -1)
        return Detections(masks=group_pixels(inside.cpu().numpy(), points.cpu().numpy(), SMALLEST))


class PixelTracker(ColourTracker):
    """Follows each mask by its position and its colours, which last through a crossing."""

    name = "multi-gait"
    needs = {}  # It takes a GPU if there is one, for the segmenter.


class FillingRecognizer(Recognizer):
    """Fills in what is hidden, and damps the ways in which one person's energy images differ."""

    name = "multi-gait"
    inputs = ("silhouettes", "hidden")
    size = (64, 64)  # The whole square, since a partly hidden walker is off centre.
    metric = "cosine"

    def __init__(self, filling_steps: int = Settings.filling_steps) -> None:
        self.steps = validated(Settings(filling_steps=filling_steps)).filling_steps
        self.network = UNet(2, 1, (8, 16, 24, 32)).to(self.device)

    def fit(self, train: TrainingSet) -> None:
        self.fit_filling(train)
        self.fit_whitening(train)

    def fit_filling(self, train: TrainingSet) -> None:
        """Hide walkers behind each other, and learn which hidden pixels are theirs."""

        def some_frames(rng: np.random.Generator, mirror: int) -> np.ndarray:
            walk = train[rng.integers(len(train))]
            frames = rng.choice(np.flatnonzero(walk.train_frames), 4)
            return walk.part(frames).silhouettes[..., ::mirror]

        def batch(step: int, rng: np.random.Generator) -> list[Tensor]:
            mirrors = rng.choice([-1, 1], WALKS_PER_STEP)
            pairs = [beside(some_frames(rng, m), some_frames(rng, m), rng) for m in mirrors]
            return [torch.from_numpy(np.concatenate(part)) for part in zip(*pairs, strict=True)]

        def losses(frames: list[Tensor]) -> dict[str, Tensor]:
            visible, hidden, whole = frames
            logits = fill_logits(self.network, visible, hidden)
            loss = functional.binary_cross_entropy_with_logits(logits, whole, hidden.float())
            return {"filling": loss / hidden.float().mean().clamp(min=1e-3)}

        train_unet(train, self.network, self.steps, batch, losses)

    def fit_whitening(self, train: TrainingSet) -> None:
        """Find how one person's images vary: between walks, and when someone hides them."""
        rng = np.random.default_rng(torch.initial_seed())
        chosen = np.argsort(train.targets, kind="stable")[:MOST_WALKS]
        images, changes = [], []
        for index in chosen:
            walk, other = train[index], train[rng.choice(chosen)]
            frames, cover = (one.part(one.train_frames).silhouettes for one in (walk, other))
            images.append(self.energy(frames, np.zeros(frames.shape, bool)))
            changes += [self.energy(*beside(frames, cover, rng)[:2]) - images[-1] for _ in range(2)]
        clean, targets = np.stack(images), train.targets[chosen]
        for target in np.unique(targets):
            changes += list(clean[targets == target] - clean[targets == target].mean(axis=0))
        both_ways = np.concatenate([changes, np.flip(changes, axis=2)]).reshape(
            2 * len(changes), -1
        )
        _, spreads, self.directions = randomized_svd(both_ways, DIRECTIONS, random_state=0)
        self.damping = 1 - (1 + spreads**2 / len(changes) / SHRINKAGE) ** -0.5
        self.mean = clean.mean(axis=0)

    def energy(self, visible: np.ndarray, hidden: np.ndarray) -> np.ndarray:
        return filled_energy(self.network, visible, hidden, self.device)[:, 10:-10]  # 44 columns

    def embed(self, walk: Walk) -> np.ndarray:
        image = (self.energy(walk.silhouettes, walk.hidden) - self.mean).ravel()
        embedding: np.ndarray = image - (self.directions @ image * self.damping) @ self.directions
        return embedding
