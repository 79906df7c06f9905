"""OpenGait's pickles of colour crops, with the aspect ratios and masks that lie beside them.

Its scripts stretch each person's box to a square, or pad it to twice as high as wide. The pictures
are stored as they are, for its models. `walk.rgb` is cut from them as it is from camera frames.
"""

import json
import re
from dataclasses import dataclass
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from ...arrays import Ints, Pixels
from ...errors import GaitbenchError
from ...files import limits
from ...files.folders import File, Folder, file_at, folder_at
from ...files.safe_pickle import load_array, load_frames
from .array import Frames, stacked
from .packed_arrays import PackedArray, pack_array
from .packed_colour import HEIGHT, WIDTH, as_jpeg, crop
from .packed_masks import Patch, patch_of

# What SUSTech1K calls `000-ratios.pkl` and `000-sils.pkl`. It has a `sync` copy of each too.
_OTHER_NAMES = {
    "ratios": re.compile(r"(?!.*-ratios\.pkl).*ratio.*\.pkl", re.IGNORECASE),
    "sils": re.compile(r".*camera-sils_raw\.pkl", re.IGNORECASE),
}
_WIDEST = 20  # No box of a person is so many times as wide as high, or as high as wide.


@dataclass(frozen=True, slots=True)
class PickledColour:
    """One walk's `raw_rgb`, and its `aspect_ratios` and `raw_masks` if it has them."""

    arrays: dict[str, PackedArray]

    @classmethod
    def from_block(cls, block: bytes) -> "PickledColour":
        header, _, data = block.partition(b"\n")
        sizes = json.loads(header)
        spans = zip(sizes, pairwise(accumulate(sizes.values(), initial=0)), strict=True)
        return cls({name: PackedArray.from_block(name, data[a:b]) for name, (a, b) in spans})

    def to_block(self) -> bytes:
        """Return a line of JSON with the size of each array's block, and then those blocks."""
        blocks = {name: array.to_block() for name, array in self.arrays.items()}
        header = json.dumps({name: len(block) for name, block in blocks.items()})
        return b"".join([header.encode(), b"\n", *blocks.values()])

    @property
    def gives(self) -> tuple[str, ...]:
        return ("rgb", "boxes", *self.arrays)

    @property
    def frames(self) -> int:
        return self.arrays["raw_rgb"].shape[0]

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self.arrays.values())

    def unpack(self, name: str, frames: Ints) -> Any:
        if name in self.arrays:
            return self.arrays[name].unpack(name, frames)
        held = {key: array.unpack(key, frames) for key, array in self.arrays.items()}
        crops = np.empty((len(frames), HEIGHT, WIDTH, 3), np.uint8)
        boxes = np.empty((len(frames), 4), np.int64)
        for at in range(len(frames)):
            picture, person = _unstretched(**{key: values[at] for key, values in held.items()})
            crops[at] = crop(picture, person)
            boxes[at] = person.x, person.y, person.right, person.bottom
        return crops if name == "rgb" else boxes

    def jpegs(self) -> list[Pixels]:
        """Return each crop as the bytes of a JPEG file."""
        crops = self.unpack("rgb", np.arange(self.frames))
        return [np.frombuffer(as_jpeg(each[..., ::-1]), np.uint8) for each in crops]


def _unstretched(
    raw_rgb: Pixels, aspect_ratios: float = 1.0, raw_masks: Pixels | None = None
) -> tuple[Pixels, Patch]:
    """Return a picture in its true proportions, and the person, who fills one with no mask."""
    height, width = raw_rgb.shape[:2]
    size = (max(round(height * aspect_ratios), 1) if height == width else width, height)
    mask = np.ones(size[::-1], bool) if raw_masks is None else cv2.resize(raw_masks, size) > 127
    return np.asarray(cv2.resize(raw_rgb, size), np.uint8), patch_of(mask)


def channels_last(frames: Frames) -> Pixels | None:
    """Return 8-bit pictures with three channels as `[frames, height, width, 3]`, or else None."""
    if not isinstance(frames, np.ndarray) or frames.ndim != 4 or frames.dtype != np.uint8:
        return None
    pictures = np.moveaxis(frames, 1, 3) if frames.shape[1] == 3 else frames
    return pictures if pictures.shape[3] == 3 and min(pictures.shape[1:3]) >= 8 else None


