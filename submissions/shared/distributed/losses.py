"""The batch-all triplet loss (Hermans, Beyer and Leibe, 2017), over the batch of all workers."""

import torch
from torch import Tensor

from gaitbench.submissions.shared.distributed.collectives import gather


def triplet_loss(embeddings: Tensor, targets: Tensor, margin: float = 0.2) -> Tensor:
    """Penalise each example that is not nearer to its own class than to others, by a margin.

    It first gathers the examples of all workers, so every worker must call it. Each part has its
    own loss. That is the mean over only the triplets that miss the margin, so it does not shrink
    when most triplets become easy.

    Args:
        embeddings: This worker's, as `[examples, channels]` or `[examples, parts, channels]`.
        targets: Their classes, `[examples]`.
        margin: How much farther another class must be, by Euclidean distance.

    Returns:
        The mean of the parts' losses, which is the same on every worker.

    Example:
        ```python
        loss = triplet_loss(self.network(frames), targets)
        ```
    """
    with torch.autocast(embeddings.device.type, enabled=False):
        embeddings, targets = gather(embeddings.float()), gather(targets.to(embeddings.device))
        parts = embeddings.reshape(len(targets), -1, embeddings.shape[-1]).transpose(0, 1)
        parts = parts - parts.mean(dim=1, keepdim=True)  # Centring keeps `cdist` accurate.
        distances = torch.cdist(parts, parts)  # [parts, examples, examples]
    same = targets[:, None] == targets
    anchors, positives = same.clone().fill_diagonal_(False).nonzero(as_tuple=True)
    gaps = distances[:, anchors, positives, None] - distances[:, anchors]  # [parts, pairs, others]
    misses = (gaps + margin).relu() * ~same[anchors]
    return (misses.sum(dim=(1, 2)) / (misses > 0).sum(dim=(1, 2)).clamp(min=1)).mean()
