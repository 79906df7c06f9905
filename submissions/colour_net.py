"""A timm backbone, fine-tuned on colour crops. It knows people by their clothes more than by gait.

It is the `backbone` submission, reading two inputs: each crop is blacked out around its silhouette,
so that the place says nothing.
"""

from typing import Any

import numpy as np

from gaitbench import Walk
from gaitbench.submissions import backbone


class ColourNet(backbone.BackboneRecognizer):
    name = "colour-net"

    def __init__(self, preset: str = "quick", masked: bool = True, **changes: Any) -> None:
        super().__init__(preset, **changes | {"on": "rgb"})
        self.inputs, self.size, self.masked = ["rgb", "silhouettes"], (64, 44), masked

    def to_images(self, walk: Walk) -> np.ndarray:
        crops = super().to_images(walk)
        if not self.masked:
            return crops
        # A crop is framed as its silhouette is, at twice the size.
        return crops * (walk.pixels > 127).repeat(2, axis=1).repeat(2, axis=2)[:, None]
