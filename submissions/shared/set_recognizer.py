"""The training that GaitSet and GaitBase share. Both treat a walk as a set of frames."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from gaitbench import Recognizer, TrainingSet, Walk, on_device
from gaitbench.submissions.shared.sampling import BalancedBatches
from gaitbench.submissions.shared.set_augmentation import augmented_frames
from gaitbench.submissions.shared.set_settings import SetSettings
from gaitbench.submissions.shared.strips import StripLinear
from gaitbench.submissions.shared.training_loop import run_training
from gaitbench.submissions.shared.triplet_loss import triplet_loss


class BNNeck(nn.Module):
    """Predicts the subject from each strip, for the cross-entropy loss.

    It is used only in training.

    Its batch norm lets the triplet loss work on distances while the cross-entropy works on angles
    (Luo et al., "Bag of Tricks", 2019).
    """

    def __init__(self, strips: int, dimensions: int, classes: int) -> None:
        super().__init__()
        self.norm = nn.BatchNorm1d(strips * dimensions)
        self.cosines = StripLinear(strips, dimensions, classes, cosine=True)

    def forward(self, embeddings: Tensor) -> Tensor:
        return self.cosines(self.norm(embeddings.flatten(1)).view_as(embeddings))


class SetRecognizer(Recognizer):
    """Trains a network with a triplet loss and, if the settings ask for it, a cross-entropy loss.

    `network` maps `[walks, frames, height, width]` to `[walks, strips, dimensions]`.
    """

    def __init__(self, settings: SetSettings, network: nn.Module, strips: int) -> None:
        self.settings, self.strips = settings, strips
        self.metric, self.precision = settings.metric, settings.precision
        self.network = network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def fit(self, train: TrainingSet) -> None:
        settings = self.settings
        steps = settings.steps_for(len(train))
        batches = BalancedBatches(train.targets, settings.identities, settings.walks)
        trained = nn.ModuleDict({"network": self.network})
        if settings.cross_entropy:
            neck = BNNeck(self.strips, settings.dimensions, len(train.classes))
            trained["neck"] = neck.to(self.device)

        def batch(step: int, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
            chosen = batches.draw(rng)
            sets = np.stack([augmented_frames(train[index], settings, rng) for index in chosen])
            return self._shrunk(torch.from_numpy(sets)), torch.from_numpy(train.targets[chosen])

        def losses(examples: tuple[Tensor, Tensor]) -> dict[str, Tensor]:
            sets, targets = examples
            embeddings = self.network(sets)
            found = {"triplet": triplet_loss(embeddings, targets, settings.margin)}
            if settings.cross_entropy:
                found["cross-entropy"] = settings.cross_entropy * nn.functional.cross_entropy(
                    settings.scale * neck(embeddings).flatten(0, 1),
                    targets.repeat_interleave(self.strips),
                    label_smoothing=settings.smoothing,
                )
            return found

        run_training(
            train,
            trained,
            _optimiser(trained, settings),
            steps=steps,
            batch=batch,
            losses=losses,
            rate=lambda step: settings.rate_share(step, steps),
        )

    def embed_batch(self, walks: Sequence[Walk]) -> Tensor:
        energies = (torch.from_numpy(walk.gei[None]).to(self.device) for walk in walks)
        moved = energies if self.settings.energy else on_device(walks, self.device)
        sets = [self._shrunk(frames) for frames in moved]
        if not self.settings.mirror:
            return self.embed_sets(sets)
        return (self.embed_sets(sets) + self.embed_sets([frames.flip(2) for frames in sets])) / 2

    def embed_sets(self, sets: Sequence[Tensor]) -> Tensor:
        """Embed sets of any lengths, each `[frames, height, width]`."""
        return torch.cat([self.network(frames[None]) for frames in sets])

    def save(self, folder: Path) -> None:
        torch.save(self.network.state_dict(), folder / "weights")

    def load(self, folder: Path) -> None:
        self.network.load_state_dict(torch.load(folder / "weights", "cpu", weights_only=True))

    def _shrunk(self, frames: Tensor) -> Tensor:
        side = self.settings.shrink
        return nn.functional.avg_pool2d(frames, side) if side > 1 else frames


def _optimiser(network: nn.Module, settings: SetSettings) -> torch.optim.Optimizer:
    weights, rate, decay = network.parameters(), settings.rate, settings.decay
    if settings.optimiser == "sgd":
        return torch.optim.SGD(weights, rate, momentum=0.9, weight_decay=decay)
    return torch.optim.AdamW(weights, rate, weight_decay=decay, fused=True)
