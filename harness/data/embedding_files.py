"""An `.npz` file of embeddings and their labels."""

import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.npyio import NpzFile
from numpy.typing import NDArray

from ..arrays import Floats
from ..errors import GaitbenchError

LABELS = ("subject", "condition", "run", "view")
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
        if strange := sorted(set(walks["role"].str.lower()) - _ROLES.keys()):
            raise GaitbenchError(f"{path}: `role` has {strange[0]!r}. Use train, gallery or probe.")
        walks["role"] = walks["role"].str.lower().map(_ROLES)
    for first in range(0, count, 1024):
        if not (finite := np.isfinite(embeddings[first : first + 1024]).all(axis=(1, 2))).all():
            row = first + int(finite.argmin())
            raise GaitbenchError(
                f"{path}: embedding {row} (subject {walks['subject'][row]}) holds a NaN or an "
                "infinity. Mend the model that made it."
            )
    return embeddings, walks


def _arrays(path: Path) -> dict[str, NDArray[Any]]:
    arrays, name = {}, None
    try:
        with path.expanduser().open("rb") as file, NpzFile(file, allow_pickle=False) as archive:
            for name in archive.files:
                if name.lower() in ("embeddings", *LABELS, *OPTIONAL):
                    arrays[name.lower()] = np.asarray(archive[name])
    except OSError as error:
        raise GaitbenchError(f"Can't read {path}: {error.strerror}. Check the path.") from None
    except (zipfile.BadZipFile, zlib.error, EOFError):
        raise GaitbenchError(f"{path} is not a whole .npz file. Save it with np.savez.") from None
    except (ValueError, MemoryError) as error:
        raise GaitbenchError(
            f"{path}: can't load `{name}` ({error}). Python objects are never loaded, since they "
            "could run code. Save labels as text: np.asarray(labels, dtype=str)"
        ) from None
    return arrays


def _labels(path: Path, name: str, values: NDArray[Any], count: int) -> list[str]:
    if values.size != count or values.shape[:1] != (count,):
        raise GaitbenchError(
            f"{path}: `{name}` is {list(values.shape)}, but there are {count:,} embeddings. "
            "Give one label for each."
        )
    if values.dtype.kind == "f":
        if not np.isfinite(values).all():
            raise GaitbenchError(f"{path}: `{name}` holds a NaN. Give every walk a label.")
        if (values == values.round()).all():
            values = values.astype(np.int64)
    if values.dtype.kind == "S":
        values = np.char.decode(values, "utf-8", "backslashreplace")
    return [str(value).strip() for value in values.ravel().tolist()]
