"""Decoding image files, and turning any saved mask into 8-bit grey."""

import io
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from ..arrays import Pixels
from ..errors import GaitbenchError
from . import limits, png

Image = NDArray[Any]
"""`[height, width]` or `[height, width, channels]`, at the file's own depth."""


def decode(data: bytes, where: str, *, colour: bool = False, upright: bool = False) -> Image:
    """Decode a file at its own depth, with alpha, or in `colour`: 8-bit blue, green and red.

    With `colour` or `upright`, a JPEG is turned as its EXIF data says.
    """
    try:
        if data.startswith(png.SIGNATURE):
            file = png.Png(data)
            _check_size(file.size)
            if file.is_plain_grey and not colour:
                return file.grey()
        else:
            _check_size(_declared_size(data))
        form = cv2.IMREAD_COLOR if colour else cv2.IMREAD_UNCHANGED
        if upright and not colour and is_jpeg(data):
            form = cv2.IMREAD_ANYCOLOR
        image = cv2.imdecode(np.frombuffer(data, np.uint8), form)
        if image is None:
            raise ValueError("it is damaged")
        if image.dtype.kind == "f" and not np.isfinite(image).all():
            raise ValueError("it holds NaN or an infinity")
    except (ValueError, cv2.error) as error:
        cause = error if isinstance(error, ValueError) else "it is damaged"
        raise GaitbenchError(
            f"Can't decode {where}: {cause}. Replace or delete that file, and add the data again."
        ) from None
    return image


def is_jpeg(data: bytes) -> bool:
    return data.startswith(b"\xff\xd8\xff")


def without_ringing(grey: Pixels) -> Pixels:
    """Return a mask that JPEG compression has blurred as 0/255. Other pictures stay as they are."""
    middle, white = np.count_nonzero((grey > 64) & (grey < 224)), np.count_nonzero(grey >= 224)
    return np.asarray((grey > 127) * np.uint8(255)) if 2 * middle < white else grey


def as_mask(image: Image) -> Pixels:
    """Return `[height, width]` grey. A two-valued mask becomes 0/255; soft edges are kept."""
    plane = _mask_plane(image) if image.ndim == 3 else image
    low, high = plane.min(), plane.max()
    if plane.dtype == np.uint8 and low == 0 and high == 255:
        return plane
    if low == high:
        # With one value, only convention can tell the person from the background.
        return np.full(plane.shape, 255 if high == 1 or high >= 128 else 0, np.uint8)
    person = plane == high
    if (person | (plane == low)).all():
        return np.asarray(person * np.uint8(255))
    scale = 255 if high <= 1 else 1 if high <= 255 else 1 / 256
    # The half rounds floats, so that 8-bit frames that were divided by 255 come back as they were.
    return np.clip(plane * float(scale) + (plane.dtype.kind == "f") / 2, 0, 255).astype(np.uint8)


def _mask_plane(image: Image) -> Image:
    if image.shape[2] in (2, 4):
        image, alpha = image[..., :-1], image[..., -1]
        if not alpha.all():
            return alpha
    # The brightest channel, since luminance would round a 0/1 mask in one channel to nothing.
    channels = list(np.moveaxis(image, 2, 0))
    plane: Image = np.maximum.reduce(channels)
    if all(np.array_equal(channel, plane) or not channel.any() for channel in channels):
        return plane
    # Several colours, as in a map of body parts, may be equally bright in their own channels.
    return np.asarray(image @ np.array([0.114, 0.587, 0.299], np.float32)).astype(image.dtype)


def _declared_size(data: bytes) -> tuple[int, int]:
    # OpenCV can't read a header alone, and a small file can declare a huge picture.
    import PIL.Image

    try:
        with PIL.Image.open(io.BytesIO(data)) as image:
            return image.size
    except PIL.Image.DecompressionBombError:
        raise ValueError(f"it is over {limits.IMAGE_SIDE} pixels a side") from None
    except Exception:  # Each of Pillow's formats fails in its own way.
        raise ValueError("it is no image, or is cut short" if data else "it is empty") from None


def _check_size(size: tuple[int, int]) -> None:
    if min(size) < 1 or max(size) > limits.IMAGE_SIDE:
        raise ValueError(
            f"it is {size[0]} x {size[1]} pixels, and a side must be 1 to {limits.IMAGE_SIDE}"
        )
