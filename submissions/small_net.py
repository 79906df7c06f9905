"""A small network on energy images, which trains in about a minute on a laptop.

Read this first if you want to train a model. It shows parameters, `fit` with a DataLoader and a
training curve, and `embed_batch` with one embedding for each horizontal strip of the body.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader
from torchvision.ops import Conv2dNormActivation

from gaitbench import Recognizer, TrainingSet, TrainingWalk, Walk

STRIPS = 8


class StripNetwork(nn.Module):
    """Maps energy images, `[walks, 64, 44]`, to embeddings, `[walks, STRIPS, channels]`."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.features = nn.Sequential(
            Conv2dNormActivation(1, 16, kernel_size=5, stride=2),
            Conv2dNormActivation(16, 32),
            nn.MaxPool2d(2),
            Conv2dNormActivation(32, 64),
            Conv2dNormActivation(64, 64),
        )
        self.projections = nn.Parameter(torch.randn(STRIPS, 64, channels) / 8)

    def forward(self, images: Tensor) -> Tensor:
        strips = self.features(images[:, None]).unflatten(2, (STRIPS, -1)).flatten(3)
        pooled = strips.mean(dim=3) + strips.amax(dim=3)
        return torch.einsum("wfs,sfc->wsc", pooled, self.projections)


class SmallNet(Recognizer):
    name = "small-net"
    metric = "cosine"
    batch_size = 64
    test_parameters = ["metric"]  # `--set metric=euclidean` reuses the trained network.

    def __init__(self, steps: int = 800, rate: float = 3e-3, channels: int = 64) -> None:
        self.steps, self.rate = steps, rate
        self.network = StripNetwork(channels).to(self.device)

    def fit(self, train: TrainingSet) -> None:
        steps = min(self.steps, 2 * len(train))  # A small training set needs fewer steps.
        batches = balanced_batches(train.targets, steps)
        loader = DataLoader(train, batch_sampler=batches, collate_fn=training_batch)  # type: ignore[arg-type,var-annotated]
        optimiser = torch.optim.AdamW(self.network.parameters(), self.rate)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, max(steps, 1))
        self.network.train()
        for images, targets in loader:
            loss = contrastive_loss(self.network(images.to(self.device)), targets.to(self.device))
            optimiser.zero_grad()
            loss.backward()  # type: ignore[no-untyped-call]
            optimiser.step()
            schedule.step()
            train.report(loss=loss, total=steps)

    def embed_batch(self, walks: Sequence[Walk]) -> Tensor:
        images = torch.from_numpy(np.stack([walk.gei for walk in walks]))
        embeddings: Tensor = self.network(images.to(self.device))
        return embeddings


def balanced_batches(targets: np.ndarray, steps: int) -> Iterator[list[int]]:
    """Yield batches of eight walks from each of eight classes, so that every walk has matches."""
    rng = np.random.default_rng(torch.initial_seed())
    members = [np.flatnonzero(targets == target) for target in np.unique(targets)]
    for _ in range(steps):
        chosen = rng.permutation(len(members))[:8]
        yield [int(walk) for index in chosen for walk in rng.choice(members[index], 8)]


def training_batch(walks: list[TrainingWalk]) -> tuple[Tensor, Tensor]:
    """Make augmented energy images, and return them with their targets.

    Each image averages a random window of at least half of its walk. Half of them are mirrored.
    """
    images = []
    for walk in walks:
        frames = walk.pixels[walk.train_frames]
        length = walk.rng.integers((len(frames) + 1) // 2, len(frames) + 1)
        start = walk.rng.integers(len(frames) - length + 1)
        image = Walk(frames[start : start + length]).gei
        images.append(image[:, ::-1] if walk.rng.random() < 0.5 else image)
    return torch.from_numpy(np.stack(images)), torch.tensor([walk.target for walk in walks])


def contrastive_loss(embeddings: Tensor, targets: Tensor, temperature: float = 0.1) -> Tensor:
    """Supervised contrastive loss for each strip: it pulls the walks of one class together."""
    units = nn.functional.normalize(embeddings, dim=2).transpose(0, 1)
    itself = torch.eye(len(targets), dtype=torch.bool, device=targets.device)
    similarity = (units @ units.mT / temperature).masked_fill(itself, -torch.inf)
    matches = (targets[:, None] == targets) & ~itself
    return -similarity.log_softmax(dim=2)[:, matches].mean()
