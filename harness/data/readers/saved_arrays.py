"""Reading the named arrays in an `.npz`, `.mat`, `.pt` or safetensors file, by its contents."""

import math
import pickle
import re
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...arrays import as_array
from ...errors import GaitbenchError
from ...files import limits
from ...files.safe_zip import DAMAGE_ERRORS, SafeZip, TooLargeError

Arrays = dict[str, NDArray[Any]]
Choose = Callable[[list[str]], Collection[str]]
"""Takes the names of all the arrays, and returns the ones to read."""

_FORMATS = "Save it with np.savez, scipy.io.savemat, torch.save or safetensors"
_UNREAD = {
    b"MATLAB 7.3": "a MATLAB 7.3 file, which is HDF5. Save it with: save(file, '-v7')",
    b"\x89HDF": f"an HDF5 file. {_FORMATS}",
    b"\x93NUMPY": "one array, with no labels. Save it with them: np.savez(file, embeddings=..., "
    "subject=...)",
    b"\x80\x02\x8a\x0al\xfc\x9cF": "in the format of torch before 1.6. Load it and save it again",
    **{bytes([0x80, n]): f"a pickle, which could run code. {_FORMATS}" for n in range(2, 6)},
}


def read_arrays(path: Path, choose: Choose) -> Arrays:
    """Return some of a file's arrays. They hold only numbers or text, and no code is run."""
    try:
        with (file := path.expanduser()).open("rb") as stream:
            head = stream.read(128)
        # Embeddings can be many gigabytes, so their limit follows the size of the file.
        most_bytes = limits.ARCHIVE_EXPANSION * file.stat().st_size
        if head.startswith(b"PK"):
            return _from_zip(file, choose, most_bytes)
        if head[8:9] == b"{":
            return _from_safetensors(file, choose)
        for start, what in _UNREAD.items():
            if head.startswith(start):
                raise GaitbenchError(f"{path} is {what}.")
        if head.startswith(b"MATLAB") or head[126:] in (b"IM", b"MI"):
            return _from_mat(file, choose, most_bytes)
        raise GaitbenchError(f"{path} is no .npz, .mat, .pt or safetensors file. {_FORMATS}.")
    except OSError as error:
        raise GaitbenchError(f"Can't read {path}: {error.strerror}. Check the path.") from None
    except TooLargeError:
        raise GaitbenchError(
            f"{path} expands to over {limits.ARCHIVE_EXPANSION} times its size. "
            "If you trust it, save it with np.savez, which doesn't compress."
        ) from None
    except DAMAGE_ERRORS:
        raise GaitbenchError(f"{path} is not a whole .npz or .pt file. Save it again.") from None
    except MemoryError:
        raise GaitbenchError(f"{path} doesn't fit in memory. Score it where it does.") from None


def given_arrays(where: str, values: Mapping[Any, Any], choose: Choose) -> Arrays:
    """Return some of a mapping's arrays, tensors or lists, with the same checks as a file's."""
    named = {str(name): name for name in values}
    return {name: _as_array(where, name, values[named[name]]) for name in choose(list(named))}


def _from_zip(file: Path, choose: Choose, most_bytes: int) -> Arrays:
    with SafeZip(file, most_bytes) as archive:
        for member in archive.sizes:
            archive.open(member).close()  # A damaged name would otherwise hide a label.
        if any(member.endswith("/data.pkl") for member in archive.sizes):
            archive.check_size(archive.sizes)
            return _from_torch(file, choose, most_bytes)
        members = {member.removesuffix(".npy"): member for member in archive.sizes}
        chosen = choose([member.removesuffix(".npy") for member in archive.sizes])
        archive.check_size(members[name] for name in chosen)
        for name in chosen:
            _check_form(file, name, *archive.header(members[name]))
        return {name: archive.array(members[name]) for name in chosen}


