"""Reading an export. It comes from someone else, so each array is checked as it is read."""

import json
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import SupportsIndex

import pandas as pd

from ...harness.data.modalities.packed_arrays import pack_array
from ...harness.data.modalities.registry import modalities
from ...harness.data.packed_walk import PackedInput, PackedWalk, pack
from ...harness.data.store.info import SILHOUETTES
from ...harness.errors import GaitbenchError
from ...harness.files import limits, safe_zip
from ...harness.hashing import fingerprint
from .export_format import (
    FORMAT,
    LISTING,
    Contents,
    array_digest,
    constant_names,
    member,
    other_arrays,
    silhouettes,
)


class Export:
    """An open export file, whose rows are in the order of `ids`. Close it after use."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._reading("its list of files"):
            is_zip = zipfile.is_zipfile(path)
        if not is_zip:
            raise GaitbenchError(
                f"{path} is no zip file, or only part of one. Give the competition's export as the "
                "organiser sent it, without unpacking it."
            )
        with self._reading(LISTING):
            self._archive = safe_zip.SafeZip(path, 4 * limits.FILE_BYTES)
            fields = json.loads(self._archive.read(LISTING))
            if fields["format"] > FORMAT:
                raise GaitbenchError(
                    f"{path} was made by a newer gaitbench (format {fields['format']}; this one "
                    f"reads {FORMAT}). Upgrade gaitbench."
                )
            self.contents = Contents.model_validate(fields)
        self.ids = list(self.contents.walks)

    def close(self) -> None:
        self._archive.close()

    def digest(self, walk: str, height: int | None, kinds: tuple[str, ...]) -> str:
        """Return the hash of what `packed` gives, without reading it."""
        listed = self.contents.walks[walk].arrays
        own = listed[silhouettes(height)] if height else ""
        others = {name: listed[name] for name in other_arrays(kinds)}
        constants = [self.contents.all_constants()[name] for name in constant_names(kinds)]
        return fingerprint(own, others, constants or None) if others else own

    def packed(self, walk: str, height: int | None, kinds: tuple[str, ...]) -> PackedWalk:
        """Return a walk with its silhouettes at a height, if any, and some other inputs."""
        listed = self.contents.walks[walk]
        with self._reading(f"the walk {walk}"):
            arrays = {name: self._archive.array(member(walk, name)) for name in other_arrays(kinds)}
            digests = {name: array_digest(array) for name, array in arrays.items()}
            packed = PackedWalk(listed.frames, 0, "", b"")
            if height:
                packed = pack(self._archive.array(member(walk, silhouettes(height))))
                digests[silhouettes(height)] = packed.digest
            # Outputs are cached by these hashes, so a false one would spoil other runs.
            if digests.items() - listed.arrays.items() or packed.height != (height or 0):
                raise ValueError("Its arrays are not those listed.")
            if any(len(array) != packed.frames for array in arrays.values()):
                raise ValueError("Its arrays have different numbers of frames.")
            inputs: dict[str, PackedInput] = {
                modality.name: modality.from_export(arrays, self.contents.all_constants())
                for modality in modalities(set(kinds) - {SILHOUETTES})
            }
            if arrays:
                inputs["frame_numbers"] = pack_array("frame_numbers", arrays["frame_numbers"])
        return replace(packed, digest=self.digest(walk, height, kinds), inputs=inputs)

    @contextmanager
    def _reading(self, what: str) -> Iterator[None]:
        faults = (KeyError, TypeError, AttributeError, MemoryError, RuntimeError)
        try:
            yield
        except (*faults, *safe_zip.DAMAGE_ERRORS):
            raise GaitbenchError(
                f"{self.path} is damaged, or is no competition's export: {what} can't be read. "
                "Get it again from the organiser."
            ) from None


@dataclass(frozen=True, eq=False)
class ExportedWalks:
    """An export's walks, at the height and with the inputs that one model reads."""

    export: Export
    name: str
    walks: pd.DataFrame
    height: int | None
    kinds: tuple[str, ...]

    def digests(self, rows: Iterable[SupportsIndex]) -> list[str]:
        return [self.export.digest(self.export.ids[row], self.height, self.kinds) for row in rows]

    def packed(self, rows: Iterable[SupportsIndex]) -> list[PackedWalk]:
        return [self.export.packed(self.export.ids[row], self.height, self.kinds) for row in rows]
