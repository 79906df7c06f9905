"""The pictures of a miss. They are embedded in the page, so they have no URL to share."""

import base64
import io
from contextlib import suppress
from functools import cached_property

import numpy as np
from PIL import Image

from ...harness.arrays import Pixels
from ...harness.data.packed_walk import PackedWalk, cut
from ...harness.data.store.dataset import Dataset, open_dataset
from ...harness.errors import GaitbenchError
from ...harness.execution.degradations import Degrade
from ...harness.results.misses import KEPT_NAME, Panel, kept_folder, kept_frames

WIDTH = 44
MOST_FRAMES = 75
_MILLISECONDS = 60


class PictureFinder:
    """Finds a data set's pictures by their hashes, so replaced data never shows a wrong one."""

    def __init__(self, dataset: str) -> None:
        self._name = dataset

    def pictures(self, panel: Panel) -> dict[str, str]:
        """Return data URIs by what they show: none, if the home no longer holds them."""
        with suppress(OSError, LookupError, GaitbenchError):
            if kept := KEPT_NAME.fullmatch(panel.picture):
                content = (kept_folder(self._name) / panel.picture).read_bytes()
                if kept[1] == "jpg":
                    return {"picture": _uri("jpeg", content)}
                frames = kept_frames(content)
                return _walk(cut(frames, frames.shape[1] * WIDTH // 64))
            if stored := self._stored(panel.picture):
                frames = stored.unpack(WIDTH)
                if panel.frame is not None:
                    return {"frame": _encoded("png", frames[panel.frame][None])}
                if panel.damage:
                    # Seeded as it was for the model.
                    rng = np.random.default_rng(int(stored.digest, 16))
                    frames = Degrade(*panel.damage)(frames, rng)
                return _walk(frames)
        return {}

    @cached_property
    def _dataset(self) -> Dataset:
        return open_dataset(self._name)

    def _stored(self, digest: str) -> PackedWalk | None:
        rows = np.flatnonzero(self._dataset.walks["digest"] == digest) if digest else ()
        return self._dataset.packed(rows[:1])[0] if len(rows) else None


def _walk(frames: Pixels) -> dict[str, str]:
    energy = {"energy image": _encoded("png", frames.mean(axis=0).round().astype(np.uint8)[None])}
    if len(frames) == 1:
        return energy
    return energy | {"moving silhouettes": _encoded("gif", frames[:MOST_FRAMES])}


def _encoded(kind: str, frames: Pixels) -> str:
    first, *rest = map(Image.fromarray, frames)
    file = io.BytesIO()
    moving = {"save_all": True, "append_images": rest, "duration": _MILLISECONDS, "loop": 0}
    first.save(file, kind, optimize=False, **(moving if rest else {}))
    return _uri(kind, file.getvalue())


def _uri(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
