"""The two streams: one network sees a frame, and the other sees its flow to the next frame."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
from torch import Tensor, cat, nn

from gaitbench import Walk
from gaitbench.submissions.flow_imbo.optical_flow import horn_schunck, motion_crop
from gaitbench.submissions.shared.backbones import Backbone
from gaitbench.submissions.shared.images import TrainingImages, resize_square

Streams = Literal["fused", "raw", "flow"]

CHANNELS: Mapping[Streams, Mapping[str, slice]] = {
    "fused": {"raw": slice(0, 1), "flow": slice(1, 4)},
    "raw": {"raw": slice(0, 1)},
    "flow": {"flow": slice(0, 3)},
}
"""The channels of an image that each stream reads."""


@dataclass(frozen=True)
class StreamImages:
    """Turns a walk's wanted frames into uint8 `[frames, channels, side, side]`."""

    streams: Streams
    side: int
    aligned: bool
    smoothness: float
    iterations: int

    def __call__(self, walk: Walk, stride: int = 1) -> np.ndarray:
        frames = np.flatnonzero(walk.wanted)[::stride]
        make = {"raw": self.raw, "flow": self.flow}
        return np.concatenate([make[name](walk, frames) for name in CHANNELS[self.streams]], axis=1)

    def raw(self, walk: Walk, frames: np.ndarray) -> np.ndarray:
        images = walk.pixels[frames] if self.aligned else walk.masks[frames] * np.uint8(255)
        return resize_square(images, self.side)[:, None]

    def flow(self, walk: Walk, frames: np.ndarray) -> np.ndarray:
        crops = []
        for frame in frames:
            # The last frame uses the flow from the frame before it. A single frame has no flow.
            later = min(frame + 1, len(walk) - 1)
            pair = walk.masks[max(later - 1, 0)], walk.masks[later]
            crop = motion_crop(horn_schunck(*pair, self.smoothness, self.iterations))
            crops.append(resize_square(crop[None], self.side)[0])
        return np.stack(crops).transpose(0, 3, 1, 2)


class TrainingStreamImages(TrainingImages):
    """Training images that are made from whole walks, because flow also needs the next frame."""

    @property
    def walks(self) -> np.ndarray:
        """The walk that each image is from."""
        return self._walks

    def _make(self, members: np.ndarray) -> np.ndarray:
        walk = self._train[self._walks[members[0]]]
        frames = np.flatnonzero(walk.train_frames)[self._places[members]]
        walk.wanted = np.isin(np.arange(len(walk)), frames)
        return self._to_images(walk)


class TwoStreams(nn.Module):
    """Maps images from `StreamImages` to the concatenated features of the streams."""

    def __init__(self, streams: Streams, backbone: str, side: int, pretrained: bool) -> None:
        super().__init__()
        self.channels = dict(CHANNELS[streams])
        networks = {name: Backbone(backbone, side, pretrained) for name in self.channels}
        self.networks = nn.ModuleDict(networks)
        self.widths = {name: network.width for name, network in networks.items()}

    def each(self, images: Tensor) -> dict[str, Tensor]:
        """Return each stream's features, by the stream's name."""
        return {name: self.networks[name](images[:, at]) for name, at in self.channels.items()}

    def forward(self, images: Tensor) -> Tensor:
        return cat(list(self.each(images).values()), dim=1)
