"""The format of an export: a zip file of NumPy arrays, which `competition.json` lists."""

from collections.abc import Iterable
from typing import Annotated, Any, Self

import xxhash
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, model_validator

from ...harness.data.modalities.registry import NAME_PATTERN, get_modality, modalities
from ...harness.data.store.info import SILHOUETTES
from ...harness.files import limits

FORMAT = 1
"""The version of the export and the key. Raise it when a change would mislead older versions."""
LISTING = "competition.json"
NAME = r"[a-z0-9](?:[a-z0-9._-]{0,46}[a-z0-9])?"
ID_LENGTH = 12
_JOINTS = ("joint_layout", "joints")

Id = Annotated[str, Field(pattern=rf"^[a-z][a-z2-7]{{{ID_LENGTH - 1}}}$")]
Ids = Annotated[list[Id], Field(min_length=1)]
Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]


class WalkListing(BaseModel):
    """One walk, with a hash of each of its arrays. Only a training walk has a `subject`."""

    model_config = ConfigDict(extra="forbid")

    frames: int = Field(ge=1, le=limits.FRAMES_A_WALK)
    arrays: dict[str, Digest]
    subject: Id | None = None


class Contents(BaseModel):
    """The content of `competition.json`. Each probe ranks `depth` walks of each gallery."""

    model_config = ConfigDict(extra="forbid")

    format: int = FORMAT
    name: str = Field(pattern=f"^{NAME}$")
    depth: int = Field(ge=1)
    heights: list[Annotated[int, Field(ge=limits.HEIGHTS[0], le=limits.HEIGHTS[-1])]]
    inputs: list[Annotated[str, Field(pattern=f"^{NAME_PATTERN}$")]]
    joints: tuple[str, tuple[str, ...]] | None = None
    """The two constants in `_JOINTS`, which had a field before there could be others."""
    constants: dict[str, Any] | None = None
    """Any other constants of the inputs, by their names on a `Walk`."""
    probes: list[Id]
    galleries: dict[Id, Ids]
    """Both are empty in an export of the training walks alone."""
    walks: dict[Id, WalkListing]

    @model_validator(mode="after")
    def _check_whole(self) -> Self:
        used = set(self.probes).union(*self.galleries.values())
        arrays = {*map(silhouettes, self.heights), *other_arrays(self.inputs)}
        if used - self.walks.keys() or any(w.arrays.keys() != arrays for w in self.walks.values()):
            raise ValueError("it doesn't list every walk's arrays")
        if bool(self.probes) != bool(self.galleries):
            raise ValueError("it has only one of its two test sides")
        described = self.all_constants().keys() == set(constant_names(self.inputs))
        if not (arrays and described) or SILHOUETTES in self.inputs:
            raise ValueError("it doesn't describe its inputs")
        return self

    def all_constants(self) -> dict[str, Any]:
        """Return the attributes that are the same for every walk, by name."""
        return dict(zip(_JOINTS, self.joints or (), strict=False)) | (self.constants or {})


def constant_fields(constants: dict[str, Any]) -> dict[str, Any]:
    """Return the fields of `Contents` from which `all_constants` gives these back."""
    others = dict(constants)
    joints = [others.pop(name) for name in _JOINTS] if others.keys() >= set(_JOINTS) else None
    return {"joints": joints, "constants": others or None}


def constant_names(inputs: Iterable[str]) -> list[str]:
    return [name for modality in modalities(inputs) for name in modality.constants]


def silhouettes(height: int) -> str:
    """Return the name of the array of silhouettes at a height."""
    return f"silhouettes-{height}"


def other_arrays(inputs: Iterable[str]) -> list[str]:
    """Return the names of the arrays that hold these inputs, other than silhouettes."""
    others = (get_modality(name) for name in inputs if name != SILHOUETTES)
    names = [name for modality in others for name in modality.attributes]
    return [*dict.fromkeys(names), "frame_numbers"] if names else []


def member(walk: str, array: str) -> str:
    """Return the path of a walk's array in the zip file."""
    return f"{array}/{walk}.npy"


def array_digest(array: NDArray[Any]) -> str:
    """Return the hash of an array. Silhouettes use the store's hash, which seeds `walk.rng`."""
    return xxhash.xxh3_128_hexdigest(f"{array.dtype.str}{array.shape}".encode() + array.tobytes())
