"""A timm backbone, fine-tuned on colour crops. It recognises clothes more than gait.

This is the `backbone` submission with two inputs. The silhouette is used to black out the
background of each crop, so that the model can't recognise people by the place.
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
        # A crop shows the same area as its silhouette, at twice the height and width.
        return crops * (walk.pixels > 127).repeat(2, axis=1).repeat(2, axis=2)[:, None]
