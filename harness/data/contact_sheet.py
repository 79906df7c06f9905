"""A picture of a data set, to see at a glance that it was read as meant."""

import cv2
import numpy as np

from ..arrays import Pixels
from .recordings import LABELS
from .store import Dataset

_WALKS, _FRAMES, _FRAME_STEP = 12, 12, 2
_CAPTION_WIDTH, _TITLE_HEIGHT, _RULE = 150, 26, 60


def contact_sheet(dataset: Dataset) -> Pixels:
    """Return a grey picture with a row per sampled walk: labels, frames and energy image."""
    strips = np.vstack([_strip(dataset, row) for row in _sample(dataset)])
    title = f"{dataset.name}: frames, then the energy image"
    if dataset.info.synthetic:
        title = f"SYNTHETIC  {title}"
    return np.vstack([_caption(title, _TITLE_HEIGHT, strips.shape[1]), strips])


def _sample(dataset: Dataset) -> list[int]:
    """Pick rows that show every condition, across its views, on different subjects."""
    conditions = dataset.walks.groupby("condition")
    each = max(_WALKS // conditions.ngroups, 1)
    rows: list[int] = []
    for _, walks in list(conditions)[:_WALKS]:
        ordered = walks.sort_values(["view", "subject"]).index
        # Each condition starts a little further on, so that together they show more views.
        places = (np.arange(each) + (len(rows) / each + 0.5) / conditions.ngroups) / each
        rows += ordered[(places * len(ordered)).astype(int)].unique().tolist()
    return rows


def _strip(dataset: Dataset, row: int) -> Pixels:
    height = dataset.height
    frames = dataset.packed([row])[0].unpack(height * 3 // 4)
    start = max((len(frames) - _FRAMES * _FRAME_STEP) // 2, 0)
    shown = frames[start::_FRAME_STEP][:_FRAMES]
    tiles = np.zeros((_FRAMES + 1, *frames.shape[1:]), np.uint8)
    tiles[: len(shown)] = shown
    tiles[-1] = frames.mean(axis=0)
    tiles[-1, :, 0] = _RULE
    label = " ".join(dataset.walks[label].iloc[row] for label in LABELS)
    strip = np.hstack([_caption(label, height, _CAPTION_WIDTH), *tiles])
    return np.pad(np.pad(strip, ((3, 3), (0, 0))), ((1, 0), (0, 0)), constant_values=_RULE)


def _caption(text: str, height: int, width: int) -> Pixels:
    canvas = np.zeros((height, width), np.uint8)
    cv2.putText(canvas, text, (6, height // 2 + 5), cv2.FONT_HERSHEY_SIMPLEX, 0.5, 255, 1)
    return canvas
