"""Splitting a batch among the workers of a fit, and joining what they compute.

Training minimises the mean of the workers' losses. So a value that several workers use gets the sum
of their gradients, and `average_gradients` then divides by the number of workers.
"""

from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor, nn

from gaitbench import GaitbenchError

Batch = TypeVar("Batch", bound=Any)


def rank() -> int:
    """Return this worker's number among those of the fit, from 0."""
    return dist.get_rank() if world_size() > 1 else 0


def world_size() -> int:
    """Return the number of workers in the fit."""
    return dist.get_world_size() if dist.is_available() and dist.is_initialized() else 1


def share(batch: Batch) -> Batch:
    """Return this worker's part of a batch that every worker has.

    The parts follow each other in the order of the ranks. Their sizes differ by at most one.

    Args:
        batch: A list, an array or a tensor, with at least one item for each worker.

    Returns:
        A slice of it. With one worker, that is all of it.

    Example:
        ```python
        order = np.random.default_rng(step).permutation(len(train))[:128]
        walks = [train[index] for index in share(order)]
        ```
    """
    size, workers = len(batch), world_size()
    if size < workers:
        raise GaitbenchError(
            f"A batch of {size} can't be split among {workers} workers. "
            "Use a larger batch, or fewer --fit-workers."
        )
    return batch[size * rank() // workers : size * (rank() + 1) // workers]


def gather(rows: Tensor) -> Tensor:
    """Join the rows of all workers, in the order of their ranks. Gradients flow back to each.

    Every worker must call it. They may have different numbers of rows.

    Args:
        rows: This worker's tensor, `[rows, ...]`.

    Returns:
        The same tensor on every worker, `[all rows, ...]`.

    Example:
        ```python
        loss = gather(cross_entropy(logits, targets, reduction="none")).mean()
        ```
    """
    if world_size() == 1:
        return rows
    counts = gather_alike(torch.tensor(len(rows), device=rows.device)).tolist()
    return _gather(rows, sum(counts[: rank()]), sum(counts[rank() + 1 :]))


def gather_alike(values: Tensor) -> Tensor:
    """Stack a tensor that has the same shape on every worker. It takes one exchange."""
    return _gather(values[None], rank(), world_size() - rank() - 1)


def _gather(rows: Tensor, before: int, after: int) -> Tensor:
    """Put zeros in place of the other workers' rows, and add up the workers' tensors."""
    first, last = (rows.new_zeros(count, *rows.shape[1:]) for count in (before, after))
    return _Sum.apply(torch.cat([first, rows, last]))


class _Sum(torch.autograd.Function):
    """The sum of a tensor over all workers: a differentiable all-reduce."""

    @staticmethod
    def forward(context: Any, values: Tensor) -> Tensor:
        values = values.clone(memory_format=torch.contiguous_format)
        dist.all_reduce(values)
        return values

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        return _Sum.apply(gradient)


def average_gradients(network: nn.Module) -> None:
    """Give every worker the mean of all workers' gradients. Call it after `backward`.

    It does the job of torch's `DistributedDataParallel`, which you may use instead. Every worker
    must call it, and must have used the same parameters.

    Args:
        network: A module with all the parameters that are trained.

    Example:
        ```python
        loss.backward()
        average_gradients(self.network)
        optimiser.step()
        ```
    """
    gradients = [weight.grad for weight in network.parameters() if weight.grad is not None]
    if world_size() == 1 or not gradients:
        return
    means = torch.cat([gradient.flatten() for gradient in gradients]).div_(world_size())
    dist.all_reduce(means)
    parts = torch.split(means, [gradient.numel() for gradient in gradients])
    for gradient, mean in zip(gradients, parts, strict=True):
        gradient.copy_(mean.view_as(gradient))
