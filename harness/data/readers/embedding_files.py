"""Reading an `.npz` file of embeddings and their labels."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...arrays import Floats
from ...errors import GaitbenchError
from ...files import limits
from ...files.safe_zip import DAMAGE_ERRORS, SafeZip, TooLargeError
from ..recordings import LABELS

OPTIONAL = ("role", "camera", "split")
_ROLES = {"train": "train", "gallery": "gallery", "probe": "probe", "query": "probe"}


def read_embeddings(path: Path, *, parts_last: bool) -> tuple[Floats, pd.DataFrame]:
    """Return `[walks, parts, channels]`, and a table of text labels. Absent labels are empty."""
    arrays = _arrays(path)
    if missing := [name for name in ("embeddings", "subject") if name not in arrays]:
        raise GaitbenchError(
            f"{path} has no `{missing[0]}` array. Save it with: np.savez(file, embeddings=..., "
            "subject=..., condition=..., run=..., view=...)"
        )
    embeddings = arrays.pop("embeddings")
    if embeddings.ndim not in (2, 3) or not embeddings.size or embeddings.dtype.kind not in "buif":
        raise GaitbenchError(
            f"{path}: `embeddings` is {embeddings.dtype} {list(embeddings.shape)}. "
            "Give numbers, as [walks, channels] or [walks, parts, channels]."
        )
    if embeddings.ndim == 2:
        embeddings = embeddings[:, None]
    elif parts_last:
        embeddings = embeddings.swapaxes(1, 2)
    if np.can_cast(embeddings.dtype, np.float32):
        embeddings = embeddings.astype(np.float32, copy=False)

    count = len(embeddings)
    walks = pd.DataFrame({name: _labels(path, name, held, count) for name, held in arrays.items()})
    walks = walks.assign(**{name: "" for name in LABELS if name not in walks})
    if "role" in walks:
        if unknown := sorted(set(walks["role"].str.lower()) - _ROLES.keys()):
            raise GaitbenchError(f"{path}: `role` has {unknown[0]!r}. Use train, gallery or probe.")
        walks["role"] = walks["role"].str.lower().map(_ROLES)
    for first in range(0, count, 1024):
        if not (finite := np.isfinite(embeddings[first : first + 1024]).all(axis=(1, 2))).all():
            row = first + int(finite.argmin())
            raise GaitbenchError(
                f"{path}: embedding {row} (subject {walks['subject'][row]}) holds a NaN or an "
                "infinity. Fix the model that made it."
            )
    return embeddings, walks


def _arrays(path: Path) -> dict[str, NDArray[Any]]:
    try:
        file = path.expanduser()
        # Embeddings can be many gigabytes, so their limit follows the size of the file.
        with SafeZip(file, limits.ARCHIVE_EXPANSION * file.stat().st_size) as archive:
            members = _wanted_members(path, archive)
            archive.check_size(members.values())
            for name, member in members.items():
                _check_form(path, name, *archive.header(member))
            return {name: archive.array(member) for name, member in members.items()}
    except OSError as error:
        raise GaitbenchError(f"Can't read {path}: {error.strerror}. Check the path.") from None
    except TooLargeError:
        raise GaitbenchError(
            f"{path} expands to over {limits.ARCHIVE_EXPANSION} times its size. "
            "If you trust it, save it with np.savez, which doesn't compress."
        ) from None
    except DAMAGE_ERRORS:
        raise GaitbenchError(f"{path} is not a whole .npz file. Save it with np.savez.") from None
    except MemoryError:
        raise GaitbenchError(f"{path} doesn't fit in memory. Score it where it does.") from None


def _wanted_members(path: Path, archive: SafeZip) -> dict[str, str]:
    """Return the file in the archive that holds each array that scoring uses."""
    wanted: dict[str, str] = {}
    for member in archive.sizes:
        archive.open(member).close()  # A damaged name would otherwise hide a label.
        name = member.removesuffix(".npy").lower()
        if name in wanted:
            raise GaitbenchError(f"{path} has two arrays named `{name}`. Leave one out.")
        if name in ("embeddings", *LABELS, *OPTIONAL):
            wanted[name] = member
    return wanted


def _check_form(path: Path, name: str, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    if dtype.kind not in "buifSUM":
        raise GaitbenchError(
            f"{path}: `{name}` is of {dtype.name}, not real numbers or text. Python objects are "
            "never loaded, since they could run code. Save labels as text: "
            "np.asarray(labels, dtype=str)"
        )
    if math.prod(shape[1:]) > limits.EMBEDDING_VALUES or math.prod(shape[:1]) > limits.LINES:
        raise GaitbenchError(
            f"{path}: `{name}` is {list(shape)}, which is over the limit of {limits.LINES:,} walks "
            f"of {limits.EMBEDDING_VALUES:,} values. Put the walks on the first axis."
        )


def _labels(path: Path, name: str, values: NDArray[Any], count: int) -> list[str]:
    if values.size != count or values.shape[:1] != (count,):
        raise GaitbenchError(
            f"{path}: `{name}` is {list(values.shape)}, but there are {count:,} embeddings. "
            "Give one label for each."
        )
    if values.dtype.kind == "f":
        if not np.isfinite(values).all():
            raise GaitbenchError(f"{path}: `{name}` holds a NaN. Give every walk a label.")
        if (values == values.round()).all() and abs(values).max() < np.float64(2**63):
            values = values.astype(np.int64)
    if values.dtype.kind == "S":
        values = np.char.decode(values, "utf-8", "backslashreplace")
    if values.dtype.kind == "U" and not _is_text(values):
        raise GaitbenchError(f"{path}: `{name}` is not valid Unicode. Save plain text.")
    return [str(value).strip() for value in values.ravel().tolist()]


def _is_text(values: NDArray[Any]) -> bool:
    codes = values.ravel().view(f"{values.dtype.byteorder}u4")
    return not ((codes > 0x10FFFF) | ((codes >= 0xD800) & (codes < 0xE000))).any()
