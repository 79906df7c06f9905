"""The whole contact sheet: a data set's silhouettes, and below them each of its other inputs."""

from collections.abc import Iterator, Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from ...arrays import Pixels
from ..modalities.input_writer import plugin_errors
from ..modalities.modality import InputStore, Modality
from ..store.dataset import Dataset
from .contact_sheet import contact_sheet, row_caption, sample_frames, sample_rows, sheet_title
from .drawing import TILE_HEIGHT, TITLE_HEIGHT, caption, stack_pictures

_WALKS = 6
_WIDEST_TILE = 2 * TILE_HEIGHT


def sheet_with_inputs(dataset: Dataset, inputs: Sequence[tuple[Modality, InputStore]]) -> Pixels:
    """Return the contact sheet. It is in RGB if there are `inputs` to draw, and else grey."""
    if not inputs:
        return contact_sheet(dataset)
    parts = [contact_sheet(dataset)] if dataset.info.silhouettes else []
    for modality, store in inputs:
        parts.append(caption(sheet_title(dataset, modality.title), TITLE_HEIGHT, 720))
        parts += _strips(dataset, modality, store)
    return stack_pictures([_as_rgb(part) for part in parts])


def _strips(dataset: Dataset, modality: Modality, store: InputStore) -> Iterator[Pixels]:
    rows = sample_rows(dataset)
    for row in rows[:: max(len(rows) // _WALKS, 1)]:
        tiles = [row_caption(dataset, row, TILE_HEIGHT)]
        if numbering := store.numbering(row):
            packed, frames = store.sample(row), sample_frames(int(numbering.kept.sum()))
            with plugin_errors(modality, dataset.walks["source"].iat[row]):
                tiles += map(_tile, modality.preview(packed, frames))
        yield np.pad(np.hstack([_as_rgb(tile) for tile in tiles]), ((2, 2), (0, 0), (0, 0)))


def _tile(picture: NDArray[Any]) -> Pixels:
    """Return a picture as uint8, at the height of a strip."""
    if picture.ndim != 2 and picture.shape[2:] != (3,):
        raise ValueError(f"It drew the shape {list(picture.shape)}, which is no grey or RGB image")
    if picture.dtype != np.uint8:
        values = np.nan_to_num(picture.astype(np.float64), posinf=0, neginf=0)
        picture = np.rint((values - values.min()) * (255 / (np.ptp(values) or 1))).astype(np.uint8)
    width = int(np.clip(round(picture.shape[1] * TILE_HEIGHT / len(picture)), 1, _WIDEST_TILE))
    scaled = cv2.resize(picture, (width, TILE_HEIGHT), interpolation=cv2.INTER_AREA)
    return np.asarray(scaled, np.uint8)


def _as_rgb(picture: Pixels) -> Pixels:
    return picture if picture.ndim == 3 else np.dstack([picture] * 3)
