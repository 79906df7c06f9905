"""A picture of camera frames beside their masks, to see how well walkers were found in video."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from ...arrays import Pixels
from ...files.video import spread
from ...process_pool import ProcessPool
from ..recordings import Recording
from .drawing import TITLE_HEIGHT, add_divider, caption, stack_pictures

_WALKS, _EMPTY_WALKS, _MOMENTS = 12, 4, 6
_HEIGHT, _WIDTH, _SCENE_WIDTH = 96, 64, 144
_SHEET_WIDTH = _SCENE_WIDTH + 2 * _WIDTH * _MOMENTS


def write_footage(
    path: Path, recordings: Sequence[Recording], empty: Sequence[Recording], pool: ProcessPool
) -> None:
    """Draw some of the recordings that are videos, starting with those that show nobody."""
    chosen = [walk for walk in empty if walk.footage][:_EMPTY_WALKS]
    failed = {walk.key for walk in empty}
    videos = [walk for walk in recordings if walk.footage and walk.key not in failed]
    chosen += [videos[index] for index in _evenly(len(videos), _WALKS)]
    if chosen:
        title = caption("Videos: the scene, then frames beside their masks", TITLE_HEIGHT, 600)
        strips = pool.map(_strip, chosen, parallel=len(chosen) > 2)
        path.write_bytes(cv2.imencode(".png", stack_pictures([title, *strips]))[1].tobytes())


def _strip(recording: Recording) -> Pixels:
    assert recording.footage
    moments = spread(_moments(recording), 4 * _MOMENTS)
    name = "/".join(filter(None, recording.key))
    name = f"{name}  {Path(recording.source).name}".encode(errors="replace").decode()
    if moments:
        scene = moments[len(moments) // 2][0]
    else:
        scene = _fitted(_grey(next(iter(recording.footage()))[0]), _SCENE_WIDTH)
        name += ": nobody was found"
    pairs = [moments[index][1] for index in _evenly(len(moments), _MOMENTS)]
    return add_divider(
        stack_pictures([caption(name, 18, _SHEET_WIDTH), np.hstack([scene, *pairs])])
    )


def _moments(recording: Recording) -> Iterator[tuple[Pixels, Pixels]]:
    """For each frame with a walker, yield the scene, and a close-up beside its mask."""
    assert recording.footage
    for frame, mask in recording.footage():
        left, top, width, height = cv2.boundingRect(mask)
        if height:
            grey, margin = _grey(frame), height // 6
            rows = slice(max(top - margin, 0), top + height + margin)
            columns = slice(max(left - margin, 0), left + width + margin)
            pair = np.hstack([_fitted(each[rows, columns], _WIDTH) for each in (grey, mask)])
            cv2.rectangle(grey, (left, top, width, height), 255, max(len(grey) // _HEIGHT, 1))
            yield _fitted(grey, _SCENE_WIDTH), pair


def _grey(frame: Pixels) -> Pixels:
    return np.asarray(cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY), np.uint8)


def _fitted(picture: Pixels, width: int) -> Pixels:
    """Scale a picture into a tile, keeping its proportions."""
    scale = min(_HEIGHT / picture.shape[0], (width - 2) / picture.shape[1])
    rows, columns = (max(int(side * scale), 1) for side in picture.shape)
    tile = np.zeros((_HEIGHT, width), np.uint8)
    tile[:rows, :columns] = cv2.resize(picture, (columns, rows), interpolation=cv2.INTER_AREA)
    return tile


def _evenly(count: int, most: int) -> list[int]:
    return [int(index) for index in np.linspace(0, count - 1, min(count, most)).round()]
