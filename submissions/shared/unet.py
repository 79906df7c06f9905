"""A small U-Net, which gives some numbers for each pixel of an image."""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import Conv2dNormActivation

from gaitbench.submissions.shared.training_loop import Batch, run_training


class UNet(nn.Module):
    """Maps `[images, inputs, height, width]` to `[images, outputs, height, width]`.

    Each of the `widths` is a level with half the resolution of the one before. Even the first works
    at half size, which is much faster. Its channels then unfold into squares of 2x2 pixels.
    """

    def __init__(self, inputs: int, outputs: int, widths: tuple[int, ...]) -> None:
        super().__init__()
        self.down = nn.ModuleList(
            nn.Sequential(
                Conv2dNormActivation(before, after, kernel_size=4, stride=2, padding=1),
                *(Conv2dNormActivation(after, after) for _ in range(min(level, 2))),
            )
            for level, (before, after) in enumerate(pairwise((inputs, *widths)))
        )
        self.narrow = nn.ModuleList(nn.Conv2d(deep, fine, 1) for fine, deep in pairwise(widths))
        self.up = nn.ModuleList(Conv2dNormActivation(width, width) for width in widths[:-1])
        self.head = nn.Sequential(nn.Conv2d(widths[0], 4 * outputs, 1), nn.PixelShuffle(2))
        self.to(memory_format=torch.channels_last)

    def forward(self, images: Tensor) -> Tensor:
        height, width = images.shape[2:]
        block = 2 ** len(self.down)
        maps = functional.pad(images, (0, -width % block, 0, -height % block), mode="replicate")
        maps, levels = maps.contiguous(memory_format=torch.channels_last), []
        for down in self.down:
            levels.append(maps := down(maps))
        for finer, narrow, up in reversed(list(zip(levels, self.narrow, self.up, strict=False))):
            maps = up(finer + functional.interpolate(narrow(maps), scale_factor=2))
        outputs: Tensor = self.head(maps)[..., :height, :width]
        return outputs


def train_unet(
    train: Any,
    network: UNet,
    steps: int,
    batch: Batch,
    losses: Any,
    *,
    stage: str = "",
    mixed: bool = False,
) -> None:
    """Train with AdamW. The rate rises for a twentieth of the steps, and then falls to 0."""
    run_training(
        train,
        network,
        torch.optim.AdamW(network.parameters(), 5e-3, fused=True),
        steps=steps,
        batch=batch,
        losses=losses,
        rate=lambda step: min(20 * (step + 1) / steps, 1, 2 * (1 - step / steps)),
        stage=stage,
        mixed=mixed,
        clip=5,
    )
