"""Walks and training sets made by hand, for the submissions that classify images."""

import numpy as np
import torch

from gaitbench import TrainingWalk


class FakeTrainingSet(list):
    """Holds `TrainingWalk`s or `TrainingFrame`s for a call of `fit`, and keeps what it reports."""

    def __init__(self, examples, folder, classes=None):
        super().__init__(examples)
        self.classes = list(classes or map(str, np.unique(self.targets)))
        self.folder, self.reports = folder, []
        folder.mkdir(exist_ok=True)

    @property
    def targets(self):
        return np.array([walk.target for walk in self])

    @property
    def ids(self):
        return [frame.truth.ids for frame in self]

    @property
    def losses(self):
        """Each report without its step and total."""
        return [{k: r[k].item() for k in r if k not in ("step", "total")} for r in self.reports]

    def report(self, **values):
        self.reports.append(values)


def figure(target, side=64, frames=3, seed=0):
    """Return a walk of a swaying bar, whose width tells its class. It has masks and colour too."""
    rng = np.random.default_rng([seed, target])
    pixels = np.zeros((frames, side, side), np.uint8)
    for frame in pixels:
        left = side // 4 + rng.integers(side // 16)
        frame[2 + rng.integers(4) : -2, left : left + (1 + 2 * target) * side // 10] = 255
    walk = TrainingWalk(pixels, target, np.ones(frames, bool))
    walk.masks, walk.rgb = pixels[:, :, 2:] > 0, np.stack([pixels] * 3, axis=-1)
    return walk


def figures(folder, side=64, each=2, frames=3):
    walks = [figure(target, side, frames, seed) for target in range(2) for seed in range(each)]
    return FakeTrainingSet(walks, folder)


def count(network):
    return sum(weights.numel() for weights in network.parameters())


def moved_by_a_step(kind, train, **parameters):
    """Return the share of a model's tensors of weights that one training step changes."""
    weights = []
    for steps in (0, 1):
        torch.manual_seed(0)
        model = kind(steps=steps, **parameters)
        model.fit(train)
        weights.append(list(model.network.parameters()))
    return np.mean([not torch.equal(*pair) for pair in zip(*weights, strict=True)])
