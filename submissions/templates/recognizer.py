"""Score this with: gaitbench submit my_model.py"""

import numpy as np

from gaitbench import Recognizer, Walk


class MyModel(Recognizer):
    metric = "euclidean"  # or "cosine"

    def __init__(self, strips: int = 4) -> None:
        # Keyword arguments are parameters: --set strips=8. Load weights here, onto self.device,
        # and name their training data, for example: trained_on = ["casia-b/lt"]
        self.strips = strips

    # To train, add fit(self, train). To batch walks on a GPU, define embed_batch(self, walks).

    def embed(self, walk: Walk) -> np.ndarray:
        """Return [channels] or [parts, channels]. walk.silhouettes is [frames, 64, 44], in 0..1."""
        return walk.silhouettes.mean(axis=0).reshape(self.strips, -1)
