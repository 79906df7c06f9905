"""The batch-all triplet loss (Hermans, Beyer and Leibe, 2017), taken for each part."""

import torch
from torch import Tensor


def triplet_loss(embeddings: Tensor, targets: Tensor, margin: float = 0.2) -> Tensor:
    """Ask each example to be nearer to its own class than to any other, by a margin.

    `embeddings` is `[examples, channels]` or `[examples, parts, channels]`. A part's loss is the
    mean over the triplets that miss the margin, so it doesn't fade as most become easy.
    """
    with torch.autocast(embeddings.device.type, enabled=False):
        parts = embeddings.float().reshape(len(targets), -1, embeddings.shape[-1]).transpose(0, 1)
        parts = parts - parts.mean(dim=1, keepdim=True)  # An offset would cost `cdist` its digits.
        distances = torch.cdist(parts, parts)  # [parts, examples, examples]
    same = targets[:, None] == targets
    anchors, positives = same.clone().fill_diagonal_(False).nonzero(as_tuple=True)
    gaps = distances[:, anchors, positives, None] - distances[:, anchors]  # [parts, pairs, others]
    misses = (gaps + margin).relu() * ~same[anchors]
    return (misses.sum(dim=(1, 2)) / (misses > 0).sum(dim=(1, 2)).clamp(min=1)).mean()
