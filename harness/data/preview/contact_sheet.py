"""A picture of a data set, which shows whether its silhouettes were read correctly."""

import numpy as np

from ...arrays import Ints, Pixels
from ...files.images import decode
from ..recordings import LABELS
from ..store.dataset import Dataset
from .drawing import CAPTION_WIDTH, DIVIDER_GREY, TITLE_HEIGHT, add_divider, caption, stack_pictures

_WALKS, _FRAMES, _FRAME_STEP = 12, 12, 2


def contact_sheet(dataset: Dataset) -> Pixels:
    """Return a grey picture with a row per sampled walk: labels, frames and energy image.

    Below them, for walks that were found in video, are camera frames beside their masks.
    """
    strips = np.vstack([_strip(dataset, row) for row in sample_rows(dataset)])
    title = sheet_title(dataset, "frames, then the energy image")
    parts = [caption(title, TITLE_HEIGHT, strips.shape[1]), strips]
    if dataset.footage:
        parts.append(decode(dataset.footage, f"the footage of {dataset.name}"))
    return stack_pictures(parts)


def sheet_title(dataset: Dataset, text: str) -> str:
    title = f"{dataset.name}: {text}"
    return f"SYNTHETIC  {title}" if dataset.info.synthetic else title


def sample_rows(dataset: Dataset) -> list[int]:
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
    shown = frames[sample_frames(len(frames))]
    tiles = np.zeros((_FRAMES + 1, *frames.shape[1:]), np.uint8)
    tiles[: len(shown)] = shown
    tiles[-1] = frames.mean(axis=0)
    tiles[-1, :, 0] = DIVIDER_GREY
    return add_divider(np.hstack([row_caption(dataset, row, height), *tiles]))


def row_caption(dataset: Dataset, row: int, height: int) -> Pixels:
    label = " ".join(filter(None, (dataset.walks[label].iloc[row] for label in LABELS)))
    return caption(label, height, CAPTION_WIDTH)


def sample_frames(count: int) -> Ints:
    """Pick frames from the middle of a walk, about a stride's worth."""
    start = max((count - _FRAMES * _FRAME_STEP) // 2, 0)
    return np.arange(count)[start::_FRAME_STEP][:_FRAMES]
