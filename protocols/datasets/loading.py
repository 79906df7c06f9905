"""Opening a stored data set, and making what it lacks from its source."""

from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral
from pathlib import Path

from ...harness.data.recordings import Recording
from ...harness.data.store import store_folder
from ...harness.data.store.dataset import (
    BASE_HEIGHT,
    Dataset,
    dataset_info,
    edition_folder,
    height_folder,
    no_silhouettes_error,
    open_dataset,
)
from ...harness.data.store.ingest import (
    in_row_order,
    write_dataset,
    write_height,
)
from ...harness.errors import GaitbenchError
from ...harness.files import limits
from ...harness.files.tree import Tree
from ...harness.process_pool import ProcessPool
from ...harness.progress import Progress, silent
from . import generated
from .download import open_download
from .layouts import MANIFEST, WalkLayout
from .spec import layout_named
from .walkers import Walkers


def add_walkers(
    spec: Walkers, *, name: str = generated.NAME, progress: Progress = silent
) -> Dataset:
    """Generate a synthetic data set. It replaces an earlier generated one of that name."""
    with ProcessPool() as pool:
        write_dataset(name, generated.origin(spec), generated.recordings(spec), pool, progress)
    return open_dataset(name)


def load(name: str, *, height: int = BASE_HEIGHT, progress: Progress = silent) -> Dataset:
    """Open a data set. The built-in one, and any new height, are made on first use."""
    if not isinstance(height, Integral) or height not in limits.HEIGHTS:
        raise GaitbenchError(
            f"Walks can't be {height} pixels high. "
            f"Ask for a height from {limits.HEIGHTS[0]} to {limits.HEIGHTS[-1]}."
        )
    if generated.due(name) or _lacks(name, height):
        with store_folder.write_lock(name, progress):
            # Ask again: another process may have done the work while this one waited.
            if spec := generated.due(name):
                add_walkers(spec, name=name, progress=progress)
            if _lacks(name, height):
                _pack_height(name, height, progress)
            return open_dataset(name, height)
    return open_dataset(name, height)


@contextmanager
def recordings_of(name: str, progress: Progress = silent) -> Iterator[list[Recording]]:
    """Yield a stored data set's walks at their source, one for each row of its table.

    They can be read until the block ends, since an archive is unpacked only for that long.
    """
    info = dataset_info(name)
    if info.layout == generated.NAME:
        yield in_row_order(name, info, generated.recordings(generated.spec_of(info)))
        return
    if not Path(info.source).exists():
        raise GaitbenchError(
            f"This needs the source of {name}, which is no longer at {info.source}. Put it back, "
            f"or run `gaitbench data remove {name}` and add it from where it is now."
        )
    root, layout = Path(info.source), layout_named(info.layout)
    assert isinstance(layout, WalkLayout)
    with open_download(root, progress) as download:
        with download.pool:  # Its processes are not needed while the walks are read.
            tree = Tree(root) if layout.name == MANIFEST else download.tree
        recordings = list(layout.find(tree))
        if any(recording.video for recording in recordings):
            from .videos.walks import PASSES, split_videos

            if (passes := edition_folder(name, info) / PASSES).exists():
                recordings = split_videos(recordings, passes)
        yield in_row_order(name, info, recordings)


def _lacks(name: str, height: int) -> bool:
    return height != BASE_HEIGHT and not height_folder(name, dataset_info(name), height).exists()


def _pack_height(name: str, height: int, progress: Progress) -> None:
    if not dataset_info(name).silhouettes:
        raise no_silhouettes_error(name, dataset_info(name))
    with recordings_of(name, progress) as recordings, ProcessPool() as pool:
        write_height(name, dataset_info(name), height, recordings, pool, progress)
