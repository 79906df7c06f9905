"""The modality of an input that is one array of `[frames, ...]` for each walk."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xxhash
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ...arrays import Ints
from ...errors import GaitbenchError
from ...files import limits
from ...files.folders import file_at
from ...files.npy import open_npy
from ...files.safe_pickle import load_frames
from ..fingerprints import array_fingerprint, as_rows, exact_fingerprint
from ..frame_hashes import EXACT, NO_HASH, Hashes, array_hashes
from ..frame_numbers import numbered
from ..packing import PackResult
from ..preview.array_pictures import draw_array
from ..store.block import Block
from .input_writer import InputWriter
from .modality import BlockStore, Modality
from .packed_arrays import PackedArray, pack_array

_MOST_BYTES = 4 * limits.FILE_BYTES
_PICKLE_START = b"\x80"

Frames = NDArray[Any] | list[NDArray[Any]]
"""What a pickle can hold: one array, or a list with an array for each frame."""


class NumberedArray(NamedTuple):
    """A walk's array with the number of each frame, so that it is matched with others by number.

    Attributes:
        values: The array, `[frames, ...]`.
        numbers: A rising number for each frame, as in the names of the silhouettes' files.
        blank: The numbers of the frames that were left out because they show nobody.

    Example:
        ```python
        NumberedArray(np.stack([first, second, fourth]), [1, 2, 4])
        ```
    """

    values: ArrayLike
    numbers: Sequence[int]
    blank: Sequence[int] = ()


class ArrayModality(Modality):
    """An input that is one array of `[frames, ...]` for each walk. Models read it as `walk.NAME`.

    gaitbench stores the arrays, keeps them in step with other inputs, and sends them to workers.
    Workers don't need your package. Every attribute and method here is optional.

    Attributes:
        frame_shape: The shape of one frame, with None for an axis of any length. Other shapes are
            refused. By default any shape is accepted.
        dtype: The type that the arrays are converted to. By default they keep theirs.
        derived_from: The inputs that `derive` reads. Every data set that has them then has this
            input too, unless it holds arrays of its own under this name.

    Example:
        ```python
        class Area(ArrayModality):
            frame_shape = ()
            derived_from = ["silhouettes"]

            def derive(self, walk):
                return walk.silhouettes.sum(axis=(1, 2))
        ```
    """

    frame_shape: Sequence[int | None] | None = None
    dtype: DTypeLike | None = None

    def read(self, path: Path) -> ArrayLike | NumberedArray:
        """Read one walk's file. By default it is a `.npy` file, or a pickled array.

        Args:
            path: What a manifest lists in its `input.NAME` column.

        Returns:
            An array of `[frames, ...]`, or a `NumberedArray`.
        """
        file = file_at(path)
        if path.suffix.lower() != ".pkl" and file.head(1) != _PICKLE_START:
            return open_npy(path)
        frames = load_frames(file)
        return self.from_pickle(frames, file.where) if _has_frames(frames) else np.zeros(0)

    def from_pickle(self, frames: Frames, where: str) -> ArrayLike:
        """Check and convert what a pickle holds. A `.npy` file is always taken as it is.

        Args:
            frames: One array, or a list with an array for each frame. It is not empty.
            where: The file, for messages.

        Returns:
            An array of `[frames, ...]`.
        """
        return stacked(frames, where)

    def derive(self, walk: Any) -> ArrayLike:
        """Compute one walk's array. The result is stored, and must be the same each time.

        Args:
            walk: A `Walk` with the inputs in `derived_from`. Its silhouettes are 64x44.

        Returns:
            An array with one item for each of the walk's frames.
        """
        raise NotImplementedError("it lists `derived_from`, so it must define `derive`")

    def draw(self, frame: NDArray[Any]) -> NDArray[Any]:
        """Draw one frame for `gaitbench data show`. By default its shape decides how.

        Args:
            frame: One item of a walk's array.

        Returns:
            A picture of any size, `[height, width]` or `[height, width, 3]`. Unless its type is
            uint8, its values are stretched to run from black to white.
        """
        return draw_array(frame)

    def pack(self, value: ArrayLike | NumberedArray, where: str) -> PackResult:
        values, numbers, blank = value if isinstance(value, NumberedArray) else (value, None, ())
        frames, lengths = np.asarray(values), []
        if frames.shape[:1] == (0,):
            return PackResult(blank_frames=len(blank))
        if frames.dtype == object and frames.ndim == 1:  # Its frames differ in length.
            lengths = list(map(len, frames))
            if not any(lengths):
                return PackResult(blank_frames=len(lengths))
            array = self._checked(np.concatenate(list(frames))[None], where)[0]
        else:
            array = self._checked(frames, where)
        count = len(frames)
        limits.check_length(count, where)
        if numbers is not None and (len(numbers) != count or (np.diff(numbers) <= 0).any()):
            raise GaitbenchError(
                f"The frame numbers of the {self.name} of {where} don't fit its {count:,} "
                "frames. Give one number for each frame, in rising order."
            )
        # The name is hashed too, because nodes keep the walks that they were sent by digest.
        described = f"{self.name} {array.dtype.str} {array.shape}{lengths or ''}"
        digest = xxhash.xxh3_128(described.encode())
        digest.update(array.data)
        packed = pack_array(self.name, array, lengths)
        if numbers is None:
            numbering = numbered(np.ones(count, bool))
        else:
            every = sorted({*numbers, *blank})
            numbering = numbered(np.isin(every, numbers), every)
        hashes = _hashes(packed.frames() if lengths else array)[:, EXACT]
        frame_shape = ("any", *array.shape[1:]) if lengths else array.shape[1:]
        return PackResult(
            Block(count, digest.hexdigest(), packed.to_block(), numbering.encoded()),
            blank_frames=len(blank),
            frame_hashes=hashes[hashes != NO_HASH],
            details=_Details(array.dtype.name, frame_shape, bool(np.isfinite(array).all())),
        )

    def to_export(self, values: NDArray[Any]) -> NDArray[Any]:
        if values.dtype != object:
            return super().to_export(values)
        # Frames of different lengths are padded to the longest.
        longest = max(values, key=len)
        fields = [("length", "<i4"), ("values", longest.dtype, longest.shape)]
        records = np.zeros(len(values), fields)
        for record, frame in zip(records, values, strict=True):
            record["length"], record["values"][: len(frame)] = len(frame), frame
        return records

    def from_export(
        self, arrays: Mapping[str, NDArray[Any]], constants: Mapping[str, Any]
    ) -> PackedArray:
        array, where = arrays[self.name], "a walk in the export"
        if array.dtype.names is None:
            return pack_array(self.name, self._checked(array, where))
        padded, lengths = self._checked(array["values"], where), array["length"]
        if not 0 <= lengths.min() <= lengths.max() <= padded.shape[1]:
            raise ValueError("Its lengths don't fit its values.")
        used = np.arange(padded.shape[1]) < lengths[:, None]
        return pack_array(self.name, padded[used], lengths.tolist())

    def writer(self, source: str, options: Mapping[str, Any]) -> InputWriter:
        return _ArrayWriter(self, source)

    def load(self, store: BlockStore, row: int) -> PackedArray:
        return PackedArray.from_block(self.name, store.blocks.data(row))

    def fingerprint(self, packed: PackedArray, frames: int) -> bytes:
        parts = [array_fingerprint(packed.array())]
        if packed.lengths:
            parts.append(exact_fingerprint(packed.lengths))
        return as_rows(parts).sum(axis=0, dtype=np.uint8).tobytes()

    def frame_hashes(self, packed: PackedArray, frames: int) -> Hashes:
        return _hashes(packed.frames() if packed.lengths else packed.array())

    def preview(self, packed: PackedArray, frames: Ints) -> Iterable[NDArray[Any]]:
        return map(self.draw, packed.unpack(self.name, frames))

    def _checked(self, array: NDArray[Any], where: str) -> NDArray[Any]:
        """Return the array as it is stored, or raise if it doesn't fit this modality."""
        wanted, found = self.frame_shape, array.shape[1:]
        fits = wanted is None or (
            len(found) == len(wanted)
            and all(size in (None, own) for size, own in zip(wanted, found, strict=True))
        )
        numeric = array.dtype.kind in "buif" and array.dtype.itemsize <= 8
        if not (numeric and array.ndim and array.size and fits):
            sizes = ["..."] if wanted is None else [str(size or "any") for size in wanted]
            raise GaitbenchError(
                f"The {self.name} of {where} is {array.dtype.name} in the shape "
                f"{list(array.shape)}. Give numbers in the shape [{', '.join(['frames', *sizes])}]."
            )
        if array.nbytes > _MOST_BYTES:
            raise GaitbenchError(
                f"The {self.name} of {where} is over the limit of {_MOST_BYTES // 2**20:,} MB a "
                "walk. Split it into shorter walks, or make its frames smaller."
            )
        dtype = np.dtype(array.dtype if self.dtype is None else self.dtype).newbyteorder("<")
        with np.errstate(all="ignore"):
            stored = np.ascontiguousarray(array, dtype)
        # A conversion to floats may round, but it must not overflow. Others must be exact.
        kept = np.isfinite(stored) == np.isfinite(array) if dtype.kind == "f" else stored == array
        if not kept.all():
            raise GaitbenchError(
                f"The {self.name} of {where} has values that {dtype.name} can't hold. "
                "Save it in that type."
            )
        return stored