def are_depth_pictures(frames: Frames) -> bool:
    """Return whether pictures are mostly black, and else in the strong hues of a colour scale."""
    if (pictures := channels_last(frames)) is None:
        return False
    pixels = pictures[:: max(len(pictures) // 4, 1)].reshape(-1, 3)
    high, low = pixels.max(axis=1), pixels.min(axis=1)
    lit = high > 32
    return bool(0 < lit.mean() < 0.5 and (low[lit] <= 0.6 * high[lit]).mean() > 0.8)


def are_photographs(frames: Frames) -> bool:
    """Return whether pictures have many tones, unlike masks, and show no depth."""
    if (pictures := channels_last(frames)) is None or not len(pictures):
        return False
    return len(np.unique(pictures[len(pictures) // 2])) > 8 and not are_depth_pictures(frames)


def read_colour_pickles(file: File, parent: Folder | None) -> PickledColour | None:
    """Read a walk's pictures, with the pickles beside them. Return None if it has no frames."""
    frames = stacked(load_frames(file), file.where)
    if frames.shape[:1] == (0,):
        return None
    if (pictures := channels_last(frames)) is None or are_depth_pictures(frames):
        found = "LiDAR depth pictures" if pictures is not None else frames.dtype.name
        raise GaitbenchError(
            f"{file.where} holds {found} in the shape {list(frames.shape)}, and not colour crops. "
            "Those are uint8 from 0 to 255, as [frames, 3, height, width] or with the 3 last."
        )
    limits.check_length(len(pictures), file.where)
    arrays: dict[str, NDArray[Any]] = {"raw_rgb": pictures}
    if ratios := _companion(file, parent, "ratios"):
        arrays["aspect_ratios"] = _read_ratios(ratios, len(pictures))
    elif pictures.shape[1] == pictures.shape[2]:
        raise GaitbenchError(
            f"{file.where} holds square pictures, which were stretched, and no pickle beside it "
            "gives their true proportions. Put them beside it, as 000-ratios.pkl is beside "
            "000-rgbs.pkl."
        )
    if masks_file := _companion(file, parent, "sils"):
        masks = load_array(masks_file)
        # Silhouettes of another size were not cut from the same boxes.
        if masks.shape == pictures.shape[:3] and masks.dtype == np.uint8:
            arrays["raw_masks"] = masks * np.uint8(255) if masks.max() == 1 else masks
    return PickledColour({name: pack_array(name, array) for name, array in arrays.items()})


def _companion(file: File, parent: Folder | None, ending: str) -> File | None:
    """Return the same walk's pickle whose name has one of the endings in `_OTHER_NAMES`."""
    stem = re.sub(r"-(aligned-)?rgbs$", "", file.stem)
    name, on_disk = f"{stem}-{ending}.pkl", file.size is None
    # One folder may hold many walks, so it is listed only if the usual name is not there.
    if on_disk and (path := Path(file.path).with_name(name)).is_file():
        return file_at(path)
    folder = folder_at(Path(file.path).parent) if on_disk else parent
    if folder is None or (on_disk and stem != file.stem):
        return None
    found = [
        each
        for each in folder.files()
        if each.name == name
        or (_OTHER_NAMES[ending].fullmatch(each.name) and ("sync" in each.name) == ("sync" in stem))
    ]
    return found[0] if len(found) == 1 else None


def _read_ratios(file: File, frames: int) -> NDArray[np.float64]:
    """Return each box's width divided by its height. Some scripts save (height, width)."""
    ratios = load_array(file).astype(np.float64)
    if ratios.shape == (frames, 2):
        with np.errstate(all="ignore"):
            ratios = ratios[:, 1] / ratios[:, 0]
    if ratios.shape != (frames,) or not ((ratios > 1 / _WIDEST) & (ratios < _WIDEST)).all():
        raise GaitbenchError(
            f"{file.where} doesn't give the proportions of the {frames:,} pictures beside it. "
            "Save a width divided by a height for each, or the two as (height, width)."
        )
    return ratios
