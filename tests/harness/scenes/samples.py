"""Small scene downloads, written as their tools write them."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest

HEIGHT, WIDTH = 32, 48
SQUARE = [[4, 4], [14, 4], [14, 14], [4, 14]]


def coco_sample(name):
    path = Path(__file__).parents[4] / "shared" / "data" / "coco" / name
    if not path.exists():
        pytest.skip("COCO's sample files are absent")
    return path


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if not isinstance(content, str | bytes):
        content = json.dumps(content)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def picture(number=0, size=(HEIGHT, WIDTH)):
    """Return BGR whose red tells its number."""
    return np.full((*size, 3), (0, 100, number * 20 % 256), np.uint8)


def numbers(frames):
    return [round(frame[..., 0].mean() / 20) for frame in frames]


def image(path, number=0, size=(HEIGHT, WIDTH)):
    return write(path, cv2.imencode(path.suffix, picture(number, size))[1].tobytes())


def video(path, frames=6, size=(HEIGHT, WIDTH)):
    path.parent.mkdir(parents=True, exist_ok=True)
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*"MJPG"), 25, size[::-1])
    for number in range(frames):
        writer.write(picture(number, size))
    writer.release()
    return path


def shape(label, points=SQUARE, kind="polygon", group=None, **more):
    return {"label": label, "points": points, "shape_type": kind, "group_id": group, **more}


def drawing(path, *shapes, **more):
    fields = {"imagePath": f"{path.stem}.png", "imageHeight": HEIGHT, "imageWidth": WIDTH}
    return write(path, {"shapes": shapes, **fields, **more})


def coco(path, *annotations, images=(7,)):
    polygon = {"image_id": 7, "category_id": 1, "segmentation": [np.ravel(SQUARE).tolist()]}
    listed = [{"id": i, "file_name": f"{i}.png", "height": HEIGHT, "width": WIDTH} for i in images]
    document = {
        "images": listed,
        "annotations": [polygon | {"id": 50 + n} | a for n, a in enumerate(annotations or [{}])],
        "categories": [{"id": 1, "name": "person"}],
    }
    return write(path, document)


def sequence(folder, lines="1,1,5,5,10,10,1,1,1\n", frames=3):
    for number in range(frames):
        image(folder / "img1" / f"{number + 1:06}.png", number)
    write(folder / "gt" / "gt.txt", lines)
    return folder
