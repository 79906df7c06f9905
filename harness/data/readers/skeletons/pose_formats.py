"""The text and JSON that pose estimators write. Each parser gives all the people of each frame."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from ....arrays import Floats
from ....errors import GaitbenchError
from ....files.folders import File

People = list[Floats]
"""The poses in one frame, each `[joints, (x, y, confidence)]`."""

_IMAGE_NUMBER = re.compile(r"(\d{1,18})(?:\.[a-z]\w*)?$", re.I | re.A)
_PERSON_NUMBERS = 15  # A shorter line holds a joint or two, and not a whole person.
_SIZES = 2  # A line of Gait3D's or GREW's starts with the size of its picture.
_BOX = 5  # A line of YOLO's starts with a class, and a box's middle and size.
_COCO_JOINTS = 17


def image_number(name: str, where: str) -> int:
    """Return the number at the end of an image's name, such as 12 for `clip/0012.jpg`."""
    if not (match := _IMAGE_NUMBER.search(name.strip())):
        raise GaitbenchError(
            f"{where} lists the image {name[:80]!r}, so the order of its frames is unknown. "
            "End each image's name with its frame number."
        )
    return int(match[1])


def is_alphapose(file: File) -> bool:
    """Tell whether a file starts like AlphaPose's results, or like COCO's results for keypoints."""
    start = file.head(4096).decode("utf-8-sig", "replace").lstrip()
    return start.startswith("[") and '"keypoints"' in start


def alphapose_frames(file: File) -> dict[int, People]:
    """Read one JSON file that lists every person in every image of one clip."""
    frames: defaultdict[int, People] = defaultdict(list)
    names: dict[int, str] = {}
    with _parsing(file, "AlphaPose's list of `image_id` and `keypoints`"):
        for person in json.loads(file.read()):
            number = image_number(name := str(person["image_id"]), file.where)
            if names.setdefault(number, name) != name:
                raise GaitbenchError(
                    f"{file.where} lists {names[number]} and {name}, which are both frame "
                    f"{number}. Give each walk a file of its own."
                )
            frames[number].append(_triples(person["keypoints"]))
    return frames


def openpose_people(file: File) -> People:
    """Read one frame's JSON, as OpenPose writes it, or AlphaPose with `--format open` or `cmu`."""
    with _parsing(file, "OpenPose's `people` and `pose_keypoints_2d`"):
        frame = json.loads(file.read())
        if "bodies" in frame:
            return [_triples(body["joints"]) for body in frame["bodies"]]
        return [_triples(person["pose_keypoints_2d"]) for person in frame["people"]]


def text_frames(files: Mapping[int, File]) -> dict[int, People]:
    """Read a text file for each frame, with a line for each person. They may be YOLO's labels."""
    lines = {number: _lines(file) for number, file in files.items()}
    starts = [_starts_with_box(line) for frame in lines.values() for line in frame]
    if 2 * sum(starts) > len(starts):
        return _yolo_frames(lines, files)
    return {number: _plain_people(lines[number], file) for number, file in files.items()}


def _lines(file: File) -> list[Floats]:
    with _parsing(file, "text with x,y,confidence for each joint, or YOLO's labels"):
        text = file.read().decode("utf-8-sig")
        words = (re.sub("[,;]", " ", line).split() for line in text.splitlines())
        return [np.array(line, np.float64) for line in words if line]


def _plain_people(lines: list[Floats], file: File) -> People:
    if lines and not all(len(line) == len(lines[0]) >= _PERSON_NUMBERS for line in lines):
        lines = [np.concatenate(lines)]
    with _parsing(file, "text with x,y,confidence for each joint"):
        return [_triples(line[_SIZES:] if len(line) % 3 == _SIZES else line) for line in lines]


def _starts_with_box(line: Floats) -> bool:
    """Tell whether a line starts with a whole number, and four shares of a picture's sides."""
    box = line[1:_BOX]
    return len(line) >= _BOX and line[0].is_integer() and 0 < box.min() <= box.max() <= 1


def _yolo_frames(lines: Mapping[int, list[Floats]], files: Mapping[int, File]) -> dict[int, People]:
    """Read lines of a class, a box, the joints, and perhaps a score and a track's id."""
    rows = [(number, line) for number, frame in lines.items() for line in frame]
    number, shortest = min(rows, key=lambda row: len(row[1]))
    if max(len(line) for _, line in rows) > len(shortest) + 1:  # Some lines may lack a track's id.
        raise GaitbenchError(
            f"{files[number].where} is cut short: it has a line of only {len(shortest)} numbers. "
            "Replace or delete it, and add the data again."
        )
    table = np.stack([line[: len(shortest)] for _, line in rows])
    # Only some models give confidences. The right reading puts the joints inside their boxes.
    poses = max((_yolo_joints(table, 3), _yolo_joints(table, 2)), key=lambda p: _inside(p, table))
    if _inside(poses, table) < 0.8:
        raise GaitbenchError(
            f"{files[number].where} starts like YOLO's labels, but has no joints inside its boxes. "
            "Give the labels of a pose model, not those of a detector or a segmenter."
        )
    frames: dict[int, People] = {number: [] for number in lines}
    for (number, _), pose in zip(rows, poses, strict=True):
        frames[number].append(pose)
    return frames


def _yolo_joints(table: Floats, width: int) -> Floats:
    values = table[:, _BOX:]
    is_coco = 0 <= values.shape[1] - _COCO_JOINTS * width <= 2
    count = _COCO_JOINTS if is_coco else values.shape[1] // width
    poses = np.ones((len(table), count, 3))
    poses[..., :width] = values[:, : count * width].reshape(len(table), count, width)
    poses[..., 2] = poses[..., 2].clip(max=1)  # Labels for training mark a visible joint with 2.
    poses[~poses[..., :2].any(axis=2)] = 0  # YOLO puts a joint that it is unsure of at (0, 0).
    return poses


def _inside(poses: Floats, table: Floats) -> float:
    """Return the share of the joints that were found that lie in or near their box."""
    middles, sizes = table[:, None, 1:3], table[:, None, 3:5]
    near = (np.abs(poses[..., :2] - middles) <= sizes / 2 + sizes.max(axis=2)[..., None] / 8).all(2)
    found = poses[..., 2] > 0
    return float((near & found).sum() / max(found.sum(), 1))


def _triples(numbers: Any) -> Floats:
    return np.array(numbers, np.float64).reshape(-1, 3)


@contextmanager
def _parsing(file: File, wanted: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError) as error:
        is_text = not isinstance(error, UnicodeDecodeError)
        cause = "is cut short, or holds no pose" if is_text else "is not UTF-8 text"
        raise GaitbenchError(
            f"{file.where} {cause}. Give {wanted}. Replace or delete it, and add the data again."
        ) from None
