"""A data set's unaligned silhouettes, which scenes are composed from."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from ...harness.data.modalities.masks import MaskSource, MaskStore
from ...harness.data.store.dataset import Dataset, only_poses
from ...harness.errors import GaitbenchError
from ...harness.progress import Progress, silent
from . import generated, load, recordings_of


def load_masks(name: str, progress: Progress = silent) -> MaskStore:
    """Open a data set's unaligned masks, packing them from its source on first use.

    Generated walks are packed as they are asked for, since their source can't go missing.
    """
    dataset = load(name, progress=progress)
    if not dataset.info.silhouettes:
        raise only_poses(name)
    if (dataset.walks["frames"] == 1).all():
        raise GaitbenchError(
            f"Scenes can't be composed from {name}: it has one image for each walk, as energy "
            "images do. Add the data set's silhouette frames, and use those."
        )
    store = MaskStore(
        lambda height: load(name, height=height, progress=progress),
        partial(_sources, dataset, progress),
        progress,
    )
    if dataset.info.layout != generated.NAME:
        store.prepare(range(len(dataset.walks)))
    return store


@contextmanager
def _sources(dataset: Dataset, progress: Progress, rows: list[int]) -> Iterator[list[MaskSource]]:
    with recordings_of(dataset.name, progress) as recordings:
        if dataset.info.layout == generated.NAME:
            paint = generated.spec_of(dataset.info).paint_parts
            yield [
                MaskSource(row, recordings[row], partial(paint, recordings[row].key))
                for row in rows
            ]
        else:
            yield [MaskSource(row, recordings[row]) for row in rows]
