"""A recorded data set's colour crops, which are cut from its videos on first use."""

from pathlib import Path

from ...harness.data.modalities.colour import FOLDER, ColourStore, OtherFramesError, write_colour
from ...harness.data.store.blocks import FRAMES, derived_blocks
from ...harness.data.store.dataset import BASE_HEIGHT, Dataset, height_folder
from ...harness.data.store.ingest import source_changed
from ...harness.process_pool import ProcessPool
from ...harness.progress import Progress
from . import recordings_of


def load_colour(dataset: Dataset, progress: Progress) -> ColourStore:
    def write(folder: Path) -> None:
        silhouettes = height_folder(dataset.name, dataset.info, BASE_HEIGHT) / FRAMES
        with recordings_of(dataset.name, progress) as recordings, ProcessPool() as pool:
            try:
                write_colour(folder, recordings, silhouettes, pool, progress)
            except OtherFramesError as error:
                raise source_changed(dataset.name, dataset.info, str(error)) from None

    return ColourStore(derived_blocks(dataset.name, dataset.folder / FOLDER, write, progress))
