"""Trains a detector with torchvision's interface: a list of images and a list of targets."""

from collections.abc import Callable
from functools import cache
from typing import Annotated, Any, Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from gaitbench import TrainingFrame, TrainingFrames, TrainingSet
from gaitbench.submissions.shared.images import CACHE_BYTES
from gaitbench.submissions.shared.training_loop import (
    batch_indices,
    fast_precision,
    run_training,
)

Optimiser = Literal["sgd", "adamw"]
Side = Annotated[int, Field(ge=32, le=4096)]
Threshold = Annotated[float, Field(ge=0, le=1)]
Example = tuple[Tensor, dict[str, Tensor]]
"""An image, `[3, height, width]` in 0..1, with its `boxes`, `labels` and perhaps `masks`."""


def image_tensor(image: np.ndarray, device: str = "cpu") -> Tensor:
    """Convert a uint8 RGB image to `[3, height, width]` in 0..1."""
    return torch.from_numpy(image).to(device).permute(2, 0, 1) / 255


def as_example(frame: TrainingFrame) -> Example:
    target = {
        "boxes": torch.from_numpy(frame.truth.boxes).float(),
        "labels": torch.from_numpy(frame.truth.labels).long(),
    }
    if frame.truth.masks is not None:
        target["masks"] = torch.from_numpy(frame.truth.masks).byte()
    return image_tensor(frame.image), target


def cached_frames(train: TrainingFrames) -> Callable[[int], TrainingFrame]:
    """Return a function that gets a training frame. If all fit in memory, each is decoded once."""
    fits = len(train) and 4 * train[0].image.nbytes * len(train) <= CACHE_BYTES
    return cache(train.__getitem__) if fits else train.__getitem__


def inference_precision(device: str, bfloat16: bool) -> str:
    """Return a model's `precision`: bfloat16 if it is asked for and the device supports it."""
    fast = fast_precision(torch.device(device)) is torch.bfloat16
    return "bfloat16" if bfloat16 and fast else "float32"


def mirrored(example: Example) -> Example:
    image, target = example
    boxes = target["boxes"].clone()
    boxes[:, [0, 2]] = image.shape[-1] - boxes[:, [2, 0]]
    masks = {"masks": target["masks"].flip(-1)} if "masks" in target else {}
    return image.flip(-1), target | {"boxes": boxes} | masks


def train_detector(
    train: TrainingFrames | TrainingSet,
    network: nn.Module,
    example: Callable[[int], Example],
    *,
    count: int,
    batch: int,
    steps: int,
    optimiser: Optimiser,
    rate: float,
    stage: str = "",
) -> None:
    """Train a detector on `count` examples. Each is mirrored with a probability of one half.

    The learning rate has a short warm-up. With `"sgd"` it then stays constant, as in the papers.
    With `"adamw"` it falls along a cosine, which learns more in a few hundred steps.
    """
    seed, learning = torch.initial_seed(), [p for p in network.parameters() if p.requires_grad]
    warming = min(steps // 10, 500) + 1

    def draw(step: int, rng: np.random.Generator) -> list[list[Any]]:
        drawn = map(example, batch_indices(count, batch, step, seed).tolist())
        examples = [mirrored(each) if rng.random() < 0.5 else each for each in drawn]
        return [list(side) for side in zip(*examples, strict=True)]

    def share(step: int) -> float:
        falling = (1 + np.cos(np.pi * step / steps)) / 2 if optimiser == "adamw" else 1.0
        return min((step + 1) / warming, falling)

    run_training(
        train,
        network,
        torch.optim.AdamW(learning, rate, fused=True)
        if optimiser == "adamw"
        else torch.optim.SGD(learning, rate, momentum=0.9),
        steps=steps,
        batch=draw,
        losses=lambda examples: {"loss": torch.stack([*network(*examples).values()]).sum()},
        rate=share,
        stage=stage,
        clip=5.0,
    )


def keep_float32(*modules: nn.Module) -> None:
    """Make these modules return float32 under autocast. bfloat16 is too coarse for box corners."""
    for module in modules:
        module.register_forward_hook(_to_float32)


def _to_float32(module: nn.Module, inputs: Any, outputs: Any) -> Any:
    return tree_map_only(Tensor, Tensor.float, outputs)
