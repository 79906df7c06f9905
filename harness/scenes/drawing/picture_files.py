"""Writing RGB pictures as an image or a video, according to the file's suffix."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import cv2
import numpy as np

from ...arrays import Pixels
from ...errors import GaitbenchError
from ...files.atomic_write import drafted

VIDEOS = {".mp4": "mp4v", ".avi": "MJPG"}
_IMAGES = (".png", ".jpg", ".jpeg")
_FRAME_RATE = 25


def check_suffix(path: Path) -> None:
    if path.suffix.lower() not in (*_IMAGES, *VIDEOS):
        raise GaitbenchError(
            f"Can't tell what to write to {path}. "
            "End its name in .png or .jpg for an image, or in .mp4 or .avi for a video."
        )


def write_file(path: Path, pictures: Iterator[Pixels]) -> None:
    """Write the whole file, or leave what was there."""
    suffix = path.suffix.lower()
    frames = (np.asarray(cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), np.uint8) for rgb in pictures)
    try:
        with drafted(path) as draft:
            draft.touch()  # OpenCV would not say why it can't write there.
            if suffix in VIDEOS:
                _write_video(draft, VIDEOS[suffix], frames)
            else:
                draft.write_bytes(cv2.imencode(suffix, next(frames))[1].tobytes())
    except OSError as error:
        raise GaitbenchError(
            f"Can't write {path}: {error.strerror or error}. "
            "Name a file in a folder that you can write to."
        ) from None


def _write_video(path: Path, codec: str, frames: Iterator[Pixels]) -> None:
    first = next(frames)
    size = first.shape[1], first.shape[0]
    video = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*codec), _FRAME_RATE, size)
    if not video.isOpened():
        raise GaitbenchError(
            f"This OpenCV can't write {path.suffix} videos of {size[0]} x {size[1]} pixels. "
            "Try the other of .mp4 and .avi, or a .png."
        )
    try:
        for frame in chain([first], frames):
            video.write(frame)
    finally:
        video.release()
