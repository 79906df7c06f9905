"""The built-in networks' training loop, with mixed precision, curves and checkpoints.

Every random choice in a step is seeded by the step's number. So a fit that resumes from a
checkpoint ends with the same weights as one that was never stopped.
"""

import math
import random
import sys
import time
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only
from torch.utils.data import DataLoader, Dataset

from gaitbench import GaitbenchError, TrainingFrames, TrainingSet
from gaitbench.submissions.shared.distributed import average_gradients, sync_batch_norm
from gaitbench.submissions.shared.distributed.collectives import rank, world_size

CHECKPOINT_SECONDS = 60.0
GPU_LOADERS = 4 if sys.platform == "linux" else 0
"""Loader processes for a GPU. They must be forked, because `batch` is often a closure."""

Batch = Callable[[int, np.random.Generator], Any]
"""Takes a step's number and its random generator, and returns tensors in tuples, lists or dicts.

With a GPU it runs in other processes, so it must use only the CPU and keep no state.
"""


class _Steps(Dataset[Any]):
    def __init__(self, batch: Batch, seed: int) -> None:
        self.batch, self.seed = batch, seed

    def __getitem__(self, step: int) -> Any:
        _seed(self.seed, step, "batch")
        return self.batch(step, np.random.default_rng([self.seed, step]))


def run_training(
    train: TrainingSet | TrainingFrames,
    network: nn.Module,
    optimiser: torch.optim.Optimizer,
    *,
    steps: int,
    batch: Batch,
    losses: Callable[[Any], Mapping[str, Tensor]],
    rate: Callable[[int], float] = lambda step: 1.0,
    stage: str = "",
    mixed: bool = True,
    clip: float | None = None,
    after: Callable[[int], None] | None = None,
    distributed: bool = False,
) -> None:
    """Minimise the sum of the losses, and resume from the last checkpoint if there is one.

    Args:
        train: The training set. It receives the curves, and its folder holds the checkpoint.
        network: The module to train. The checkpoint holds its whole state.
        optimiser: An optimiser of the network's weights.
        steps: The number of steps in the whole run.
        batch: Makes the examples of a step.
        losses: Takes those examples, on the network's device, and returns losses by name.
        rate: Returns the factor that multiplies the learning rate at a step.
        stage: A name for the checkpoint and the curves, if one `fit` trains several networks.
        mixed: Whether to use 16 bits on a device that supports them.
        clip: The largest norm of the gradient.
        after: Called after each step with the number of steps done. Keep any state that it needs
            in `network`, so that the checkpoint saves it.
        distributed: Whether `batch` returns only this worker's share of the examples, and `losses`
            are those of all workers' examples. Only then can the fit have several workers.
    """
    if world_size() > 1 and not distributed:
        raise GaitbenchError("This model trains on one worker only. Leave --fit-workers out.")
    device, seed = next(network.parameters()).device, torch.initial_seed()
    precision = fast_precision(device) if mixed else None
    scaler = torch.GradScaler(device.type, enabled=precision is torch.float16)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: float(rate(step)) if step < steps else 0.0
    )
    parts: list[Any] = [network, optimiser, schedule, scaler]
    file = train.folder / f"{stage or 'network'}.checkpoint"
    if file.exists():
        for part, state in zip(parts, torch.load(file, "cpu", weights_only=True), strict=True):
            part.load_state_dict(state)
    remaining, saved = range(schedule.last_epoch, steps), time.monotonic()
    loaders = GPU_LOADERS if device.type == "cuda" else 0
    loader = DataLoader(
        _Steps(batch, seed),
        batch_size=None,
        sampler=remaining,
        collate_fn=_unchanged,
        num_workers=loaders,
        multiprocessing_context="fork" if loaders else None,
        pin_memory=device.type == "cuda",
    )
    network.train()
    for step, examples in zip(remaining, loader, strict=True):
        _seed(seed, step, f"losses {rank()}" if rank() else "losses")  # Each has its own dropout.
        examples = tree_map_only(Tensor, lambda t: t.to(device, non_blocking=True), examples)
        with autocast(device, precision), sync_batch_norm(network):
            step_losses = losses(examples)
        total = torch.stack([loss.float() for loss in step_losses.values()]).sum()
        # In float16 the loss sometimes overflows. The scaler then skips that step.
        if not scaler.is_enabled() and not math.isfinite(total.item()):
            raise GaitbenchError(
                f"Training diverged: the {stage or 'network'}'s loss is {total.item()} at step "
                f"{step + 1}. Set a lower learning rate."
            )
        optimiser.zero_grad()
        scaler.scale(total).backward()  # type: ignore[no-untyped-call]
        average_gradients(network)
        if clip is not None:
            scaler.unscale_(optimiser)
            nn.utils.clip_grad_norm_(network.parameters(), clip)
        scaler.step(optimiser)
        scaler.update()
        schedule.step()
        named = {f"{stage} {name}".strip(): loss for name, loss in step_losses.items()}
        train.report(step=step + 1, total=steps, **named)
        if after:
            after(step + 1)
        if rank() == 0 and (step + 1 == steps or time.monotonic() - saved > CHECKPOINT_SECONDS):
            torch.save([part.state_dict() for part in parts], file.with_suffix(".partial"))
            file.with_suffix(".partial").replace(file)
            saved = time.monotonic()
    network.eval()
    _seed(seed, steps, "end")  # The next stage gets the same random state, resumed or not.
    torch.manual_seed(seed)


