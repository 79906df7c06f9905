"""A submission as a user would write it: a timm network on each frame, and the mean over frames.

It has its own folder, since a file beside it, such as `cuda.py`, would hide a library of that name.
"""

import timm
import torch

from gaitbench import Recognizer, Walk


class TimmFrames(Recognizer):
    trained_on = ()

    def __init__(self, network: str = "resnet18.a1_in1k") -> None:
        options = {}
        if network.startswith("vit"):  # Its patches of 16 pixels must fill the frame.
            self.size, options = (64, 64), {"img_size": 64}
        self.network = timm.create_model(
            network, pretrained=True, in_chans=1, num_classes=0, **options
        ).to(self.device)

    def embed(self, walk: Walk) -> torch.Tensor:
        frames = torch.from_numpy(walk.silhouettes).to(self.device)
        return self.network(frames[:, None]).mean(dim=0)