def _hashes(frames: Frames) -> Hashes:
    """Hash each frame, in the same way whether or not the walk's frames differ in length."""
    if not isinstance(frames, list):
        return array_hashes(frames)
    nothing = np.zeros((1, 2), np.uint64)
    return np.vstack([array_hashes(frame[None]) if frame.size else nothing for frame in frames])


def _has_frames(frames: Frames) -> bool:
    return bool(frames) if isinstance(frames, list) else frames.shape[:1] != (0,)


def stacked(frames: Frames, where: str) -> NDArray[Any]:
    """Return what a pickle holds as one array."""
    if isinstance(frames, list) and len({frame.shape for frame in frames}) > 1:
        raise GaitbenchError(
            f"{where} holds frames of different shapes, as only LiDAR points can. Add it as "
            "points, or save the walk as one array."
        )
    return np.asarray(frames)


def wrong_contents(where: str, array: NDArray[Any], wanted: str) -> GaitbenchError:
    """Return the error for a file that holds another input than the one that it was given as."""
    return GaitbenchError(
        f"{where} holds {array.dtype.name} in the shape {list(array.shape)}, and not {wanted}. "
        "Check which input the file is. To add any array as it is, save it as a .npy file."
    )


class _Details(NamedTuple):
    dtype: str
    frame_shape: tuple[int | str, ...]
    finite: bool

    def __str__(self) -> str:
        return f"{self.dtype} [{', '.join(map(str, ['frames', *self.frame_shape]))}]"


class _ArrayWriter(InputWriter):
    """Refuses arrays with different numbers of axes, and notes other differences."""

    def __init__(self, modality: ArrayModality, source: str) -> None:
        super().__init__(modality, source)
        self._first: tuple[_Details, str] | None = None
        self._difference: str | None = None
        self._not_finite: list[str] = []

    def accept(self, details: _Details, where: str) -> None:
        self._first = first, first_where = self._first or (details, where)
        if not details.finite:
            self._not_finite.append(where)
        if str(details) == str(first):
            return
        difference = (
            f"The {self.modality.name} of {where} is {details}, and that of {first_where} is "
            f"{first}."
        )
        if len(details.frame_shape) != len(first.frame_shape):
            raise GaitbenchError(f"{difference} Give every walk's array the same number of axes.")
        self._difference = self._difference or f"{difference} Models get them as they are."

    def describe(self) -> tuple[dict[str, Any], list[str]]:
        notes = [self._difference] if self._difference else []
        if self._not_finite:
            notes.append(
                f"There is NaN or infinity in {len(self._not_finite):,} of the "
                f"{self.modality.plural}, such as that of {self._not_finite[0]}."
            )
        return {}, notes
