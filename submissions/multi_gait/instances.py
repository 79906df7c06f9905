"""Telling people apart pixel by pixel, with spatial embeddings (Neven et al. 2019).

The network gives each pixel a score for being a person, and a point. The points of one person lie
close together, and those of different people lie apart.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from gaitbench.submissions.shared.specks import remove_specks

OUTPUTS = 5  # The score, two offsets from the pixel's position, and two free coordinates.
UNITS = (16, 96)  # The pixels in a unit of x and of y. People are much taller than they are wide.
RADIUS = 1.0
SAMPLES = 300
SEPARATION = 1.6  # The least distance between two people's centres.


def points_of(outputs: Tensor) -> Tensor:
    """Return each pixel's point, `[images, 4, height, width]`."""
    height, width = outputs.shape[2:]
    places = outputs.new_zeros(OUTPUTS - 1, height, width)
    places[0] = torch.arange(width, device=outputs.device) / UNITS[0]
    places[1] = torch.arange(height, device=outputs.device)[:, None] / UNITS[1]
    return outputs[:, 1:] + places


def instance_losses(outputs: Tensor, owners: Tensor) -> dict[str, Tensor]:
    """Return the losses. `owners` numbers each pixel's person from 1, and is 0 elsewhere."""
    inside, most = owners > 0, int(owners.max()) + 1
    mask_loss = functional.binary_cross_entropy_with_logits(outputs[:, 0], inside.float())
    image, owner = inside.nonzero()[:, 0], owners[inside]
    points = points_of(outputs).movedim(1, -1)[inside]
    person = image * most + owner
    areas = torch.bincount(person, minlength=len(owners) * most)
    centres = points.new_zeros(len(areas), points.shape[1]).index_add(0, person, points)
    centres = (centres / areas.clamp(min=1)[:, None]).view(len(owners), most, -1)
    distances = (points[:, None] - centres[image]).square().sum(dim=2)
    # The log-odds that a pixel is a person's are 0 at `RADIUS` from that person's centre.
    odds = 4 * (RADIUS - (distances + 1e-4).sqrt())
    errors = functional.binary_cross_entropy_with_logits(
        odds, functional.one_hot(owner, most).float(), reduction="none"
    )
    present = areas.view(-1, most)[image] > 0
    return {"mask": 4 * mask_loss, "grouping": (errors * present).sum() / max(len(points), 1)}


def group_pixels(inside: np.ndarray, points: np.ndarray, smallest: int) -> np.ndarray:
    """Return a mask for each cluster of the `[height, width, 4]` points that are `inside`."""
    points = points[inside]
    step = len(points) // SAMPLES + 1
    left, centres = points[::step], []
    while len(left) * step >= smallest:
        near = np.square(left[:, None] - left).sum(axis=2) < (RADIUS / 2) ** 2
        densest = near[near.sum(axis=1).argmax()]
        if densest.sum() * step < smallest:
            break
        centres.append(left[densest].mean(axis=0))
        left = left[np.linalg.norm(left - centres[-1], axis=1) > SEPARATION]
    masks = np.zeros((len(centres), *inside.shape), bool)
    if centres:
        distances = np.linalg.norm(points - np.array(centres)[:, None], axis=2)
        masks[:, inside] = (distances == distances.min(axis=0)) & (distances < 2 * RADIUS)
    remove_specks(masks)
    return masks
