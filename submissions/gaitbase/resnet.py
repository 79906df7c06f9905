"""GaitBase's ResNet-9 backbone: one convolution and four residual blocks."""

from collections.abc import Sequence

from torch import Tensor, nn

STRIDES = (1, 2, 2, 1)


def _layer(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    nn.init.xavier_uniform_(convolution.weight)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs))


class Block(nn.Module):
    """A basic residual block: two 3 x 3 convolutions and a shortcut."""

    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.first, self.second = _layer(inputs, outputs, 3, stride), _layer(outputs, outputs, 3)
        reshapes = stride > 1 or inputs != outputs
        self.shortcut = _layer(inputs, outputs, 1, stride) if reshapes else None

    def forward(self, maps: Tensor) -> Tensor:
        change = self.second(self.first(maps).relu_())
        return change.add_(self.shortcut(maps) if self.shortcut else maps).relu_()


def backbone(channels: Sequence[int]) -> nn.Sequential:
    """Build a network from `[frames, 1, height, width]` to maps of a quarter of the size."""
    blocks = map(Block, [channels[0], *channels], channels, STRIDES)
    return nn.Sequential(_layer(1, channels[0], 3), nn.ReLU(inplace=True), *blocks)