def _seed(seed: int, step: int, purpose: str) -> None:
    random.seed(f"{seed} {step} {purpose}")  # This also seeds each training walk's `rng`.
    np.random.seed(random.getrandbits(32))  # noqa: NPY002 (libraries draw from the global one)
    # `torch.manual_seed` formats a traceback for each unused kind of device, in some milliseconds.
    torch.default_generator.manual_seed(number := random.getrandbits(63))
    if torch.cuda.is_initialized():  # type: ignore[no-untyped-call]
        torch.cuda.manual_seed_all(number)


def fast_precision(device: torch.device) -> torch.dtype | None:
    """Return the 16-bit type that a device supports in hardware, or None."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float16
    able = torch.cpu.get_capabilities()
    return torch.bfloat16 if able.get("avx512_bf16") or able.get("amx_bf16") else None


def autocast(device: torch.device, precision: torch.dtype | None) -> torch.autocast:
    """Return a context that computes in `precision`. With None, it stays in float32."""
    return torch.autocast(device.type, precision, enabled=precision is not None)


def steps_per_epoch(count: int, size: int) -> int:
    """Return how many batches make one pass over `count` examples."""
    return max(count // size, 1)


def total_steps(count: int, size: int, epochs: int, most: int | None) -> int:
    """Return the steps in `epochs` passes over `count` examples, but no more than `most`."""
    steps = epochs * steps_per_epoch(count, size)
    return steps if most is None else min(steps, most)


def linear_decay(step: int, steps: int) -> float:
    """Return a factor for the learning rate, which falls in a straight line from 1 to 0."""
    return 1 - step / max(steps, 1)


def batch_indices(count: int, size: int, step: int, seed: int) -> np.ndarray:
    """Return the indices of a step's examples. Each epoch shuffles the examples again.

    Read `seed` from `torch.initial_seed()` before `run_training`, which changes it at each step.
    """
    epoch, place = divmod(step, steps_per_epoch(count, size))
    return _order(count, epoch, seed)[place * size : (place + 1) * size]


@lru_cache(maxsize=1)
def _order(count: int, epoch: int, seed: int) -> np.ndarray:
    return np.random.default_rng([seed, epoch, count]).permutation(count)


def _unchanged(examples: Any) -> Any:
    return examples
