"""The contact sheet with a data set's other inputs: its colour crops and its poses."""

from collections.abc import Callable, Iterator, Mapping

import cv2
import numpy as np

from ...arrays import Floats, Ints, Pixels
from ..modalities.joints import BONES
from ..packed_walk import PackedInput
from ..store.dataset import Dataset
from .contact_sheet import contact_sheet, row_caption, sample_frames, sample_rows
from .drawing import TITLE_HEIGHT, caption, stack_pictures

Shown = Callable[[int], tuple[PackedInput, int] | None]
"""Takes a row, and returns its input and how many frames that has, if the walk has one."""

_HEIGHT, _WIDTH, _WALKS = 80, 55, 6
_TITLES = {"rgb": "colour crops", "pose": "poses, left limbs orange and right ones blue"}
_COLOURS = {"left": (255, 150, 40), "right": (80, 160, 255)}


def with_inputs(dataset: Dataset, inputs: Mapping[str, Shown]) -> Pixels:
    """Return the contact sheet, in RGB if there are such inputs to put below it."""
    if not inputs:
        return contact_sheet(dataset)
    parts = [contact_sheet(dataset)] if dataset.info.silhouettes else []
    rows = sample_rows(dataset)
    for kind, shown in inputs.items():
        title = f"{'SYNTHETIC  ' * dataset.info.synthetic}{dataset.name}: {_TITLES[kind]}"
        parts.append(caption(title, TITLE_HEIGHT, 720))
        for row in rows[:: max(len(rows) // _WALKS, 1)]:
            held = shown(row)
            tiles = _tiles(kind, held[0], sample_frames(held[1])) if held else ()
            strip = np.hstack([_in_colour(row_caption(dataset, row, _HEIGHT)), *tiles])
            parts.append(np.pad(strip, ((2, 2), (0, 0), (0, 0))))
    return stack_pictures([_in_colour(part) for part in parts])


def _in_colour(picture: Pixels) -> Pixels:
    return picture if picture.ndim == 3 else np.dstack([picture] * 3)


def _tiles(kind: str, packed: PackedInput, frames: Ints) -> Iterator[Pixels]:
    for frame in packed.unpack(kind, frames):
        if kind == "pose":
            yield _skeleton(frame, packed.unpack("joints", frames))
        else:
            small = cv2.resize(frame, (_WIDTH, _HEIGHT), interpolation=cv2.INTER_AREA)
            yield np.asarray(small, np.uint8)


def _skeleton(pose: Floats, names: tuple[str, ...]) -> Pixels:
    """Draw the joints that were found. A wrong layout shows as limbs that cross the body."""
    tile, found = np.zeros((_HEIGHT, _WIDTH, 3), np.uint8), pose[:, 2] > 0
    if not found.any():
        return tile
    places = pose[found, :2].astype(np.float64)
    middle, size = (places.min(axis=0) + places.max(axis=0)) / 2, np.ptp(places, axis=0).max()
    places = (places - middle) * (0.85 * _HEIGHT / (size or 1)) + (_WIDTH / 2, _HEIGHT / 2)
    points = dict(zip(np.array(names)[found], places.round().astype(int).tolist(), strict=True))
    for first, second in BONES:
        if first in points and second in points:
            side = first.partition("_")[0]
            colour = _COLOURS[side] if second.startswith(side) else (170, 170, 170)
            cv2.line(tile, points[first], points[second], colour, 1, cv2.LINE_AA)
    for point in points.values():
        cv2.circle(tile, point, 1, (255, 255, 255), -1)
    return tile
