"""Checks of the home folder, its disk, its data sets and its cache."""

import shutil
import tempfile
from collections.abc import Iterator

from ...harness.errors import GaitbenchError
from ...harness.home import home

MIN_FREE_BYTES = 1e9


def home_folder() -> Iterator[str]:
    try:
        tempfile.TemporaryFile(dir=home()).close()
    except OSError as error:
        raise GaitbenchError(
            f"Can't write in {home()}: {error.strerror}. "
            "Change its permissions, or set GAITBENCH_HOME to another folder."
        ) from None
    yield str(home())


def disk() -> Iterator[str]:
    free = shutil.disk_usage(home()).free
    if free < MIN_FREE_BYTES:
        raise GaitbenchError(
            f"Only {free / 1e6:.0f} MB is free in {home()}. "
            "Run `gaitbench cache --clear`, or set GAITBENCH_HOME to a folder on a larger disk."
        )
    yield f"{free / 1e9:,.1f} GB free"


def data_sets() -> Iterator[str | GaitbenchError]:
    """Read every stored block, and check it."""
    from ...harness.data.modalities.registry import installed_modalities
    from ...harness.data.store.dataset import dataset_names, open_dataset
    from ...harness.scenes.store.scene_set import is_scene_set, open_scenes

    if not dataset_names():
        yield "None yet. The synthetic walkers are made on first use"
    for name in dataset_names():
        try:
            if is_scene_set(name):
                scenes = open_scenes(name)
                scenes.check()
                yield f"{name}; scenes: {len(scenes.items):,}"
            else:
                dataset = open_dataset(name)
                dataset.check()
                for modality in installed_modalities():
                    modality.check(dataset)
                yield f"{name}; walks: {len(dataset.walks):,}"
        except GaitbenchError as error:
            yield error


def cache() -> Iterator[str]:
    from ...harness.execution.cache import size_limit

    held = sum(one.size for one in size_limit.contents())
    yield f"{held / 1e9:.2f} GB, of at most {size_limit.limit() / 1e9:g}"
