"""Batch norm with the statistics of all workers. Unlike torch's, it also runs on a CPU."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import batch_norm

from gaitbench.submissions.shared.distributed.collectives import gather_alike, world_size

BatchNorm = nn.BatchNorm1d | nn.BatchNorm2d | nn.BatchNorm3d


@contextmanager
def sync_batch_norm(network: nn.Module) -> Iterator[None]:
    """Make a network's batch norms use the statistics of all workers' examples, in this block.

    The layers are not replaced, so the network is saved and tested as it is. Layers in evaluation
    mode work as usual, and so do all layers if there is one worker.

    Args:
        network: A module with `BatchNorm1d`, `BatchNorm2d` or `BatchNorm3d` layers.

    Yields:
        Nothing.

    Example:
        ```python
        with sync_batch_norm(self.network):
            embeddings = self.network(frames)
        ```
    """
    layers = network.modules() if world_size() > 1 else ()
    norms = [layer for layer in layers if isinstance(layer, BatchNorm)]
    for norm in norms:
        # A subclass's own `forward` may do more than normalise, as timm's do.
        if type(norm).forward is not nn.BatchNorm2d.forward:
            raise TypeError(f"sync_batch_norm can't replace the forward of {type(norm).__name__}.")
    for norm in norms:
        vars(norm)["forward"] = partial(_forward, norm)
    try:
        yield
    finally:
        for norm in norms:
            vars(norm).pop("forward", None)


def _forward(norm: BatchNorm, maps: Tensor) -> Tensor:
    if not norm.training or world_size() == 1:
        return type(norm).forward(norm, maps)
    own = _Moments.apply(maps)
    count = own.new_full((1, own.shape[1]), maps.numel() // maps.shape[1])
    counts, means, variances = gather_alike(torch.cat([count, own])).unbind(1)
    total = counts.sum(0)
    mean = (counts * means).sum(0) / total
    variance = (counts * (variances + (means - mean).square())).sum(0) / total
    _update_running_statistics(norm, mean.detach(), (variance * total / (total - 1)).detach())

    # torch's fast kernel gives no gradient for statistics that it is handed. So it gets constants,
    # and the gradient reaches the statistics through a scale that equals 1 and a shift of 0.
    fixed_mean, fixed_variance = mean.detach(), variance.detach()
    factor = (variance + norm.eps).rsqrt() * (norm.weight if norm.affine else 1)
    scale = factor * (fixed_variance + norm.eps).sqrt()
    shift = factor * (fixed_mean - mean) + (0 if norm.bias is None else norm.bias)
    return batch_norm(maps, fixed_mean, fixed_variance, scale, shift, eps=norm.eps)


def _update_running_statistics(norm: Any, mean: Tensor, variance: Tensor) -> None:
    if norm.track_running_stats:
        norm.num_batches_tracked += 1
        step = 1 / norm.num_batches_tracked.item() if norm.momentum is None else norm.momentum
        norm.running_mean.lerp_(mean.to(norm.running_mean), step)
        norm.running_var.lerp_(variance.to(norm.running_var), step)


class _Moments(torch.autograd.Function):
    """Each channel's mean and variance, `[2, channels]`, in at least float32.

    It is `torch.var_mean` with batch norm's kernels, which are faster and copy no 16-bit maps.
    """

    @staticmethod
    def forward(context: Any, maps: Tensor) -> Tensor:
        dtype = torch.promote_types(maps.dtype, torch.float32)
        unused = maps.new_zeros(2, maps.shape[1], dtype=dtype)  # It sets the type of the result.
        mean, variance = torch.batch_norm_update_stats(maps, unused[0], unused[1], 0.0)
        context.save_for_backward(maps, mean)
        return torch.stack([mean, variance])

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        maps, mean = context.saved_tensors
        of_mean, of_variance = gradient.contiguous() / (maps.numel() // maps.shape[1])
        # This is (maps - mean) * 2 * of_variance + of_mean. The variance and eps add up to 1.
        return batch_norm(maps, mean, torch.zeros_like(mean), 2 * of_variance, of_mean, eps=1.0)
