"""Class-balanced batches (P x K sampling), so that every example has a match in its batch."""

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from gaitbench import GaitbenchError
from gaitbench.submissions.shared.distributed.collectives import share

Indices = NDArray[np.int64]


class PKSampler:
    """Draws batches of P subjects with K walks each, and splits each batch among the workers.

    A batch depends only on the run's seed and the step. So it is the same for any number of
    workers, and after a fit has resumed. If there are fewer than P subjects, it takes them all. A
    subject's walks repeat only if it has fewer than K.

    Args:
        targets: The class of each walk, such as `train.targets`.
        p: The subjects in a batch, for all workers together.
        k: The walks of each subject.

    Example:
        ```python
        sampler = PKSampler(train.targets, p=8, k=16)
        batches = map(sampler.share, range(steps))
        loader = DataLoader(train, batch_sampler=batches, collate_fn=list)
        ```
    """

    def __init__(self, targets: ArrayLike, p: int, k: int) -> None:
        if min(p, k) < 1:
            raise GaitbenchError(f"A batch can't have {p} x {k} walks. Make p and k 1 or more.")
        order = np.argsort(targets, kind="stable")
        self._members = np.split(order, np.unique(targets, return_counts=True)[1].cumsum()[:-1])
        self._classes, self._each = min(p, len(self._members)), k
        self._seed = torch.initial_seed()

    def share(self, step: int) -> list[int]:
        """Return this worker's part of a step's batch.

        Args:
            step: The step's number, from 0.

        Returns:
            Indices into `targets`.
        """
        return share(self.draw(np.random.default_rng([self._seed, step]))).tolist()

    def draw(self, rng: np.random.Generator) -> Indices:
        """Return a whole batch, subject by subject, for you to split with the function `share`.

        Args:
            rng: A generator that is in the same state on every worker.

        Returns:
            Indices into `targets`.
        """
        chosen = rng.choice(len(self._members), self._classes, replace=False)
        return np.concatenate([sample_evenly(self._members[c], self._each, rng) for c in chosen])


def sample_evenly(pool: Indices, count: int, rng: np.random.Generator) -> Indices:
    """Draw `count` items at random. No item repeats until the whole pool has been drawn."""
    return np.resize(rng.permutation(pool), count)
