"""A picture of camera frames beside their masks, to see how well walkers were found in video."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from ...arrays import Pixels
from ...files.video import spread
from ...process_pool import ProcessPool
from ..recordings import Recording
from .drawing import TITLE_HEIGHT, add_divider, caption, stack_pictures

_WALKS, _EMPTY_WALKS, MOMENTS = 12, 4, 6
_HEIGHT, _WIDTH, _SCENE_WIDTH = 96, 64, 144
_SHEET_WIDTH = _SCENE_WIDTH + 2 * _WIDTH * MOMENTS


def write_footage(
    path: Path, recordings: Sequence[Recording], empty: Sequence[Recording], pool: ProcessPool
) -> None:
    """Draw some of the recordings that are videos, starting with those that show nobody."""
    chosen = [walk for walk in empty if walk.footage][:_EMPTY_WALKS]
    failed = {walk.key for walk in empty}
    videos = [walk for walk in recordings if walk.footage and walk.key not in failed]
    chosen += [videos[index] for index in evenly(len(videos), _WALKS)]
    if chosen:
        title = caption("Videos: the scene, then frames beside their masks", TITLE_HEIGHT, 600)
        strips = pool.map(_strip, chosen, parallel=len(chosen) > 2)
        path.write_bytes(cv2.imencode(".png", stack_pictures([title, *strips]))[1].tobytes())


def _strip(recording: Recording) -> Pixels:
    assert recording.footage
    moments = spread((moment(*pair) for pair in recording.footage() if pair[1].any()), 4 * MOMENTS)
    name = f"{'/'.join(filter(None, recording.key))}  {Path(recording.source).name}"
    if moments:
        return strip(name, moments)
    scene = _fitted(_grey(next(iter(recording.footage()))[0]), _SCENE_WIDTH)
    return _captioned(f"{name}: nobody was found", scene)


def strip(name: str, moments: Sequence[tuple[Pixels, Pixels]]) -> Pixels:
    """Return a walk's row of a sheet: its name, the scene, and some of its moments."""
    pairs = [moments[index][1] for index in evenly(len(moments), MOMENTS)]
    return _captioned(name, np.hstack([moments[len(moments) // 2][0], *pairs]))


def moment(frame: Pixels, mask: Pixels) -> tuple[Pixels, Pixels]:
    """Return the scene with a box round the walker, and a close-up beside its mask."""
    left, top, width, height = cv2.boundingRect(mask)
    grey, margin = _grey(frame), height // 6
    rows = slice(max(top - margin, 0), top + height + margin)
    columns = slice(max(left - margin, 0), left + width + margin)
    pair = np.hstack([_fitted(each[rows, columns], _WIDTH) for each in (grey, mask)])
    cv2.rectangle(grey, (left, top, width, height), 255, max(len(grey) // _HEIGHT, 1))
    return _fitted(grey, _SCENE_WIDTH), pair


def _captioned(name: str, picture: Pixels) -> Pixels:
    text = caption(name.encode(errors="replace").decode(), 18, _SHEET_WIDTH)
    return add_divider(stack_pictures([text, picture]))


def _grey(frame: Pixels) -> Pixels:
    return np.asarray(cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY), np.uint8)


def _fitted(picture: Pixels, width: int) -> Pixels:
    """Scale a picture into a tile, keeping its proportions."""
    scale = min(_HEIGHT / picture.shape[0], (width - 2) / picture.shape[1])
    rows, columns = (max(int(side * scale), 1) for side in picture.shape)
    tile = np.zeros((_HEIGHT, width), np.uint8)
    tile[:rows, :columns] = cv2.resize(picture, (columns, rows), interpolation=cv2.INTER_AREA)
    return tile


def evenly(count: int, most: int) -> list[int]:
    """Return up to `most` evenly spaced indices."""
    return [int(index) for index in np.linspace(0, count - 1, min(count, most)).round()]
