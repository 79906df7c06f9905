"""Runs several walks in one call, joined along the frame axis as OpenGait's own batches are.

Such a pack comes with its walks' lengths, `seqL`. A model that ignores them, or that convolves
over time before it reads them, mixes neighbouring walks. So each pack also holds a guard: a false
walk whose frames are all NaN. Whatever the weights are, arithmetic spreads NaN to every value that
depends on it. The outputs of a pack are used only if those of the real walks are still finite.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

PICTURES = {"silhouettes", "parsing", "skeleton_maps", "depth"}
"""The inputs that may be packed. A model may turn others into indices, where NaN stops a GPU."""
FRAMES_STEP = 64
"""On a GPU, the guard fills a pack to a multiple of this. cuDNN is slow to plan for a new size."""
TOLERATED = 1e-3
"""A share of the distance between two walks. float32's rounding is about a hundredth of this."""


class Batch(NamedTuple):
    """What an OpenGait model is called with. Each input is `[1, frames, ...]`."""

    inputs: list[Tensor]
    subjects: Tensor
    types: list[str]
    views: list[str]
    lengths: Tensor


Forward = Callable[[Any], Tensor]
"""Calls a model on a batch, and returns its outputs, `[walks, ...]`."""


def run_packed(forward: Forward, walks: Sequence[Any]) -> Tensor | None:
    """Return the outputs for several batches of one walk each, or None if the walks were mixed."""
    first, *others = batches = [Batch(*walk) for walk in walks]
    frames = sum(batch.inputs[0].shape[1] for batch in batches)
    length = FRAMES_STEP - frames % FRAMES_STEP if first.inputs[0].is_cuda else 1
    guard = first._replace(
        inputs=[each.new_full((1, length, *each.shape[2:]), torch.nan) for each in first.inputs],
        lengths=torch.full_like(first.lengths, length),
    )
    # The guard has a walk on each side, since a model may look only back or only ahead.
    outputs = forward(_joined([first, guard, *others]))
    real = torch.cat([outputs[:1], outputs[2:]])
    return real if len(real) == len(walks) and real.isfinite().all() else None


def allows_packing(forward: Forward, first: Any, second: Any) -> bool:
    """Tell whether two walks get the same outputs from a pack as they get alone.

    This finds what the guard can't, such as a use of a frame's position in the pack, or of chance.
    It runs in float32, so that rounding hides no difference.
    """
    try:
        with torch.autocast(first[0][0].device.type, enabled=False):
            if (packed := run_packed(forward, [first, second])) is None:
                return False
            alone = torch.cat([forward(first), forward(second)])
        return bool((packed - alone).norm() < TOLERATED * (alone[0] - alone[1]).norm())
    except torch.OutOfMemoryError:
        raise
    except Exception:  # Some models refuse a pack, as GaitGL does, and some samplers give no seqL.
        return False


def _joined(batches: Sequence[Batch]) -> Batch:
    inputs, subjects, types, views, lengths = zip(*batches, strict=True)
    return Batch(
        [torch.cat(each, dim=1) for each in zip(*inputs, strict=True)],
        torch.cat(subjects),
        [kind for (kind,) in types],
        [view for (view,) in views],
        torch.cat(lengths, dim=1),
    )
