"""The training that GaitSet, GaitBase and DeepGaitV2 share, on one worker or several."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from gaitbench import Recognizer, TrainingSet, Walk, on_device
from gaitbench.submissions.shared.distributed import PKSampler, gather, share, triplet_loss
from gaitbench.submissions.shared.set_augmentation import Augmentation
from gaitbench.submissions.shared.set_settings import SetSettings
from gaitbench.submissions.shared.strips import StripLinear
from gaitbench.submissions.shared.training_loop import run_training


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

    test_parameters = ["metric", "mirror", "precision"]
    mirror: bool

    def __init__(self, settings: SetSettings, network: nn.Module, strips: int) -> None:
        self.settings, self.strips = settings, strips
        self.metric, self.precision = settings.metric, settings.precision
        self.mirror = settings.mirror
        is_3d = any(isinstance(layer, nn.Conv3d) for layer in network.modules())
        layout = torch.channels_last_3d if is_3d else torch.channels_last
        self.network = network.to(self.device, memory_format=layout)  # type: ignore[call-overload]

    def fit(self, train: TrainingSet) -> None:
        settings = self.settings
        steps = settings.steps_for(len(train))
        sampler = PKSampler(train.targets, settings.identities, settings.walks)
        length = cache(lambda index: int(train[index].train_frames.sum()))
        trained = nn.ModuleDict({"network": self.network})
        if settings.cross_entropy:
            neck = BNNeck(self.strips, settings.dimensions, len(train.classes))
            trained["neck"] = neck.to(self.device)

        def batch(step: int, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
            chosen = sampler.draw(rng)
            drawn = [(i, Augmentation.draw(length(i), self.size, settings, rng)) for i in chosen]
            sets = np.stack([change.apply(train[index]) for index, change in share(drawn)])
            targets = train.targets[share(chosen)]
            return self._shrunk(torch.from_numpy(sets)), torch.from_numpy(targets)

        def losses(examples: tuple[Tensor, Tensor]) -> dict[str, Tensor]:
            sets, targets = examples
            embeddings = self.network(sets)
            found = {"triplet": triplet_loss(embeddings, targets, settings.margin)}
            if settings.cross_entropy:
                own = nn.functional.cross_entropy(
                    settings.scale * neck(embeddings).flatten(0, 1),
                    targets.repeat_interleave(self.strips),
                    label_smoothing=settings.smoothing,
                )
                whole = gather(own.expand(len(targets))).mean()  # Shares may differ in size.
                found["cross-entropy"] = settings.cross_entropy * whole
            return found

        with ExitStack() as hooks:
            if self.device == "cpu" and not settings.mixed_precision:
                _make_batch_norm_accurate(trained, hooks)
            run_training(
                train,
                trained,
                _optimiser(trained, settings),
                steps=steps,
                batch=batch,
                losses=losses,
                rate=lambda step: settings.rate_share(step, steps),
                mixed=settings.mixed_precision,
                distributed=True,
            )

    def embed_batch(self, walks: Sequence[Walk]) -> Tensor:
        energies = (torch.from_numpy(walk.gei[None]).to(self.device) for walk in walks)
        moved = energies if self.settings.energy else on_device(walks, self.device)
        sets = [self._shrunk(frames) for frames in moved]
        if not self.mirror:
            return self.embed_sets(sets)
        return (self.embed_sets(sets) + self.embed_sets([frames.flip(2) for frames in sets])) / 2

    def embed_sets(self, sets: Sequence[Tensor]) -> Tensor:
        """Embed sets of any lengths, each `[frames, height, width]`."""
        if self.settings.energy:  # Each set is one image, so they fit in one tensor.
            return self.network(torch.stack(list(sets)))
        return torch.cat([self.network(frames[None]) for frames in sets])

    def save(self, folder: Path) -> None:
        weights = {name: value.contiguous() for name, value in self.network.state_dict().items()}
        save_file(weights, folder / "network.safetensors")

    def load(self, folder: Path) -> None:
        self.network.load_state_dict(load_file(folder / "network.safetensors"))

    def _shrunk(self, frames: Tensor) -> Tensor:
        side = self.settings.shrink
        return nn.functional.avg_pool2d(frames, side) if side > 1 else frames


def _make_batch_norm_accurate(network: nn.Module, hooks: ExitStack) -> None:
    """Give each batch norm its maps channels first, until `hooks` closes.

    On a CPU, torch's sums over channels-last maps lose several digits. The gradient is then off by
    about 0.5%, and differently for each number of workers.
    """
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d | nn.BatchNorm3d):
            hooks.enter_context(layer.register_forward_pre_hook(lambda _, x: x[0].contiguous()))


def _optimiser(network: nn.Module, settings: SetSettings) -> torch.optim.Optimizer:
    weights, rate, decay = network.parameters(), settings.rate, settings.decay
    if settings.optimiser == "sgd":
        return torch.optim.SGD(weights, rate, momentum=0.9, weight_decay=decay)
    return torch.optim.AdamW(weights, rate, weight_decay=decay, fused=True)
