"""Seeded programs of layers, views and writes, in which every tensor must equal plain torch's."""

import random

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from tests.harness.optimiser.comparing import same, trained


def layers():
    sizes = (4, 8, 16)
    return trained(
        nn.ModuleDict(
            {f"conv4-{size}": nn.Conv2d(size, 8, 3, padding=1) for size in sizes}
            | {f"conv5-{size}": nn.Conv3d(size, 8, 3, padding=1) for size in sizes}
            | {f"norm4-{size}": nn.BatchNorm2d(size) for size in sizes}
            | {f"norm5-{size}": nn.BatchNorm3d(size) for size in sizes}
        )
    )


def step(network, tensors, rng):
    x = rng.choice(tensors[-3:] if rng.random() < 0.8 else tensors)
    other = rng.choice([each for each in tensors if each.shape == x.shape])
    axis, second = rng.randrange(x.ndim), rng.randrange(x.ndim)
    conv, norm = (f"{name}{x.ndim}-{x.shape[1]}" for name in ("conv", "norm"))
    half = max(x.shape[axis] // 2, 1)
    choices = [
        *[lambda: network[conv](x)] * 6 * (conv in network),
        *[lambda: network[norm](x)] * 3 * (norm in network),
        x.relu,
        x.relu_,
        x.contiguous,
        x.clone,
        lambda: F.silu(x, inplace=True),
        lambda: x + other,
        lambda: x.add_(other.clone()),
        lambda: x * other.sigmoid().mean(axis, keepdim=True),
        lambda: x.mul_(0.5),
        lambda: x.transpose(1, 2 if x.ndim == 5 else 1),
        lambda: x.transpose(axis, second),
        lambda: x.narrow(axis, x.shape[axis] - half, half),
        lambda: x[:, :, ::2],
        lambda: torch.cat([x, other], axis) if x.shape[axis] <= 8 else x,
        lambda: x.max(axis, keepdim=True)[0],
        lambda: x.flatten(0, 1) if x.ndim == 5 else x.unflatten(0, (2 - len(x) % 2, -1)),
        lambda: x[-1] if x.ndim == 5 else x[None],
        lambda: (
            F.max_pool2d(x, 3, 1, 1) if x.ndim == 4 else F.max_pool3d(x, (1, 3, 3), 1, (0, 1, 1))
        ),
    ]
    return rng.choice(choices)()


@pytest.mark.parametrize("first_seed", range(0, 300, 100))
def test_random_programs(first_seed):
    network = layers()
    for seed in range(first_seed, first_seed + 100):

        def run(inputs, seed=seed):
            rng = random.Random(seed)
            tensors = [network[f"conv{inputs.ndim}-8"](inputs)]
            for _ in range(14):
                tensors.append(step(network, tensors, rng))
                if rng.random() < 0.7:  # Only layers whose outputs are dropped can be fused.
                    del tensors[-2]
            return [each + 1e-2 for each in rng.sample(tensors, len(tensors))]

        shape = (8, 8, 8, 4) if seed % 2 else (2, 8, 4, 8, 4)
        assert same(run, torch.randn(shape), tolerance=1e-3), seed
