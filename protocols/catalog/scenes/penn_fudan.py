"""Penn-Fudan: `PNGImages/NAME.png`, and `PedMasks/NAME_mask.png` with a number for each person."""

import io
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from ....harness.errors import GaitbenchError
from ....harness.files import images
from ....harness.files.folders import File
from ....harness.scenes import annotations, masks
from ....harness.scenes.source_items import Extent, Footage, Found, Row
from ...datasets.layouts import Marker, SceneLayout
from ...datasets.spec import DatasetSpec


def _read(markers: list[Marker], notes: list[str]) -> Iterator[Found]:
    for file, masks_folder, _ in markers:
        name = file.name[: -len("_mask.png")]
        if (image := masks_folder.file(f"../PNGImages/{name}.png")) is None:
            yield GaitbenchError(
                f"{file.where} has no image PNGImages/{name}.png. Put it back, or remove the mask."
            )
        else:
            yield Footage(name, file.where, partial(_people, file), [image])
    folder = markers[0].folder.folder("../PNGImages")
    if folder and (unmasked := len(folder.images()) - len(markers)) > 0:
        notes.append(f"Images in {folder.where} with no mask: {unmasked:,}.")


def _people(file: File, extent: Extent) -> Iterator[Row]:
    import PIL.Image
    import PIL.ImageOps

    data = file.read()
    images.decode(data, file.where)  # It refuses what is damaged or huge.
    # Through Pillow, because OpenCV would turn a palette's numbers into its colours.
    with PIL.Image.open(io.BytesIO(data)) as image:
        numbers = np.asarray(PIL.ImageOps.exif_transpose(image))
    height, width = numbers.shape[:2]
    extent.check_size(height, width, f"The mask {file.where}")
    if numbers.ndim != 2:
        raise GaitbenchError(
            f"The mask {file.where} is in colour. Save it in grey, with 0 for the background "
            "and a number for each person."
        )
    for number in np.unique(numbers[numbers > 0]):
        yield annotations.from_mask(masks.encode(numbers == number), height, width)


_LAYOUT = SceneLayout(
    "penn-fudan",
    "PNGImages/FudanPed00001.png with PedMasks/FudanPed00001_mask.png",
    re.compile(r"/pedmasks/[^/]*_mask\.png$"),
    _read,
)
DATASET = DatasetSpec(Path(__file__).with_suffix(".toml"), [_LAYOUT])
