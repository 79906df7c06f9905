"""A Siamese network with attention, which scores whether two crops show the same person."""

from collections import defaultdict
from itertools import pairwise

import cv2
import numpy as np
import torch
from scipy.spatial.distance import cdist
from torch import Tensor, nn

from gaitbench import Crop, GaitbenchError, TrainingFrames, crops


class Cbam(nn.Module):
    """The convolutional block attention module (Woo et al.): it weighs channels, then positions."""

    def __init__(self, channels: int, reduction: int = 8) -> None:
        super().__init__()
        self.shared = nn.Sequential(
            nn.Linear(channels, channels // reduction, bias=False),
            nn.ReLU(),
            nn.Linear(channels // reduction, channels, bias=False),
        )
        self.spatial = nn.Conv2d(2, 1, 7, padding=3, bias=False)

    def forward(self, maps: Tensor) -> Tensor:
        channels = self.shared(maps.mean(dim=(2, 3))) + self.shared(maps.amax(dim=(2, 3)))
        maps = maps * channels.sigmoid()[:, :, None, None]
        places: Tensor = self.spatial(torch.stack([maps.mean(dim=1), maps.amax(dim=1)], dim=1))
        return maps * places.sigmoid()


class Siamese(nn.Module):
    """Maps uint8 `[crops, height, width, 3]` to features, `[crops, 128]`."""

    def __init__(self) -> None:
        super().__init__()
        self.blocks = nn.Sequential()
        for given, made in pairwise((3, 32, 64, 128)):
            convolution = nn.Conv2d(given, made, 3, padding=1)
            # An untrained attention module scales its input by 1/4. Larger weights make up for
            # that.
            nn.init.normal_(convolution.weight, std=4 * (2 / (9 * given)) ** 0.5)
            self.blocks.extend([convolution, nn.ReLU(), nn.MaxPool2d(2), Cbam(made)])
        self.same = nn.Linear(128, 1)

    def forward(self, pictures: Tensor) -> Tensor:
        maps: Tensor = self.blocks(pictures.permute(0, 3, 1, 2) / 255)
        return maps.float().mean(dim=(2, 3))

    def loss(self, triples: Tensor) -> Tensor:
        """Return the cross-entropy of the matching pairs and the pairs of different people.

        `triples` is `[(anchor, positive, negative), triples, height, width, 3]`.
        """
        one, same, other = self(triples.flatten(0, 1)).chunk(3)
        odds = self.same(torch.stack([one - same, one - other]).abs()).float()
        truth = torch.stack([torch.ones_like(odds[0]), torch.zeros_like(odds[1])])
        return nn.functional.binary_cross_entropy_with_logits(odds, truth)

    def log_odds(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Return `self.same(|a - b|)` for every pair, without storing all the differences."""
        weights = self.same.weight.detach().cpu().numpy()[0].astype(float)
        up, down = (cdist(first, second, "cityblock", w=w.clip(0)) for w in (weights, -weights))
        return up - down + self.same.bias.item()


def masked_crop(crop: Crop, size: tuple[int, int]) -> np.ndarray:
    """Black out a crop's background, and resize it to `(height, width)`."""
    rgb = crop.rgb if crop.mask is None else crop.rgb * crop.mask[:, :, None]
    return cv2.resize(rgb, (size[1], size[0]), interpolation=cv2.INTER_AREA)


class TrainingCrops:
    """The crops of all people in the training frames. A person with no id matches nobody else."""

    def __init__(self, train: TrainingFrames, size: tuple[int, int]) -> None:
        pictures: list[np.ndarray] = []
        self.frames: list[range] = []
        for frame in train:
            cut = [masked_crop(crop, size) for crop in crops(frame.image, frame.truth)]
            self.frames += [range(len(pictures), len(pictures) + len(cut))] * len(cut)
            pictures += cut
        ids = np.concatenate(train.ids)
        self.ids = np.where(ids < 0, -1 - np.arange(len(ids)), ids)
        self.members = defaultdict(list)
        for index, person in enumerate(self.ids):
            self.members[person].append(index)
        if len(self.members) < 2:
            raise GaitbenchError(
                "The tracker learns to tell people apart, but its training frames show fewer than "
                "two. Train it on other data, for example: --train-on walkers/tracking"
            )
        self.pictures = np.stack(pictures)

    def __len__(self) -> int:
        return len(self.pictures)

    def triples(self, chosen: np.ndarray, rng: np.random.Generator) -> Tensor:
        """Add a positive and a negative to each chosen crop. Half of all the crops are mirrored."""
        positives = [self._positive(index, rng) for index in chosen]
        negatives = [self._negative(index, rng) for index in chosen]
        pictures = self.pictures[np.array([chosen, positives, negatives])]
        turned = rng.random(pictures.shape[:2]) < 0.5
        pictures[turned] = pictures[turned][:, :, ::-1]
        return torch.from_numpy(pictures)

    def _positive(self, index: int, rng: np.random.Generator) -> int:
        others = [other for other in self.members[self.ids[index]] if other != index]
        return int(rng.choice(others or [index]))

    def _negative(self, index: int, rng: np.random.Generator) -> int:
        # People in the same frame have the same lighting, so they are the most useful negatives.
        beside = [other for other in self.frames[index] if self.ids[other] != self.ids[index]]
        if beside and rng.random() < 0.5:
            return int(rng.choice(beside))
        return int(rng.choice(np.flatnonzero(self.ids != self.ids[index])))
