"""The two modalities of a LiDAR: its points, and the depth pictures that are drawn from them.

A LiDAR runs at another rate than a camera, so its frames are never matched with others by number.
They are paired only with inputs that have as many frames.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...errors import GaitbenchError
from ...files.folders import File, Folder
from ..preview.array_pictures import draw_points
from ..readers.frame_folders import numbered_files
from .array import ArrayModality, Frames, stacked, wrong_contents
from .colour_pickles import are_depth_pictures, channels_last
from .packed_arrays import ragged

_COLUMNS = range(3, 7)  # x, y and z, which may be followed by such values as reflectance
_MOST_JOINTS = 150  # Frames of one length, and no longer than this, may be a skeleton.
_MOST_LIT = 0.9  # A depth picture is black around the person.


class Points(ArrayModality):
    """A float32 array of `[points, (x, y, z)]` for each frame. Their lengths differ."""

    reads_folders = True
    plural = "LiDAR points"
    title = "LiDAR points, seen from the sensor"

    def recognises(self, frames: Frames) -> bool:
        if not _are_clouds(frames):
            return False
        lengths = set(map(len, frames))
        return len(lengths) > 1 or max(lengths) > _MOST_JOINTS

    def read_source(self, source: File | Folder, parent: Folder | None) -> Any:
        if isinstance(source, File):
            return super().read_source(source, parent)
        files = numbered_files([source], {"npy"}).values()
        if not files or any(copies for _, *copies in files):
            raise GaitbenchError(
                f"{source.where} doesn't hold one numbered .npy file for each frame. Save each "
                "frame's points in one, or the whole walk as a pickled list of arrays."
            )
        # Each is copied, since a process can map only so many files at once.
        frames = [np.array(self.read_source(file, source)) for (file,) in files]
        return self.from_pickle(frames, source.where)

    def from_pickle(self, frames: Frames, where: str) -> NDArray[np.object_]:
        if not _are_clouds(frames):
            shown = frames[0] if isinstance(frames, list) else frames
            raise wrong_contents(where, shown, "floats of [points, (x, y, z)] for each frame")
        columns = max(frames, key=np.size).shape[1]
        return ragged([frame.astype(np.float32).reshape(-1, columns) for frame in frames])

    def draw(self, frame: NDArray[Any]) -> NDArray[Any]:
        if frame.ndim != 2 or frame.shape[1] not in _COLUMNS:
            return super().draw(frame)
        points = frame[np.isfinite(frame).all(axis=1)].astype(np.float64)
        # It is seen from the sensor, which is at the origin.
        x, y = points[:, :2].sum(axis=0)
        angle = np.arctan2(y, x)
        right = points[:, 0] * np.sin(angle) - points[:, 1] * np.cos(angle)
        return draw_points(np.column_stack([right, -points[:, 2]]))


def _are_clouds(frames: Frames) -> bool:
    if isinstance(frames, np.ndarray) and frames.ndim != 3:
        return False
    kinds = {(frame.dtype.kind, frame.shape[1:]) for frame in frames if frame.size}
    return len(kinds) == 1 and kinds <= {("f", (columns,)) for columns in _COLUMNS}


class Depth(ArrayModality):
    """uint8 `[frames, (red, green, blue), height, width]`, in which hue shows distance."""

    plural = title = "depth pictures"

    def recognises(self, frames: Frames) -> bool:
        return are_depth_pictures(frames)

    def from_pickle(self, frames: Frames, where: str) -> NDArray[Any]:
        array = stacked(frames, where)
        if (pictures := channels_last(array)) is not None:
            if pictures.any(axis=3).mean() > _MOST_LIT:
                raise wrong_contents(where, array, "depth pictures, but photographs")
            return np.moveaxis(pictures, 3, 1)
        # Other scripts save the distances themselves, in one channel.
        if array.ndim < 3 or array.shape[1:-2] not in ((), (1,)) or min(array.shape[-2:]) < 8:
            raise wrong_contents(where, array, "depth pictures, such as uint8 [frames, 3, 64, 64]")
        if np.count_nonzero(array == array.max()) > np.count_nonzero(array) / 2 > 0:
            raise wrong_contents(where, array, "depth pictures, but silhouettes")
        return array
