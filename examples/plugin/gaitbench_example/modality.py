"""A modality: the width of the silhouette in each row of each frame.

A model lists "widths" in its `inputs`, and reads `walk.widths`.
"""

import numpy as np

from gaitbench.extend import ArrayModality


class Widths(ArrayModality):
    frame_shape = (64,)
    dtype = np.float32
    derived_from = ("silhouettes",)

    def derive(self, walk):
        """Return the share of each row that the person fills, as `[frames, 64]`."""
        return walk.silhouettes.mean(axis=2)

    def draw(self, frame):
        """Draw each row as a centred bar, for `gaitbench data show`."""
        distance_from_centre = np.abs(np.linspace(-1, 1, 44))
        return distance_from_centre < frame[:, None]
