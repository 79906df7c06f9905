"""Fuzzy K-means with a robust distance, on whitened principal components."""

from collections.abc import Iterator
from itertools import islice

import torch
from torch import Tensor, nn

MAX_ITERATIONS, TOLERANCE = 100, 1e-5


def robust_distance(gaps: Tensor, sigma: float) -> Tensor:
    """Return the adaptive loss: the L1 norm for a small `sigma`, and squared L2 for a large one."""
    return ((1 + sigma) * gaps**2 / (gaps.abs() + sigma)).sum(dim=-1)


def memberships(points: Tensor, centres: Tensor, sigma: float) -> Tensor:
    """Return how much each point belongs to each cluster, as `[points, clusters]`.

    Each row sums to one. A point that lies exactly on a centre belongs only to that cluster.
    """
    distances = robust_distance(points[:, None] - centres, sigma)
    nearest = distances.amin(dim=1, keepdim=True)
    shares = torch.where(distances == nearest, 1.0, nearest / distances)
    return shares / shares.sum(dim=1, keepdim=True)


def update_centres(points: Tensor, centres: Tensor, sigma: float) -> Iterator[Tensor]:
    """Yield the centres after each iteration, until they stop moving."""
    while True:
        gaps = (points[:, None] - centres).abs()
        shares = memberships(points, centres, sigma)[:, :, None]
        weights = shares**2 * (gaps + 2 * sigma) / (gaps + sigma) ** 2
        totals = weights.sum(dim=0)
        before = centres
        centres = torch.where(totals > 0, (weights * points[:, None]).sum(dim=0) / totals, centres)
        yield centres
        if (centres - before).abs().max() < TOLERANCE:
            return


class FuzzyClusters(nn.Module):
    """Maps `[boxes, features]` to memberships. There is one cluster for each class.

    The constructor fits the clusters. Each starts at the mean of its class.
    """

    mean: Tensor
    axes: Tensor
    centres: Tensor

    def __init__(self, features: Tensor, labels: Tensor, components: int, sigma: float) -> None:
        super().__init__()
        features, self.sigma = features.double(), sigma
        mean = features.mean(dim=0)
        variances, axes = torch.linalg.eigh((features - mean).T @ (features - mean) / len(features))
        # Drop the axes with no variance, because whitening would magnify their rounding error.
        varied = (variances > 1e-10 * variances[-1].clamp(min=1e-10)).nonzero()[-components:, 0]
        axes = axes[:, varied] / variances[varied].sqrt()
        points = (features - mean) @ axes
        centres = torch.stack(
            [points[labels == label].mean(dim=0) for label in torch.unique(labels)]
        )
        if len(varied):
            *_, centres = islice(update_centres(points, centres, sigma), MAX_ITERATIONS)
        for name, value in {"mean": mean, "axes": axes, "centres": centres}.items():
            self.register_buffer(name, value.float())

    def forward(self, features: Tensor) -> Tensor:
        with torch.autocast(features.device.type, enabled=False):
            points = (features.float() - self.mean) @ self.axes
            return memberships(points, self.centres, self.sigma)
