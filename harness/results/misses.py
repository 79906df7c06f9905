"""Examples of a result's missed probes, each with the wrong answer that it was given.

A result holds only their names and hashes. The pictures come from the stored data set, or from
files that are kept in its folder, so they are removed with the data set.
"""

import io
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, TypeAdapter, ValidationError

from ..arrays import Pixels
from ..data.packed_walk import PackedWalk
from ..data.store import store_folder
from ..data.store.dataset import dataset_info
from ..errors import GaitbenchError
from ..files.safe_zip import DAMAGE_ERRORS, SafeZip

SCENE = "Scene"
"""The role of a panel that shows a frame with the true and the predicted people."""
KEPT_NAME = re.compile(r"[0-9a-f]{32}\.(jpg|npz)")


@dataclass(frozen=True)
class Panel:
    """One picture in an example, such as the probe or the wrong match.

    Attributes:
        role: Its caption, such as "Probe".
        name: The name of the walk or the scene.
        picture: A stored walk's digest, a kept file's name, or empty.
        frame: The one frame of the walk to show, if not all.
        damage: The name and the level of the degradation that the model saw, if any.
    """

    role: str
    name: str
    picture: str = ""
    frame: int | None = None
    damage: tuple[str, Annotated[int, Field(ge=0, le=100)]] | None = None


@dataclass(frozen=True)
class Miss:
    """One missed probe: its name, its probe set, its credit from 0 to 1, and its pictures."""

    probe: str
    set: str
    credit: float
    panels: list[Panel]
    note: str = ""


_MISSES = TypeAdapter(list[Miss])


def as_outcome(misses: Sequence[Miss]) -> dict[str, NDArray[Any]]:
    """Return examples as an array, to be added to `Scorecard.outcomes`."""
    return {"misses": np.frombuffer(_MISSES.dump_json(list(misses)), np.uint8)}


def from_outcomes(outcomes: Mapping[str, NDArray[Any]]) -> list[Miss]:
    """Return the examples that `as_outcome` stored."""
    try:
        return _MISSES.validate_json(outcomes["misses"].tobytes()) if "misses" in outcomes else []
    except ValidationError:
        raise GaitbenchError("This result's examples are damaged. Import it again.") from None


def kept_folder(dataset: str) -> Path:
    """Return the folder of a data set's kept pictures."""
    return store_folder.folder(dataset) / dataset_info(dataset).edition / store_folder.MISSES


def keep(dataset: str, name: str, write: Callable[[Path], object]) -> str:
    """Keep a file that is named for its content. Return its name, or "" if it can't be written."""
    # A picture that can't be written must not fail the run.
    with suppress(OSError, GaitbenchError):
        path = kept_folder(dataset) / name
        if not path.exists():
            with store_folder.draft() as draft:
                write(draft / name)
                store_folder.install(dataset, draft / name, path)
        return name
    return ""


def keep_walk(dataset: str, walk: PackedWalk) -> str:
    """Keep a walk that the store may not hold, such as one taken from a scene."""

    def write(path: Path) -> None:
        np.savez_compressed(path, frames=walk.unpack(walk.height))

    return keep(dataset, f"{walk.digest}.npz", write)


def kept_frames(content: bytes) -> Pixels:
    """Return the frames in a file that `keep_walk` wrote."""
    try:
        with SafeZip(io.BytesIO(content)) as archive:
            return archive.array("frames.npy")
    except DAMAGE_ERRORS:
        raise GaitbenchError("A kept picture is damaged.") from None
