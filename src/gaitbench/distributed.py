"""A sampler, a loss and batch norm for a torch model that trains on several workers.

They use torch's default process group, which `--fit-workers` sets up. Without one they do the same
work in one process, so the same `fit` runs on any number of workers.
"""

from .submissions.shared.distributed import (
    PKSampler,
    average_gradients,
    gather,
    share,
    sync_batch_norm,
    triplet_loss,
)

__all__ = ["PKSampler", "average_gradients", "gather", "share", "sync_batch_norm", "triplet_loss"]