def _from_torch(file: Path, choose: Choose, most_bytes: int) -> Arrays:
    import torch

    with _parsing(file, ".pt"), file.open("rb") as stream:
        try:
            saved = torch.load(stream, map_location="cpu", weights_only=True)
        except pickle.UnpicklingError as error:
            if not (held := re.search(r"GLOBAL ([\w.]+)", str(error))):
                raise
            raise GaitbenchError(
                f"{file} holds a {held[1]}, which is not loaded, since it could run code. "
                "Save only tensors and lists of labels, or save NumPy arrays with np.savez."
            ) from None
        if not isinstance(saved, Mapping):
            raise GaitbenchError(
                f"{file} holds a {type(saved).__name__}, with no names. Save a dict: "
                'torch.save({"embeddings": ..., "subject": ...}, file)'
            )
        chosen = {name: saved[name] for name in choose([n for n in saved if isinstance(n, str)])}
        if sum(map(_expanded_bytes, chosen.values())) > most_bytes:
            raise TooLargeError
        return given_arrays(str(file), chosen, list)


def _expanded_bytes(value: Any, depth: int = 0) -> float:
    """Return a bound on an array's size. A view or a list can repeat one value without end."""
    if hasattr(value, "nbytes"):
        return float(value.nbytes)
    if not isinstance(value, list | tuple):
        return 8 + 4 * len(value) if isinstance(value, str | bytes | bytearray) else 8
    if depth > 1:
        return math.inf
    distinct = {id(item): item for item in value}.values()
    return len(value) * max((_expanded_bytes(item, depth + 1) for item in distinct), default=0)


def _from_safetensors(file: Path, choose: Choose) -> Arrays:
    from safetensors.torch import load_file  # NumPy has no bfloat16.

    with _parsing(file, "safetensors"):
        return given_arrays(str(file), load_file(file), choose)


def _from_mat(file: Path, choose: Choose, most_bytes: int) -> Arrays:
    import loky  # type: ignore[import-untyped, unused-ignore]
    import scipy.io

    with _parsing(file, ".mat"), file.open("rb") as stream:
        listed = scipy.io.whosmat(stream)
        chosen = list(choose([name for name, _, _ in listed]))
        if sum(math.prod(shape) for name, shape, _ in listed if name in chosen) > most_bytes:
            raise TooLargeError
        # One wrong byte can crash SciPy's compiled reader, so it gets a process of its own.
        with loky.ProcessPoolExecutor(1, env={"PYTHONFAULTHANDLER": ""}) as pool:
            options = {"appendmat": False, "variable_names": chosen}
            saved = pool.submit(scipy.io.loadmat, str(file), **options).result()
        for name in chosen:
            cells = saved[name]
            if cells.dtype == object and all(cell.size <= 1 for cell in cells.flat):
                saved[name] = [cell.item() if cell.size else "" for cell in cells.flat]
                if _expanded_bytes(saved[name]) > most_bytes:
                    raise TooLargeError
        return given_arrays(str(file), {name: saved[name] for name in chosen}, list)


@contextmanager
def _parsing(file: Path, kind: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (GaitbenchError, TooLargeError, MemoryError):
        raise
    except Exception:  # On a damaged file, each library fails in many ways.
        raise GaitbenchError(f"{file} is not a whole {kind} file. Save it again.") from None


def _as_array(where: str, name: str, value: Any) -> NDArray[Any]:
    try:
        if isinstance(value, list | tuple) and any(hasattr(item, "detach") for item in value):
            value = [as_array(item, name) for item in value]
        array = as_array(value, name)
    except (GaitbenchError, TypeError, RuntimeError):
        raise GaitbenchError(
            f"{where}: `{name}` is not one dense array with rows of equal length. "
            "Join batches with np.concatenate or torch.cat."
        ) from None
    if array.dtype.kind in "OT" and all(isinstance(item, str) for item in array.flat):
        array = np.array(array.tolist(), str)  # as from a column of pandas
    _check_form(where, name, array.shape, array.dtype)
    return array


def _check_form(where: Path | str, name: str, shape: Sequence[int], dtype: np.dtype[Any]) -> None:
    if dtype.kind not in "buifSUM":
        raise GaitbenchError(
            f"{where}: `{name}` is of {dtype.name}, not real numbers or text. Python objects are "
            "never loaded, since they could run code. Save labels as text: "
            "np.asarray(labels, dtype=str)"
        )
    if math.prod(shape[1:]) > limits.EMBEDDING_VALUES or math.prod(shape[:1]) > limits.LINES:
        raise GaitbenchError(
            f"{where}: `{name}` is {list(shape)}, which is over the limit of {limits.LINES:,} "
            f"walks of {limits.EMBEDDING_VALUES:,} values. Put the walks on the first axis."
        )
