"""Feature networks by name: any of timm's, torchvision's AlexNet, or LeNet."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any

import timm
import torch
from timm.data.constants import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn
from torchvision.models import alexnet

from gaitbench import GaitbenchError

INPUT_SIDES = {"lenet": 32, "alexnet": 227}
DEFAULT_SIDE = 224


class Backbone(nn.Module):
    """Maps `[images, 1 or 3, height, width]` in 0..1 to features, `[images, self.width]`.

    It resizes the images to a square, and normalises them as its weights expect.
    """

    mean: Tensor
    deviation: Tensor

    def __init__(self, name: str, side: int | None = None, pretrained: bool = True) -> None:
        super().__init__()
        check_backbone(name)
        self.side = side or INPUT_SIDES.get(name, DEFAULT_SIDE)
        with explain_download_errors(name, pretrained):
            self.body, mean, deviation = _create(name, self.side, pretrained)
        self.register_buffer("mean", torch.tensor(mean).view(-1, 1, 1))
        self.register_buffer("deviation", torch.tensor(deviation).view(-1, 1, 1))
        try:
            with torch.no_grad():
                self.width: int = self.eval()(torch.zeros(1, 1, self.side, self.side)).shape[1]
        except (RuntimeError, AssertionError):
            raise GaitbenchError(
                f"{name} can't take images of {self.side} pixels. Try: --set side={DEFAULT_SIDE}"
            ) from None
        self.to(memory_format=torch.channels_last)

    def forward(self, images: Tensor) -> Tensor:
        if images.shape[2:] != (self.side, self.side):
            images = nn.functional.interpolate(images, self.side, mode="bilinear", antialias=True)
        # This also broadcasts a grey image to three channels.
        images = (images - self.mean) / self.deviation
        return self.body(images.contiguous(memory_format=torch.channels_last))


@contextmanager
def explain_download_errors(name: str, pretrained: bool) -> Iterator[None]:
    """Turn a failure to download a backbone's weights into a clear error."""
    try:
        yield
    except (OSError, RuntimeError) as error:
        if not pretrained:
            raise
        cause = str(error).strip().partition("\n")[0]
        raise GaitbenchError(
            f"Can't get the weights of {name}: {cause:.200}\n"
            "Check the name and the connection, or add: --set pretrained=False"
        ) from None


def check_backbone(name: str) -> None:
    """Raise an error, with suggestions, if there is no backbone of this name."""
    if name not in INPUT_SIDES and not timm.is_model(name):
        near = get_close_matches(name, [*INPUT_SIDES, *timm.list_models()])
        raise GaitbenchError(
            f"There is no backbone {name}. Give lenet, alexnet or a name from timm.list_models(), "
            f"such as {' or '.join(near) or 'resnet18'}."
        )
    if name not in INPUT_SIDES:
        try:
            timm.models.get_pretrained_cfg(name)
        except RuntimeError:
            tags = timm.list_pretrained(f"{name.partition('.')[0]}.*")
            raise GaitbenchError(
                f"timm has no weights called {name}. It has: {', '.join(tags) or 'none'}."
            ) from None


def pretraining_data(name: str, pretrained: bool) -> list[str]:
    """Return the data that a backbone was pretrained on, for a model's `trained_on`."""
    if not pretrained or name == "lenet":
        return []
    if name == "alexnet":
        return ["ImageNet"]
    tag = getattr(timm.models.get_pretrained_cfg(name), "tag", None) or "default"
    return ["ImageNet" if re.search(r"in\d+k", tag) else f"the data of timm's {tag} weights"]


def _create(name: str, side: int, pretrained: bool) -> tuple[nn.Module, Any, Any]:
    """Return a network without its last layer, and the mean and deviation of its input."""
    if name == "lenet":
        return _lenet(), [0.0] * 3, [1.0] * 3
    network: Any
    if name == "alexnet":
        network = alexnet(weights="DEFAULT" if pretrained else None, progress=False)
        network.classifier[-1] = nn.Identity()
        return network, IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
    fixed = getattr(timm.models.get_pretrained_cfg(name), "fixed_input_size", False)
    sized: dict[str, Any] = {"img_size": side} if fixed else {}
    network = timm.create_model(name, pretrained, num_classes=0, **sized)
    return network, network.pretrained_cfg["mean"], network.pretrained_cfg["std"]


def _lenet() -> nn.Module:
    """Build LeNet-5 in its modern form, with ReLU and max pooling. It has no pretrained weights."""
    return nn.Sequential(
        *(nn.Conv2d(3, 6, 5), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(6, 16, 5), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.LazyLinear(120), nn.ReLU(), nn.Linear(120, 84), nn.ReLU()),
    )
