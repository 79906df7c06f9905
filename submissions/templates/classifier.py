"""Score this with: gaitbench submit my_model.py -p walkers/unknown-covariates"""

import numpy as np

from gaitbench import Classifier, TrainingSet, Walk


class MyModel(Classifier):
    """Gives each frame the class whose mean silhouette is nearest."""

    def fit(self, train: TrainingSet) -> None:
        self.means = np.zeros((len(train.classes), 64 * 44))
        for walk in train:
            self.means[walk.target] += walk.silhouettes[walk.train_frames].mean(axis=0).ravel()
        self.means /= np.bincount(train.targets)[:, None]

    def classify(self, walk: Walk) -> np.ndarray:
        """Return scores of shape [classes] or [frames, classes]. The highest score wins."""
        frames = walk.silhouettes.reshape(len(walk), -1)
        scores: np.ndarray = 2 * frames @ self.means.T - (self.means**2).sum(axis=1)
        return scores
