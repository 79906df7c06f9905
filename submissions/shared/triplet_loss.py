"""The batch-all triplet loss (Hermans, Beyer and Leibe, 2017)."""

import torch
from torch import Tensor


def triplet_loss(embeddings: Tensor, targets: Tensor, margin: float = 0.2) -> Tensor:
    """Penalise each example that is not nearer to its own class than to others, by a margin.

    `embeddings` is `[examples, channels]` or `[examples, parts, channels]`. Each part has its own
    loss. It is the mean over only the triplets that miss the margin, so it does not shrink when
    most triplets become easy.
    """
    with torch.autocast(embeddings.device.type, enabled=False):
        parts = embeddings.float().reshape(len(targets), -1, embeddings.shape[-1]).transpose(0, 1)
        parts = parts - parts.mean(dim=1, keepdim=True)  # Centring keeps `cdist` accurate.
        distances = torch.cdist(parts, parts)  # [parts, examples, examples]
    same = targets[:, None] == targets
    anchors, positives = same.clone().fill_diagonal_(False).nonzero(as_tuple=True)
    gaps = distances[:, anchors, positives, None] - distances[:, anchors]  # [parts, pairs, others]
    misses = (gaps + margin).relu() * ~same[anchors]
    return (misses.sum(dim=(1, 2)) / (misses > 0).sum(dim=(1, 2)).clamp(min=1)).mean()
