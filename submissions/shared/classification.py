"""Trains a network to classify images, with cross-entropy and Adam."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Annotated, Any, Protocol

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn

from gaitbench import TrainingSet
from gaitbench.submissions.shared.images import chunks, predict
from gaitbench.submissions.shared.training_loop import (
    batch_indices,
    linear_decay,
    run_training,
    steps_per_epoch,
    total_steps,
)

Share = Annotated[float, Field(ge=0, lt=1)]


class Images(Protocol):
    """Anything that returns a batch for an array of indices, such as a tensor."""

    def __getitem__(self, chosen: Any, /) -> Tensor: ...


@dataclass(frozen=True)
class Schedule:
    """The settings of `train_classifier`."""

    epochs: NonNegativeInt = 30
    steps: NonNegativeInt | None = None
    """The most training steps, whatever the number of epochs."""
    batch: Annotated[int, Field(ge=2)] = 32
    rate: PositiveFloat = 1e-3
    momentum: Share = 0.9
    """Adam's first beta."""
    decay: NonNegativeFloat = 0.0
    """At each step, the learning rate is divided by `1 + decay * step`."""
    anneal: bool = False
    """Whether the learning rate also falls in a straight line to zero. This helps a short run."""
    validation: Share = 0.0
    """The share of each class that is held out to pick the best epoch. With 0, the last is kept."""
    images: PositiveInt | None = None
    """The most training images to use."""


class BestWeights(nn.Module):
    """Holds a network and a copy of its best weights so far, so that a checkpoint saves both."""

    accuracy: Tensor

    def __init__(self, network: nn.Module, validated: bool) -> None:
        super().__init__()
        self.network = network
        self.copy = deepcopy(network) if validated else network
        self.register_buffer("accuracy", torch.tensor(-1.0, dtype=torch.float64))

    def update(self, accuracy: float) -> None:
        if accuracy >= self.accuracy:
            self.accuracy.fill_(accuracy)
            self.copy.load_state_dict(self.network.state_dict())


def train_classifier(
    train: TrainingSet,
    network: nn.Module,
    images: Images,
    targets: np.ndarray,
    schedule: Schedule,
    stage: str = "",
) -> None:
    """Train a network that gives logits, `[images, classes]` or `[images, branches, classes]`.

    The losses of the branches are added. Adam scales each weight separately, so for branches that
    share no weights, this is the same as one optimiser for each branch.
    """
    device, seed = str(next(network.parameters()).device), torch.initial_seed()
    training, validation = validation_split(
        targets, schedule.validation, np.random.default_rng(seed)
    )
    epoch = steps_per_epoch(len(training), schedule.batch)
    steps = total_steps(len(training), schedule.batch, schedule.epochs, schedule.steps)
    best = BestWeights(network, validated=len(validation) > 0)

    def batch(step: int, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        chosen = training[batch_indices(len(training), schedule.batch, step, seed)]
        return images[chosen], torch.from_numpy(targets[chosen])

    def losses(examples: tuple[Tensor, Tensor]) -> dict[str, Tensor]:
        branches = _with_branch_axis(network(examples[0])).unbind(dim=1)
        each = [nn.functional.cross_entropy(logits, examples[1]) for logits in branches]
        return {"loss": torch.stack(each).sum()}

    def rate(step: int) -> float:
        annealed = linear_decay(step, steps) if schedule.anneal else 1.0
        return annealed / (1 + schedule.decay * step)

    def validate(done: int) -> None:
        if len(validation) and (done % epoch == 0 or done == steps):
            logits = predict(
                network.eval(), (images[chunk] for chunk in chunks(validation)), device
            )
            accuracy = float(
                np.mean(class_probabilities(logits).argmax(dim=1).numpy() == targets[validation])
            )
            best.update(accuracy)
            train.report(step=done, total=steps, **{f"{stage} validation".strip(): accuracy})
            network.train()

    # On a CPU, depthwise convolutions such as MobileNet's are slower in 16 bits than in 32.
    grouped = any(isinstance(layer, nn.Conv2d) and layer.groups > 1 for layer in network.modules())
    betas = (schedule.momentum, 0.999)
    optimiser = torch.optim.Adam(network.parameters(), schedule.rate, betas, fused=True)
    run_training(
        train,
        best,
        optimiser,
        steps=steps,
        batch=batch,
        losses=losses,
        rate=rate,
        stage=stage,
        mixed=device != "cpu" or not grouped,
        after=validate,
    )
    network.load_state_dict(best.copy.state_dict())
    network.zero_grad()


def class_probabilities(logits: Tensor) -> Tensor:
    """Return `[images, classes]`: each class's highest probability in any branch."""
    return _with_branch_axis(logits).softmax(dim=2).amax(dim=1)


def validation_split(
    targets: np.ndarray, share: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices to train on and to validate on. Validation takes a share of each class."""
    validation = np.zeros(len(targets), bool)
    for target in np.unique(targets):
        members = rng.permutation(np.flatnonzero(targets == target))
        validation[members[: int(share * len(members))]] = True
    return np.flatnonzero(~validation), np.flatnonzero(validation)


def _with_branch_axis(logits: Tensor) -> Tensor:
    return logits[:, None] if logits.ndim == 2 else logits
