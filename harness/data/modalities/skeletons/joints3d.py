"""The modality of 3D joints, such as a Kinect's or those of a 3D pose estimator."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....arrays import Floats, Ints, Pixels
from ....errors import GaitbenchError
from ....files.folders import File, Folder, suffix_of
from ...frame_hashes import Hashes
from ...packing import PackResult
from ...readers.skeletons.joint_lines import read_joint_lines
from ..array import ArrayModality, Frames, stacked
from ..input_writer import InputWriter
from ..modality import BlockStore
from ..packed_arrays import PackedAttributes
from .joints import are_3d_joints, has_confidences, is_in_pixels, parse_joints
from .poses import draw_skeleton, walk_notes

NAMES = "joints3d_names"


class NamedJoints(NamedTuple):
    """One walk's `[frames, joints, 3]`, from a file that names the joints."""

    values: Floats
    names: tuple[str, ...]


class Joints3D(ArrayModality):
    """`[frames, joints, (x, y, z)]` in metres, with the names of the joints."""

    frame_shape = (None, 3)
    constants, options = (NAMES,), ("joints",)
    plural = "3D joints"
    title = "3D joints from two sides, left limbs orange and right ones blue"

    def recognises(self, frames: Frames) -> bool:
        return isinstance(frames, np.ndarray) and are_3d_joints(frames)

    def read_source(self, source: File | Folder, parent: Folder | None) -> Any:
        if isinstance(source, File) and suffix_of(source.name) in ("txt", "csv", "tsv"):
            return NamedJoints(*read_joint_lines(source))
        return super().read_source(source, parent)

    def from_pickle(self, frames: Frames, where: str) -> Floats:
        return stacked(frames, where).astype(np.float32)

    def pack(self, value: Any, where: str) -> PackResult:
        values, names = value if isinstance(value, NamedJoints) else (value, ())
        result = super().pack(values, where)
        if not result.block.frames:
            return result
        array = np.asarray(getattr(values, "values", values))  # It may be a `NumberedArray`.
        if is_in_pixels(array) and has_confidences(array):
            raise GaitbenchError(
                f"The joints of {where} are 2D poses: pixels, and a confidence for each joint. "
                "Add them as the input pose, or give x, y and z in metres."
            )
        doubts = {
            "metres": is_in_pixels(array),
            "2D": not names and bool(((array >= 0) & (array <= 1)).all()),
            "finite": not result.details.finite,
        }
        return replace(result, details=_Details(array.shape[1], names, doubts))

    def writer(self, source: str, options: Mapping[str, Any]) -> InputWriter:
        return _Writer(self, source, options.get("joints"))

    def load(self, store: BlockStore, row: int) -> Any:
        array = super().load(store, row)
        names = store.constants.get(NAMES) or _numbered(array.shape[1])
        return PackedAttributes({self.name: array}, {NAMES: tuple(names)})

    def from_export(self, arrays: Mapping[str, NDArray[Any]], constants: Mapping[str, Any]) -> Any:
        array = super().from_export(arrays, constants)
        return PackedAttributes({self.name: array}, {NAMES: tuple(constants[NAMES])})

    def fingerprint(self, packed: Any, frames: int) -> bytes:
        return super().fingerprint(packed.arrays[self.name], frames)

    def frame_hashes(self, packed: Any, frames: int) -> Hashes:
        return super().frame_hashes(packed.arrays[self.name], frames)

    def preview(self, packed: Any, frames: Ints) -> Iterable[Pixels]:
        return _draw(packed.unpack(self.name, frames), packed.constants[NAMES])


class _Details(NamedTuple):
    joints: int
    names: tuple[str, ...]
    doubts: dict[str, bool]


_DOUBTS = {
    "metres": "The 3D joints of {some}, such as {example}, are too far apart to be in metres. "
    "They are kept as they are, and a model may expect metres.",
    "2D": "All the values are from 0 to 1 in {some}, such as {example}. If they are x, y and a "
    "confidence, add them as the input pose instead.",
    "finite": "There is NaN or infinity in the 3D joints of {some}, such as {example}.",
}


class _Writer(InputWriter):
    """Checks that all the walks have the same joints."""

    def __init__(self, modality: Joints3D, source: str, joints: str | None) -> None:
        super().__init__(modality, source)
        self._given = () if joints is None else parse_joints(joints).names
        self._first: tuple[_Details, str] | None = None
        self._walks_with: dict[str, list[str]] = {doubt: [] for doubt in _DOUBTS}

    def accept(self, details: _Details, where: str) -> None:
        self._first = first, first_where = self._first or (details, where)
        if (details.joints, details.names) != (first.joints, first.names):
            raise GaitbenchError(
                f"The {details.joints} joints of {where} are not the {first.joints} of "
                f"{first_where}. Give every walk the same joints, in the same order."
            )
        for doubt, applies in details.doubts.items():
            if applies:
                self._walks_with[doubt].append(where)

    def describe(self) -> tuple[dict[str, Any], list[str]]:
        assert self._first
        count, names, _ = self._first[0]
        notes = walk_notes(_DOUBTS, self._walks_with)
        # Names of another length may be meant for 2D poses that are added at the same time.
        if names := names or (self._given if len(self._given) == count else ()):
            return {NAMES: names}, notes
        note = f"Its 3D joints have no names. To name them, give --joints with {count} names."
        return {NAMES: _numbered(count)}, [note, *notes]


def _numbered(count: int) -> tuple[str, ...]:
    return tuple(f"joint_{number}" for number in range(count))


def _draw(frames: Floats, names: tuple[str, ...]) -> Iterable[Pixels]:
    """Draw each frame along both level axes. A body is longest along the upright one."""
    found = np.asarray(np.isfinite(frames).all(axis=2))
    frames = np.where(found[..., None], frames, 0).astype(np.float64)
    *level, upright = np.ptp(frames, axis=1).mean(axis=0).argsort()
    heights = dict(zip(names, frames[..., upright].mean(axis=0), strict=True))
    down = 1 if heights.get("left_ankle", -np.inf) > heights.get("left_hip", np.inf) else -1
    for frame, shown in zip(frames, found, strict=True):
        views = (np.c_[frame[:, axis], down * frame[:, upright], shown] for axis in sorted(level))
        yield np.hstack([draw_skeleton(view, names) for view in views])
