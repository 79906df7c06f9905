"""The modality of parsing maps, in which each pixel holds the label of a body part."""

import io
from functools import cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from ...arrays import Pixels
from ...errors import GaitbenchError
from ...files import limits
from ...files.folders import File, Folder
from ...files.images import decode
from ..alignment import BLANK_SUM
from ..packed_walk import cut
from ..readers.frame_folders import numbered_files
from ..store.dataset import BASE_HEIGHT
from .array import ArrayModality, Frames, NumberedArray, stacked, wrong_contents

_LABELS = 64  # Gait3D-Parsing has 12, and no parser in common use has more than 60.
_JPEG_START = b"\xff\xd8"


class Parsing(ArrayModality):
    """uint8 `[frames, 64, 44]`, aligned as silhouettes are. The background's label is 0."""

    reads_folders = True
    plural = title = "parsing maps"

    def recognises(self, frames: Frames) -> bool:
        return isinstance(frames, np.ndarray) and _is_aligned(frames) and are_labels(frames)

    def read_source(self, source: File | Folder, parent: Folder | None) -> Any:
        if isinstance(source, File):
            return super().read_source(source, parent)
        files = numbered_files([source])
        if source.suffixes and not files:
            raise GaitbenchError(f"{source.where} holds no images. Give one walk's parsing maps.")
        limits.check_length(len(files), source.where)
        maps, ramps = {}, np.zeros(2)
        for number, (file, *copies) in files.items():
            if copies:
                raise GaitbenchError(
                    f"{file.where} and {copies[0].where} are both frame {number} of one walk. "
                    "Keep parsing maps in a folder of their own, and add the data again."
                )
            labels = _read_labels(file)
            ramps += _ramps(labels)
            if (aligned := align_labels(labels)) is not None:
                maps[number] = usual_cut(aligned)
        array = np.array(list(maps.values()), np.uint8)
        if maps:
            _check_labels(array, ramps, source.where)
        return NumberedArray(array, list(maps), [number for number in files if number not in maps])

    def from_pickle(self, frames: Frames, where: str) -> Pixels:
        array = stacked(frames, where)
        if not _is_aligned(array):
            raise wrong_contents(where, array, "aligned parsing maps, such as [frames, 64, 64]")
        _check_labels(array, _ramps(array), where)
        return usual_cut(array.astype(np.uint8))

    def draw(self, frame: NDArray[Any]) -> NDArray[Any]:
        if frame.ndim != 2 or frame.dtype.kind not in "iu":
            return super().draw(frame)
        colours = _palette()[frame.astype(np.uint8)]
        return colours + np.where(frame[..., None] > 0, 63, 0).astype(np.uint8)


def align_labels(labels: Pixels) -> Pixels | None:
    """Return a map at 64x64, as OpenGait aligns it for its checkpoints; None for a blank one."""
    rows = np.flatnonzero(labels.any(axis=1))
    if np.count_nonzero(labels) * 255 <= BLANK_SUM:
        return None
    cropped = labels[rows[0] : rows[-1] + 1]
    width = max(int(BASE_HEIGHT * (cropped.shape[1] / len(cropped))), 1)
    # Any other interpolation would mix two labels into a third.
    person = cv2.resize(cropped, (width, BASE_HEIGHT), interpolation=cv2.INTER_NEAREST)
    running = np.count_nonzero(person, axis=0).cumsum()
    if not (centre := int((running > running[-1] / 2).argmax())):
        return None
    padded = np.pad(person, ((0, 0), (BASE_HEIGHT // 2,) * 2))
    return padded[:, centre : centre + BASE_HEIGHT].astype(np.uint8)


def are_labels(maps: NDArray[Any]) -> bool:
    """Return whether maps hold small whole numbers, and more than one besides the background."""
    if not maps.size or not 0 <= maps.min() <= maps.max() < _LABELS:
        return False
    labels = maps.astype(np.uint8, copy=False)
    return bool((labels == maps).all() and ((labels > 0) & (labels < labels.max())).any())


def _is_aligned(maps: NDArray[Any]) -> bool:
    return maps.ndim == 3 and 8 <= maps.shape[2] <= maps.shape[1] <= maps.shape[2] * 2


def usual_cut(maps: Pixels) -> Pixels:
    """Cut square maps to the proportions of 64x44."""
    height, width = maps.shape[-2:]
    return cut(maps, height * 44 // 64) if height == width else maps


def _ramps(maps: NDArray[Any]) -> NDArray[Any]:
    """Count a body's left edges that rise to a higher label, less those that fall, and all."""
    edges = (maps[..., :-2] == 0) & (maps[..., 1:-1] > 0) & (maps[..., 2:] > 0)
    steps = maps[..., 2:][edges].astype(np.float32) - maps[..., 1:-1][edges]
    return np.array([np.sign(steps).sum(), len(steps)])


def _check_labels(maps: NDArray[Any], ramps: NDArray[Any], where: str) -> None:
    if maps.any() and not are_labels(maps):
        raise GaitbenchError(
            f"{where} has values from {maps.min():g} to {maps.max():g} that are not the labels of "
            f"several body parts. Save each label as it is, a whole number under {_LABELS}, with 0 "
            "for the background. If these are silhouettes, add them as such."
        )
    if ramps[0] > max(ramps[1] / 4, 20):
        raise GaitbenchError(
            f"The labels in {where} fade out at the edge of the body, so they were resized with "
            "interpolation, which makes false labels. Resize them with nearest neighbours."
        )


def _read_labels(file: File) -> Pixels:
    """Return the labels in a grey image, a palette image, or one in Pascal VOC's colours."""
    import PIL.Image

    data = file.read()
    image = decode(data, file.where)
    if data.startswith(_JPEG_START):
        raise GaitbenchError(f"{file.where} is a JPEG file, which blurs labels. Save maps as PNG.")
    if image.ndim == 3:
        with PIL.Image.open(io.BytesIO(data)) as opened:
            image = np.asarray(opened) if opened.mode == "P" else _from_colours(image, file.where)
    labels = image.astype(np.uint8, copy=False)
    if labels is not image and (labels != image).any():
        raise wrong_contents(file.where, image, "labels, which are small whole numbers")
    return labels


def _from_colours(bgr: NDArray[Any], where: str) -> NDArray[Any]:
    bgr = bgr[..., :3]
    if (bgr == bgr[..., :1]).all() and bgr.max() < _LABELS:
        return bgr[..., 0]
    weights = np.array([1, 2**16, 2**32])
    codes, known = bgr @ weights, _palette()[:_LABELS, ::-1] @ weights
    order = known.argsort()
    labels: NDArray[Any] = order.take(known[order].searchsorted(codes), mode="clip")
    if (unknown := known[labels] != codes).any():
        raise GaitbenchError(
            f"{where} is in colours that don't say which label they mean, such as red, green and "
            f"blue of {bgr[unknown][0, ::-1].tolist()}. Save the labels in grey or palette images."
        )
    return labels


@cache
def _palette() -> Pixels:
    """Return Pascal VOC's colours, which deal a label's bits to red, green and blue in turn."""
    bits = np.arange(256)[:, None] >> np.arange(9) & 1
    return (bits.reshape(256, 3, 3) << np.array([[7], [6], [5]])).sum(axis=1).astype(np.uint8)
