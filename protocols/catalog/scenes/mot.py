"""MOTChallenge sequences: `NAME/gt/gt.txt`, with frames in `NAME/img1` or a video in `NAME`."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from ....harness.errors import GaitbenchError
from ....harness.files.folders import File, Folder
from ....harness.scenes.formats.mot import read_mot, sequence_folder
from ....harness.scenes.source_items import Extent, Footage, Found, Row, or_error
from ...datasets.layouts import Marker, SceneLayout
from ...datasets.spec import DatasetSpec

_DETECTOR = re.compile(r"-(DPM|FRCNN|SDP)$")


def _read(markers: list[Marker], notes: list[str]) -> Iterator[Found]:
    seen: dict[str, tuple[Folder, File]] = {}
    for file, folder, _ in markers:
        sequence = sequence_folder(folder)
        # MOT17 holds each sequence three times, once with each public detector's boxes.
        name = _DETECTOR.sub("", sequence.name)
        first, first_file = seen.setdefault(name, (sequence, file))
        if first.name != sequence.name:
            if file.read() == first_file.read():
                notes.append(f"Left out {sequence.name}, which has the frames of {first.name}.")
                continue
            name = sequence.name
        yield or_error(_footage, name, file, folder)


def _footage(name: str, file: File, folder: Folder) -> Footage:
    sequence = sequence_folder(folder)
    frames, videos = _frames(sequence), sequence.videos()
    if not frames and len(videos) != 1:
        raise GaitbenchError(
            f"{file.where} has no footage. Put its frames in {sequence.where}/img1, "
            f"or one video in {sequence.where}."
        )
    video = None if frames else videos[0]
    return Footage(name, file.where, partial(_boxes, file, folder), frames, video)


def _frames(sequence: Folder) -> list[File]:
    folder = sequence.folder("img1")
    frames = folder.images() if folder else []
    numbered = [(int(frame.stem), frame) for frame in frames if frame.stem.isdecimal()]
    for expected, (number, frame) in enumerate(numbered, 1):
        # A gap would put every later box on the wrong frame. Some exporters start at 0.
        if number != expected - (numbered[0][0] == 0):
            raise GaitbenchError(
                f"{frame.where} is image {expected} of its sequence, so a frame before it is "
                "missing or repeated. Restore the sequence, and add the data again."
            )
    return frames


def _boxes(file: File, folder: Folder, extent: Extent) -> Iterator[Row]:
    truth = read_mot(file, truth=True, folder=folder)
    last = int(truth["frame"].max())
    extent.check_frame(last, f"{file.where}, frame {last + 1}")
    columns = list(truth.columns)
    return (dict(zip(columns, row, strict=True)) for row in truth.itertuples(False, None))


_LAYOUT = SceneLayout(
    "mot",
    "MOT17-02/gt/gt.txt, with MOT17-02/img1/000001.jpg or a video",
    re.compile(r"/gt\.txt$"),
    _read,
)
DATASET = DatasetSpec(Path(__file__).with_suffix(".toml"), [_LAYOUT])
