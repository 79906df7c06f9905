"""The gait energy image: a walk's mean silhouette, compared by Euclidean distance."""

import numpy as np

from gaitbench import Recognizer, Walk


class EnergyImage(Recognizer):
    name = "gei"
    needs = {"gpus": 0}
    paper = "Han and Bhanu 2006, Individual Recognition Using Gait Energy Image"

    def embed(self, walk: Walk) -> np.ndarray:
        return walk.gei.ravel()
