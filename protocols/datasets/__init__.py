"""The data sets that gaitbench can read or generate, and the ways into the store."""

from numbers import Integral
from pathlib import Path

from ...harness.data import limits, shelf
from ...harness.data.info import Info, Origin
from ...harness.data.ingest import check_name_is_free, write_dataset, write_height
from ...harness.data.layouts import left_out, recognise
from ...harness.data.pool import Pool
from ...harness.data.progress import Progress, silent
from ...harness.data.store import BASE_HEIGHT, Dataset, dataset_info, height_folder, open_dataset
from ...harness.data.tree import locate, scan
from ...harness.errors import GaitbenchError
from . import casia, generated
from .walkers import MARKER, Walkers

__all__ = ["LAYOUTS", "add", "add_walkers", "load"]

LAYOUTS = (casia.CASIA_A, casia.CASIA_B, casia.CASIA_C)
"""Every layout that `add` recognises. A new reader is listed here."""


def add(path: str | Path, *, name: str | None = None, progress: Progress = silent) -> Dataset:
    """Pack the data set in a folder or an archive. Its name defaults to its layout's."""
    root = locate(path)
    if name == generated.NAME:
        raise GaitbenchError(f"{name} names the built-in data set. Pick another name with --name.")
    if name is not None:
        check_name_is_free(name, str(root))
    with shelf.draft() as scratch, Pool() as pool:
        tree = scan(root, scratch, pool, progress)
        layout, recordings = recognise(tree, LAYOUTS)
        strays = left_out(tree, recordings)
        origin = Origin(
            layout=layout.name,
            source=str(root),
            synthetic=tree.holds(MARKER),
            stray_images=sum(folder.images for folder in strays),
            stray_folders=[folder.where for folder in strays[:3]],
            unread=sorted(tree.unread),
        )
        name = name or layout.name
        write_dataset(name, origin, recordings, pool, progress)
    return open_dataset(name)


def add_walkers(
    spec: Walkers, *, name: str = generated.NAME, progress: Progress = silent
) -> Dataset:
    """Generate a synthetic data set. It replaces an earlier generated one of that name."""
    with Pool() as pool:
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
        with shelf.changing(name, progress):
            # Ask again: another process may have done the work while this one waited.
            if spec := generated.due(name):
                add_walkers(spec, name=name, progress=progress)
            if _lacks(name, height):
                _pack_height(name, dataset_info(name), height, progress)
            return open_dataset(name, height)
    return open_dataset(name, height)


def _lacks(name: str, height: int) -> bool:
    return height != BASE_HEIGHT and not height_folder(name, dataset_info(name), height).exists()


def _pack_height(name: str, info: Info, height: int, progress: Progress) -> None:
    with shelf.draft() as scratch, Pool() as pool:
        if info.layout == generated.NAME:
            recordings = generated.recordings(generated.spec_of(info))
        elif Path(info.source).exists():
            layout = next(layout for layout in LAYOUTS if layout.name == info.layout)
            recordings = layout.find(scan(Path(info.source), scratch, pool, progress))
        else:
            raise GaitbenchError(
                f"Packing {name} {height} high needs its source, which is no longer at "
                f"{info.source}. Put it back, or run `gaitbench data remove {name}` and add it "
                "from where it is now."
            )
        write_height(name, info, height, recordings, pool, progress)
