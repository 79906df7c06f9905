"""A recorded data set's colour crops, which are cut from its videos on first use."""

from pathlib import Path

from ...harness.data.blocks import FRAMES, derived_blocks
from ...harness.data.colour_store import FOLDER, ColourStore, OtherFramesError, write_colour
from ...harness.data.ingest import source_changed
from ...harness.data.pool import Pool
from ...harness.data.progress import Progress
from ...harness.data.store import BASE_HEIGHT, Dataset, height_folder
from . import recordings_of


def load_colour(dataset: Dataset, progress: Progress) -> ColourStore:
    def write(folder: Path) -> None:
        silhouettes = height_folder(dataset.name, dataset.info, BASE_HEIGHT) / FRAMES
        with recordings_of(dataset.name, progress) as recordings, Pool() as pool:
            try:
                write_colour(folder, recordings, silhouettes, pool, progress)
            except OtherFramesError as error:
                raise source_changed(dataset.name, dataset.info, str(error)) from None

    return ColourStore(derived_blocks(dataset.name, dataset.folder / FOLDER, write, progress))
