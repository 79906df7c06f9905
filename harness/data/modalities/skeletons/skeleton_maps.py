"""The modality of skeleton maps: 2D poses drawn as pictures, so that a silhouette model reads them.

The method is from Fan et al. 2024, SkeletonGait: Gait Recognition Using Skeleton Maps. Published
checkpoints expect the rounding of OpenGait's script, so the comments mark where we follow that.
"""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from ....arrays import Floats, Pixels
from ...fingerprints import silhouette_fingerprint
from ...store.dataset import Dataset
from ...store.info import Info
from ..array import ArrayModality, Frames, stacked, wrong_contents
from ..packed_arrays import PackedArray
from .joints import BONES, LAYOUTS

_JOINTS = LAYOUTS["coco-17"]
_HEAD = [
    (start.format(side), end.format(side))
    for side in ("left", "right")
    for start, end in (("nose", "{}_eye"), ("{}_eye", "{}_ear"), ("nose", "{}_shoulder"))
]
_BONES = [
    (_JOINTS.index(start), _JOINTS.index(end))
    for start, end in (*_HEAD, *BONES)
    if (start, end) != ("left_shoulder", "right_shoulder")
]
_HIPS = [_JOINTS.index("left_hip"), _JOINTS.index("right_hip")]

_CANVAS, _BODY_HEIGHT, _SIGMA, _SIDE = 128, 85, 8, 64  # All in pixels.
_REACH = 3 * _SIGMA
_LEAST_CONFIDENCE = 1e-3
_NEIGHBOURS = 4
_PLACES = np.arange(_CANVAS, dtype=np.float64)
# The script's grey colour map rounds some of its 256 levels down.
_GREYS = np.floor(255 * np.linspace(0, 1, 256) / 255 * 255) / 255


class SkeletonMaps(ArrayModality):
    """uint8 `[frames, (bones, joints), 64, 64]`, drawn from poses or read from pickles."""

    derived_from = ("pose",)
    on_source_board = True
    plural = "skeleton maps"
    title = "skeleton maps, bones red and joints green"

    def recognises(self, frames: Frames) -> bool:
        if isinstance(frames, list) or frames.ndim != 4 or frames.dtype != np.uint8:
            return False
        return bool(frames.shape[1] == 2 and frames.shape[2] == frames.shape[3] > 3)

    def from_pickle(self, frames: Frames, where: str) -> NDArray[Any]:
        if not self.recognises(array := stacked(frames, where)):
            raise wrong_contents(where, array, "skeleton maps, uint8 [frames, 2, 64, 64]")
        return array

    def can_derive(self, info: Info) -> bool:
        stored = info.inputs.get("pose")  # Generated poses are not listed, and have these joints.
        return not stored or set(_JOINTS) <= set(stored.constants["joints"])

    def advice(self, dataset: Dataset) -> str:
        return ", and its poses lack some of the joints of coco-17"

    def derive(self, walk: Any) -> Pixels:
        return skeleton_maps(walk.pose[:, [walk.joints.index(name) for name in _JOINTS]])

    def fingerprint(self, packed: PackedArray, frames: int) -> bytes:
        maps = packed.array()
        if not self.recognises(maps):  # A .npy file is stored whatever it holds.
            return super().fingerprint(packed, frames)
        return silhouette_fingerprint(maps[:, 0])  # Another processor may round a grey level.


def skeleton_maps(poses: Floats) -> Pixels:
    """Draw COCO-17 poses, `[frames, 17, (x, y, confidence)]`, as `[frames, 2, 64, 64]`."""
    maps = np.zeros((len(poses), 2, _SIDE, _SIDE), np.uint8)
    places = _fill_in(poses[..., :2].astype(np.float64))
    for frame, points, confidences in zip(maps, places, poses[..., 2].tolist(), strict=True):
        if not (height := np.ptp(points[:, 1])):
            continue
        centred = (points - points[_HIPS].mean(axis=0)) * (_BODY_HEIGHT / height) + _CANVAS // 2
        joints = [(x, y, c) for (x, y), c in zip(centred.tolist(), confidences, strict=True)]
        frame[0] = _cropped(_draw([(joints[start], joints[end]) for start, end in _BONES]))
        frame[1] = _cropped(_draw([(joint, joint) for joint in joints]))
    return maps


def _fill_in(places: Floats) -> Floats:
    """Replace each 0 with that coordinate's mean in the most similar frames."""
    missing = places == 0
    # Like the script, leave a walk as it is if one of its joints is never found.
    if not missing.any() or missing.all(axis=0).any():
        return places
    from sklearn.impute import KNNImputer

    imputer = KNNImputer(missing_values=0.0, n_neighbors=_NEIGHBOURS, weights="distance")
    return np.reshape(imputer.fit_transform(places.reshape(len(places), -1)), places.shape)


_Joint = tuple[float, float, float]


def _draw(lines: list[tuple[_Joint, _Joint]]) -> Floats:
    """Draw lines, each blurred by a Gaussian and as bright as its less confident end."""
    # The brightest line wins each pixel. That is found from logarithms, to need only one `exp`.
    logarithms = np.full((_CANVAS, _CANVAS), -np.inf)
    for (x, y, confidence), (end_x, end_y, end_confidence) in lines:
        if min(confidence, end_confidence) < _LEAST_CONFIDENCE:
            continue
        across, down = end_x - x, end_y - y
        if (length := (across**2 + down**2) ** 0.5) < 1:
            rows, columns = _window(y, y), _window(x, x)
            squares = (_PLACES[columns] - x) ** 2 + (_PLACES[rows, None] - y) ** 2
        else:
            rows, columns = _window(y, end_y), _window(x, end_x)
            xs, ys = _PLACES[columns] - (x + end_x) / 2, _PLACES[rows, None] - (y + end_y) / 2
            across, down = across / length, down / length
            beyond = np.maximum(np.abs(xs * across + ys * down) - length / 2, 0)
            squares = beyond**2 + (xs * down - ys * across) ** 2
            confidence = min(confidence, end_confidence)
        area = logarithms[rows, columns]
        np.maximum(area, np.log(confidence) - squares / (2 * _SIGMA**2), out=area)
    return np.exp(logarithms).astype(np.float32)


def _window(start: float, end: float) -> slice:
    """Return the rows or columns that a line can reach."""
    low, high = int(min(start, end) - _REACH), int(max(start, end) + _REACH) + 1
    return slice(max(low, 0), max(high, 0))


def _cropped(canvas: Floats) -> Pixels:
    """Cut out the rows that are not blank, with as many middle columns, and scale that square."""
    levels = np.minimum(canvas * 256, 255).astype(np.uint8)
    rows = np.flatnonzero(levels.any(axis=1))
    if not len(rows):
        return np.zeros((_SIDE, _SIDE), np.uint8)
    middle, half = _CANVAS // 2, (rows[-1] - rows[0] + 1) // 2
    square = _GREYS.take(levels[rows[0] : rows[-1] + 1, middle - half : middle + half + 1])
    scaled = cv2.resize(square, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
    return np.asarray(scaled * 255).astype(np.uint8)
