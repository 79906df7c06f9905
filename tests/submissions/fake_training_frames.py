"""A training set in memory, for calling `fit` directly."""

import numpy as np


class FakeTrainingFrames(list):
    """Holds `TrainingWalk`s or `TrainingFrame`s. `losses` keeps what was reported at each step."""

    def __init__(self, examples, classes, folder):
        super().__init__(examples)
        self.classes, self.folder, self.losses = list(classes), folder, []
        folder.mkdir(exist_ok=True)

    @property
    def targets(self):
        return np.array([walk.target for walk in self])

    @property
    def ids(self):
        return [frame.truth.ids for frame in self]

    def report(self, step, total, **losses):
        self.losses.append({name: loss.item() for name, loss in losses.items()})
