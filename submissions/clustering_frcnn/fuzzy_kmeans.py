"""Fuzzy K-means under a robust distance, on whitened principal components."""

from collections.abc import Iterator
from itertools import islice

import torch
from torch import Tensor, nn

MAX_ITERATIONS, TOLERANCE = 100, 1e-5


def robust_distance(gaps: Tensor, sigma: float) -> Tensor:
    """It is the L1 norm as `sigma` goes to zero, and the squared L2 norm as it grows."""
    return ((1 + sigma) * gaps**2 / (gaps.abs() + sigma)).sum(dim=-1)


def memberships(points: Tensor, centres: Tensor, sigma: float) -> Tensor:
    """Return `[points, clusters]`, which sum to one. A centre has all of a point on it."""
    distances = robust_distance(points[:, None] - centres, sigma)
    nearest = distances.amin(dim=1, keepdim=True)
    shares = torch.where(distances == nearest, 1.0, nearest / distances)
    return shares / shares.sum(dim=1, keepdim=True)


def update_centres(points: Tensor, centres: Tensor, sigma: float) -> Iterator[Tensor]:
    """Yield ever better centres, until they settle."""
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
    """`[boxes, features]` to memberships, with a cluster that starts at each class's mean."""

    mean: Tensor
    axes: Tensor
    centres: Tensor

    def __init__(self, features: Tensor, labels: Tensor, components: int, sigma: float) -> None:
        super().__init__()
        features, self.sigma = features.double(), sigma
        mean = features.mean(dim=0)
        variances, axes = torch.linalg.eigh((features - mean).T @ (features - mean) / len(features))
        # Whitening would blow up the rounding error along an axis on which nothing varies.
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
