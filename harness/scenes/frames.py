"""Listing the annotated frames of images and clips.

An item's number is its label in the index of `items`, so `items.loc[rows]` goes with
`truth(rows)`. The optional column `annotated` holds an item's annotated frames, or None for all.
"""

import numpy as np
import pandas as pd

from ..arrays import Ints


def annotated_frames(items: pd.DataFrame, item: int) -> Ints:
    """Return the rising numbers of one item's annotated frames."""
    return AnnotatedFrames(items.loc[[item]]).frame


class AnnotatedFrames:
    """Every annotated frame of the items, in order: the images that a score is taken over."""

    def __init__(self, items: pd.DataFrame) -> None:
        listed = items["annotated"].tolist() if "annotated" in items else [None] * len(items)
        partial = {row: some for row, some in enumerate(listed) if isinstance(some, _LISTS)}
        counts = items["frames"].to_numpy(np.int64, copy=True)
        counts[list(partial)] = [len(some) for some in partial.values()]
        starts = np.cumsum(counts) - counts
        self.position: Ints = np.repeat(np.arange(len(items)), counts)
        self.item: Ints = items.index.to_numpy(np.int64)[self.position]
        self.frame: Ints = np.arange(counts.sum()) - starts[self.position]
        for row, some in partial.items():
            self.frame[starts[row] : starts[row] + counts[row]] = some
        self._keys = pd.Index(_key(self.item, self.frame))

    def __len__(self) -> int:
        return len(self.frame)

    def keep(self, annotations: pd.DataFrame) -> pd.DataFrame:
        """Return the rows that lie in these frames, with the place of each one's in `image`."""
        keys = _key(annotations["item"].to_numpy(), annotations["frame"].to_numpy())
        images = self._keys.get_indexer(pd.Index(keys))
        placed = annotations.assign(image=images)
        return placed if (images >= 0).all() else placed[images >= 0]


_LISTS = (list, tuple, np.ndarray)


def _key(item: Ints, frame: Ints) -> Ints:
    return (item << 32) + frame
