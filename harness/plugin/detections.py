"""The people or objects that were found in one image."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from ..arrays import Bools, Floats
from .torch_support import to_numpy

MOST_DETECTIONS = 1000


@dataclass(frozen=True)
class Detections:
    """The instances in one image, as NumPy arrays or torch tensors.

    Give `boxes`, `masks` or both. A model may also return a dictionary with the same keys, so the
    output of a torchvision detector needs no change. `len` counts the instances, and indexing with
    a mask, a slice or a list selects some of them.

    Attributes:
        boxes: `[instances, 4]`: left, top, right and bottom, in pixels. By default, the boxes
            around the masks.
        masks: `[instances, height, width]` or `[instances, 1, height, width]`, at the size of the
            image. A value over 0.5 is inside.
        scores: The confidence of each instance. By default, 1.
        labels: Names, or indices into the segmenter's `classes`. By default, `"person"`.
        ids: For a tracker: a number or a name that each person keeps through the clip.

    Example:
        ```python
        boxes = np.array([[10, 20, 50, 120], [70, 25, 105, 118]])
        found = Detections(boxes=boxes, scores=np.array([0.9, 0.2]))
        confident = found[found.scores > 0.5]
        ```
    """

    boxes: Any = None
    masks: Any = None
    scores: Any = None
    labels: Any = None
    ids: Any = None

    def __len__(self) -> int:
        return next((len(given) for given in (self.boxes, self.masks) if given is not None), 0)

    def __getitem__(self, chosen: Any) -> "Detections":
        """Return some of the instances, chosen by a mask, a slice or a list of indices."""
        return Detections(*(None if v is None else v[chosen] for v in vars(self).values()))


def checked_detections(output: Any, height: int, width: int) -> Detections:
    """Return a model's output as NumPy arrays, with the defaults filled in, or raise ValueError."""
    given = vars(output) if isinstance(output, Detections) else output
    if not isinstance(given, Mapping):
        raise ValueError(f"Return Detections(boxes=..., masks=...), not {type(output).__name__}.")
    boxes, masks, scores, labels, ids = (_array(given.get(f.name)) for f in fields(Detections))
    if masks is not None:
        masks = _masks(masks, height, width)
    if boxes is None:
        boxes = np.zeros((0, 4)) if masks is None else _boxes_of(masks)
    boxes = boxes.astype(float) if boxes.size else np.zeros((0, 4))
    if boxes.ndim != 2 or boxes.shape[1] != 4 or len(boxes) > MOST_DETECTIONS:
        raise ValueError(f"`boxes` is {list(boxes.shape)}. Give [up to {MOST_DETECTIONS}, 4].")
    scores = np.ones(len(boxes)) if scores is None else scores.astype(float)
    labels = np.full(len(boxes), "person") if labels is None else labels
    for name, values in (("masks", masks), ("scores", scores), ("labels", labels), ("ids", ids)):
        shape = None if values is None else values.shape[: 1 if name == "masks" else None]
        if shape not in (None, (len(boxes),)):
            raise ValueError(f"There are {len(boxes)} boxes. Give one of `{name}` for each.")
    if not (np.isfinite(boxes).all() and np.isfinite(scores).all()):
        raise ValueError("A box or a score is NaN or infinite.")
    if (boxes[:, 2:] < boxes[:, :2]).any():
        raise ValueError("A box ends before it starts. Give left, top, right and bottom.")
    return Detections(boxes, masks, scores, labels, ids)


def _array(value: Any) -> Any:
    if isinstance(value, list | tuple):
        value = [to_numpy(item) for item in value]
    return None if value is None else np.asarray(to_numpy(value))


def _masks(masks: Any, height: int, width: int) -> Bools:
    if not len(masks):
        return np.zeros((0, height, width), bool)
    if masks.shape[1:] not in ((height, width), (1, height, width)):
        raise ValueError(
            f"`masks` is {list(masks.shape)}, but the image is {height} high and {width} wide. "
            "Give [instances, height, width], at the image's own size."
        )
    if masks.dtype.kind == "f" and np.isnan(masks).any():
        raise ValueError("A mask holds NaN.")
    masks = masks.reshape(-1, height, width)
    return masks if masks.dtype == bool else masks > 0.5


def _boxes_of(masks: Any) -> Floats:
    columns, rows = masks.any(axis=1), masks.any(axis=2)
    starts = [occupied.argmax(axis=1) for occupied in (columns, rows)]
    ends = [occupied.shape[1] - occupied[:, ::-1].argmax(axis=1) for occupied in (columns, rows)]
    return np.stack([*starts, *ends], axis=1) * rows.any(axis=1, keepdims=True)
