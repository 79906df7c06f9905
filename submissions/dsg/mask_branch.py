"""A mask branch that reads the pixels around each box, so its masks are as fine as the image.

Mask R-CNN's own branch reads the backbone's maps, and draws 28x28 cells. With a small backbone and
minutes of training, that loses the outline by which a person is recognised.
"""

from collections.abc import Callable

import cv2
import numpy as np
import torch
from scipy.special import expit
from torch import Tensor
from torch.nn import functional

from gaitbench import Detections, TrainingFrame, TrainingFrames
from gaitbench.submissions.shared.crowding import crowded_crop
from gaitbench.submissions.shared.specks import remove_specks
from gaitbench.submissions.shared.unet import UNet, train_unet

WINDOW = (144, 96)  # The height and width of the network's input.
BOX = (112, 112)  # A box is scaled to fit in this height and width.
WINDOWS_PER_STEP = 8
JITTER = 3.0  # The standard deviation, in pixels, of the errors that training adds to a box.
SMALLEST = 150  # The fewest pixels of a person in a training crop.
SLIVER = 0.05  # A mask is dropped if it fills less than this share of its box.


def people_in(owners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the masks and the boxes of the people in a training crop."""
    masks = owners == np.arange(1, int(owners.max()) + 1)[:, None, None]
    remove_specks(masks)
    masks = masks[masks.sum(axis=(1, 2)) >= SMALLEST]
    boxes = np.reshape([cv2.boundingRect(mask.view(np.uint8)) for mask in masks], (-1, 4))
    return masks, np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]]).astype(np.float32)


def window_zoom(image: np.ndarray, box: np.ndarray) -> float:
    """Return the factor that fits a box into `BOX`."""
    return float(1 / max(*((box[2:] - box[:2]) / BOX[::-1]), 1e-2))


def network_input(window: np.ndarray, boxes: np.ndarray, own: int) -> np.ndarray:
    """Return `[height, width, 5]`: the colours, the box to segment, and all the other boxes."""
    drawn = np.zeros((*WINDOW, 2), np.float32)
    for number, (left, top, right, bottom) in enumerate(boxes.round().clip(0).astype(int)):
        drawn[top:bottom, left:right, int(number != own)] = 1
    return np.dstack([window / np.float32(64) - 2, drawn])


class MaskBranch(UNet):
    """Gives each pixel two log-odds: that it shows the box's person, and that it shows anyone."""

    def __init__(self) -> None:
        super().__init__(5, 2, (16, 32, 64, 96))

    def fit(self, train: TrainingFrames, frame: Callable[[int], TrainingFrame], steps: int) -> None:
        def example(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
            image, owners = crowded_crop(frame, len(train), rng, WINDOW, (0.9, 1.1), window_zoom)
            masks, boxes = people_in(owners)
            # Any person near the middle may be the one to segment.
            offsets = abs(boxes[:, 0] + boxes[:, 2] - WINDOW[1]) + rng.uniform(0, 80, len(boxes))
            own = np.argsort(offsets)[:1]
            # The detector misses some of the others, and finds some people twice.
            chances = np.where(np.arange(len(boxes)) == own, 0.2, 0.7)
            shown = np.vstack([boxes[own], boxes[rng.random(len(boxes)) < chances]])
            shown += rng.normal(0, JITTER, shown.shape)
            return network_input(image, shown, 0), np.stack([masks[own].any(axis=0), owners > 0])

        def batch(step: int, rng: np.random.Generator) -> list[Tensor]:
            examples = [example(rng) for _ in range(WINDOWS_PER_STEP)]
            return [torch.from_numpy(np.stack(part)) for part in zip(*examples, strict=True)]

        def losses(examples: list[Tensor]) -> dict[str, Tensor]:
            logits = self(examples[0].movedim(3, 1))
            return {
                "loss": functional.binary_cross_entropy_with_logits(logits, examples[1].float())
            }

        train_unet(train, self, steps, batch, losses, stage="masks", mixed=True)

    def log_odds(self, image: np.ndarray, boxes: np.ndarray) -> np.ndarray:
        """Return `[boxes, height, width, 2]`, at the size of the image."""
        odds = np.zeros((len(boxes), *image.shape[:2], 2), np.float32)
        device = next(self.parameters()).device
        for own, box in enumerate(boxes):
            zoom = window_zoom(image, box)
            shift = np.array(WINDOW[::-1]) / 2 - zoom * (box[:2] + box[2:]) / 2
            warp = np.column_stack([zoom * np.eye(2), shift])
            window = cv2.warpAffine(image, warp, WINDOW[::-1], borderMode=cv2.BORDER_REPLICATE)
            given = torch.from_numpy(network_input(window, zoom * boxes + np.tile(shift, 2), own))
            found = self(given[None].to(device).movedim(3, 1))[0].movedim(0, 2).float().cpu()
            back = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
            odds[own] = cv2.warpAffine(
                found.numpy(), warp, image.shape[1::-1], flags=back, borderValue=(-20, -20)
            )
        return odds


def separate_people(odds: np.ndarray, boxes: np.ndarray, scores: np.ndarray) -> Detections:
    """Turn the boxes' `log_odds` into masks that don't overlap, with one for each person.

    The boxes of two people can overlap as much as two boxes of one person do. So repeats are found
    by their masks: a box is dropped if better boxes have taken half of its pixels.
    """
    own, anyone = odds[..., 0], odds[..., 1]
    masks = own > 0
    areas = np.count_nonzero(masks, axis=(1, 2))
    certainty = [expit(each[mask]).sum() for each, mask in zip(own, masks, strict=True)]
    scores = scores * certainty / areas.clip(1)
    large = areas > SLIVER * (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)
    kept, taken = [], np.zeros(masks.shape[1:], bool)
    for index in np.argsort(-scores, kind="stable"):
        if large[index] and np.count_nonzero(masks[index] & taken) < areas[index] / 2:
            kept.append(index)
            taken |= masks[index]
    # A pixel that shows someone goes to its likeliest owner, even if that is somewhat in doubt.
    own = own[kept]
    masks = (own == own.max(axis=0, initial=-1)) & (anyone[kept] > 0)
    remove_specks(masks)
    left = masks.any(axis=(1, 2))
    return Detections(masks=masks[left], scores=scores[kept][left])
