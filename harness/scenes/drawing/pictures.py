"""Pictures of scenes, with who is truly where and what a submission found drawn on them.

Truth is a blue tint, named below. A prediction is an orange outline, named above. So they differ
in form and place as well as in colour, and blue and orange stay apart for colour-blind readers.
"""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pandas as pd

from ...arrays import Pixels
from ...errors import GaitbenchError
from .. import masks
from ..scenes import PackedClip, Scenes
from .picture_files import VIDEOS, check_suffix, write_file
from .text import INK, LINE, Colour, add_tags, sheet, titled

# From Okabe and Ito's palette. Neighbours in the truth get different blues.
_TRUE = [(86, 180, 233), (0, 114, 178), (200, 232, 255)]
_PREDICTED = (230, 159, 0)
_MISSED = (255, 105, 200)
_TINT = 0.35

_SMALLEST_WIDTH, _LARGEST_ZOOM = 560, 4  # Small scenes are enlarged, to leave room for names.
_TILES, _TILE = 6, (300, 440)
_PHONE_WIDTH = 380

Instance = dict[Any, Any]
"""A row of the annotation table."""


def write_picture(
    path: str | Path,
    clip: PackedClip,
    truth: pd.DataFrame,
    predictions: pd.DataFrame | None = None,
    *,
    frame: int | None = None,
    caption: str = "",
) -> None:
    """Write one item with its annotations, as an image or a video according to the suffix.

    An image shows `frame`, or else a sheet of several. A video holds one frame at a time in memory.
    """
    path = Path(path)
    suffix = path.suffix.lower()
    _check(path, clip, frame)
    header = [caption, _key(predictions is not None)]
    if frame is not None:
        numbers: Sequence[int] = [frame]
    else:
        numbers = range(clip.frames) if suffix in VIDEOS else evenly_spaced(clip.frames, _TILES)
    if suffix in VIDEOS or len(numbers) == 1:
        zoom = min(-(-_SMALLEST_WIDTH // clip.width), _LARGEST_ZOOM)
        drawn = _annotated(clip, numbers, truth, predictions, zoom)
        pictures = (titled(picture, header) for picture in drawn)
    else:
        tiles = _annotated(clip, numbers, truth, predictions, _zoom_to_tile(clip))
        pictures = (titled(page, header) for page in [sheet(list(tiles))])
    write_file(path, pictures)


def write_miss(
    path: Path, clip: PackedClip, truth: pd.DataFrame, predictions: pd.DataFrame | None, frame: int
) -> None:
    """Write one frame, so small that a page need not shrink its names.

    The people whose `missed` is true in `truth` get a pink box, with that word in their name.
    """
    zoom = min(_PHONE_WIDTH / max(clip.width, clip.height), _LARGEST_ZOOM)
    write_file(path, _annotated(clip, [frame], truth, predictions, zoom))


def scene_sheet(scenes: Scenes, caption: str = "") -> Pixels:
    """Return an RGB contact sheet of a few items with their truth. Few clips get more frames."""
    tiles = []
    rows = evenly_spaced(len(scenes.items), _TILES)
    for row in rows:
        clip, truth = scenes.clip(row), scenes.truth([row])
        # Many clips are annotated in only a few of their frames.
        peopled = np.unique(truth["frame"]).tolist() or range(clip.frames)
        moments = [peopled[at] for at in evenly_spaced(len(peopled), _TILES // len(rows))]
        for tile in _annotated(clip, moments, truth, None, _zoom_to_tile(clip)):
            tiles.append(titled(tile, [str(scenes.items["name"].iloc[row])]))
    return titled(sheet(tiles), [caption, _key(False)])


def evenly_spaced(total: int, count: int) -> list[int]:
    """Return the middles of `count` equal parts of `range(total)`, or all of a shorter range."""
    return sorted({(2 * part + 1) * total // (2 * count) for part in range(count)})


def _check(path: Path, clip: PackedClip, frame: int | None) -> None:
    check_suffix(path)
    if frame is not None and not 0 <= frame < clip.frames:
        raise GaitbenchError(f"There is no frame {frame}. Ask for one from 0 to {clip.frames - 1}.")


def _key(predicted: bool) -> str:
    key = "Truth: blue, named below."
    return f"{key} Predicted: orange outline, named above." if predicted else key


def _zoom_to_tile(clip: PackedClip) -> float:
    return min(_TILE[0] / clip.height, _TILE[1] / clip.width, _LARGEST_ZOOM)


def _annotated(
    clip: PackedClip,
    numbers: Sequence[int],
    truth: pd.DataFrame,
    predictions: pd.DataFrame | None,
    zoom: float,
) -> Iterator[Pixels]:
    size = max(round(clip.width * zoom), 1), max(round(clip.height * zoom), 1)
    filter_ = cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR
    true = _by_frame(truth, numbers)
    found = _by_frame(truth[:0] if predictions is None else predictions, numbers)
    blues = {name: _TRUE[at % len(_TRUE)] for at, name in enumerate(truth["identity"].unique())}
    for number, image, people, guesses in zip(
        numbers, clip.decode(numbers), true, found, strict=True
    ):
        picture = np.asarray(cv2.resize(image, size, interpolation=filter_), np.uint8)
        tags: list[tuple[str, tuple[float, float], Colour]] = []
        for at, person in enumerate(people):
            blue = blues[person["identity"]] if person["identity"] else _TRUE[at % len(_TRUE)]
            region = _region(person, clip, size)
            _tint(picture, region, blue)
            below = _middle(region), (person["y"] + person["height"]) * zoom + 2
            if person.get("missed"):
                _trace(picture, _box_around(person, zoom, region), _MISSED, 2)
                tags.insert(0, (f"missed {_true_name(person)}", below, _MISSED))
            else:
                tags.append((_true_name(person), below, blue))
        for guess in guesses:
            region = _region(guess, clip, size)
            _trace(picture, region, _PREDICTED, 2)
            above = _middle(region), guess["y"] * zoom - LINE - 2
            tags.append((guess["identity"] or f"{guess['score']:.2f}", above, _PREDICTED))
        if clip.frames > 1:
            tags.insert(0, (f"frame {number}", (0, 0), INK))
        add_tags(picture, tags)
        yield picture


def _by_frame(table: pd.DataFrame, numbers: Iterable[int]) -> Iterator[list[Instance]]:
    rows = table.groupby("frame").indices
    for number in numbers:
        yield table.iloc[rows[number]].to_dict("records") if number in rows else []


def _middle(region: Pixels) -> float:
    """Return the column that halves a region, which a stray speck doesn't move as it does a box."""
    running = region.sum(axis=0).cumsum()
    return float(np.searchsorted(running, running[-1] / 2))


def _true_name(person: Instance) -> str:
    if person["crowd"]:
        return "crowd"
    identity, subject = person["identity"], person["subject"]
    if identity and subject and identity != subject:
        return f"{identity}: {subject}"
    return str(identity or subject or person["label"])


def _region(instance: Instance, clip: PackedClip, size: tuple[int, int]) -> Pixels:
    """Return an instance's mask at the picture's size, or its box if it has no mask."""
    region = np.zeros((clip.height, clip.width), np.uint8)
    if instance["mask"] is None:
        x, y = instance["x"], instance["y"]
        edges = (x, y, x + instance["width"], y + instance["height"])
        left, top, right, bottom = (max(round(edge), 0) for edge in edges)
        region[top:bottom, left:right] = 1
    else:
        region[:] = masks.decode(instance["mask"], clip.height, clip.width)
    return np.asarray(cv2.resize(region, size, interpolation=cv2.INTER_NEAREST_EXACT), np.uint8)


def _box_around(person: Instance, zoom: float, picture: Pixels) -> Pixels:
    """Return a region a little larger than a person's box, so that it hides no outline."""
    left, top = (max(round(person[side] * zoom) - 4, 0) for side in ("x", "y"))
    across, down = (round(person[side] * zoom) + 8 for side in ("width", "height"))
    region = np.zeros_like(picture)
    region[top : top + down, left : left + across] = 1
    return region


def _tint(picture: Pixels, region: Pixels, colour: Colour) -> None:
    inside = region > 0
    picture[inside] = (1 - _TINT) * picture[inside] + _TINT * np.array(colour)
    _trace(picture, region, colour, 1)


def _trace(picture: Pixels, region: Pixels, colour: Colour, thickness: int) -> None:
    outlines, _ = cv2.findContours(region, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    cv2.drawContours(picture, outlines, -1, colour, thickness)
