"""The modality of SMPL, a 3D model of the body that an estimator fits to each frame."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .array import ArrayModality, Frames, stacked, wrong_contents

_VALUES = 3 + 72 + 10


class Smpl(ArrayModality):
    """float32 `[frames, 85]`: 3 values for the camera, 72 for the pose and 10 for the shape."""

    plural = "SMPL parameters"
    title = "SMPL parameters: camera, pose and shape, from the top"

    def recognises(self, frames: Frames) -> bool:
        if isinstance(frames, list):
            return {(each.dtype.kind, each.shape) for each in frames} == {("f", (_VALUES,))}
        return frames.dtype.kind == "f" and frames.shape[1:] == (_VALUES,)

    def from_pickle(self, frames: Frames, where: str) -> NDArray[Any]:
        array = stacked(frames, where)
        if not self.recognises(array):
            raise wrong_contents(where, array, f"SMPL's floats of [frames, {_VALUES}]")
        return array.astype(np.float32)
