"""The identity of a parameter: its whole value, in a canonical form."""

import enum
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import xxhash

from ..errors import GaitbenchError
from ..hashing import file_digest, fingerprint
from ..redaction import redacted
from .libraries import is_installed

LONGEST_SHOWN = 16
"""An array with more values is shown by its shape and its hash."""


class NoCanonicalFormError(TypeError):
    """A value has no canonical form. The argument is the name of its type."""


def canonical(value: Any, text: Callable[[str], Any] = str) -> Any:
    """Return JSON that is equal for two values only if they are equal and of one type.

    Args:
        value: A parameter's value.
        text: Gives the form of each string and path in it.
    """

    def form(value: Any) -> Any:
        kind, torch = type(value).__name__, sys.modules.get("torch")
        if isinstance(value, enum.Enum):
            return {"enum": [kind, value.name, form(value.value)]}
        if isinstance(value, np.generic):
            return {"scalar": _array(np.asarray(value), form)}
        if value is None or isinstance(value, int | float):
            return value
        if isinstance(value, str):
            return text(value)
        if isinstance(value, PurePath):
            return {"path": text(str(value))}
        if isinstance(value, list | tuple):
            return {kind: [form(item) for item in value]}
        if isinstance(value, set | frozenset):
            return {kind: sorted(map(form, value), key=fingerprint)}
        if isinstance(value, Mapping):  # In its order, which a model can see.
            return {kind: [[form(key), form(item)] for key, item in value.items()]}
        if isinstance(value, range | slice):
            return {kind: [form(value.start), form(value.stop), form(value.step)]}
        if isinstance(value, bytes | bytearray):
            return {kind: value.hex()}
        if isinstance(value, complex | Decimal | Fraction | np.dtype):
            return {kind: str(value)}
        if type(value) in (np.ndarray, np.memmap):
            return {"array": _array(value, form)}
        if torch and isinstance(value, torch.Tensor) and value.layout == torch.strided:
            raw = value.detach().cpu().contiguous().flatten().view(torch.uint8).numpy()
            return {"tensor": [str(value.dtype), list(value.shape), _array(raw, form)]}
        if torch and isinstance(value, torch.dtype | torch.device):
            return {kind: str(value)}
        if name := library_name(value):
            return {"name": name}
        raise NoCanonicalFormError(kind)

    return form(value)


def check_parameters(parameters: Mapping[str, Any]) -> None:
    """Refuse a value that has no canonical form, since a change to it would go unnoticed."""
    for name, value in parameters.items():
        try:
            canonical(value)
        except NoCanonicalFormError as error:
            raise GaitbenchError(
                f"The parameter {name} holds a value of type {error}, and gaitbench can't tell "
                "whether two of those are the same. Pass numbers, text, paths, arrays or "
                "containers of them, and build the object in __init__."
            ) from None


def parameter_digests(parameters: Mapping[str, Any]) -> dict[str, str]:
    """Return hashes for a model's id. They hold no secret, and not the folder of any file."""

    def form(text: str) -> Any:
        with suppress(OSError, ValueError, RuntimeError):  # Most text is no path.
            if (path := Path(text).expanduser()).is_file():
                # The trace has its content. A name that occurs twice needs it here too.
                return {"file": [path.name, names.count(path.name) > 1 and file_digest(path)]}
        return text

    names = [Path(text).name for text in set(texts(parameters))]
    public = redacted(dict(parameters))
    return {name: fingerprint(canonical(public[name], form)) for name in sorted(public)}


def shown(value: Any) -> Any:
    """Return a value as JSON for people to read. Values that differ are shown differently."""
    if isinstance(value, enum.Enum):
        return f"{type(value).__name__}.{value.name}"
    if isinstance(value, np.generic):
        return shown(value.item())
    if isinstance(value, PurePath) or (isinstance(value, float) and not np.isfinite(value)):
        return str(value)
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple):
        return [shown(item) for item in value]
    if isinstance(value, Mapping):
        return {str(key): shown(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        items = sorted(map(shown, value), key=lambda item: (len(repr(item)), repr(item)))
        return "{" + ", ".join(map(repr, items)) + "}" if items else "set()"
    if hasattr(value, "__qualname__"):
        return str(value.__qualname__)
    try:
        digest = fingerprint(canonical(value))
    except NoCanonicalFormError:
        return type(value).__qualname__  # Only a default gets here, and that is part of the code.
    if not hasattr(value, "tolist"):
        return str(value)
    if np.prod(value.shape) <= LONGEST_SHOWN:
        return shown(value.tolist())
    return f"array {list(value.shape)} {digest[:8]}"


def is_same(first: Any, second: Any) -> bool:
    """Tell whether two values have the same canonical form."""
    try:
        return fingerprint(canonical(first)) == fingerprint(canonical(second))
    except NoCanonicalFormError:
        return False


def texts(value: Any) -> list[str]:
    """Return the strings and paths in a value, at any depth."""
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple | set | frozenset):
        return [text for item in value for text in texts(item)]
    return [str(value)] if isinstance(value, str | PurePath) else []


def _array(array: Any, form: Callable[[Any], Any]) -> list[Any]:
    if array.dtype.hasobject:
        return ["object", list(array.shape), form(array.ravel().tolist())]
    return [str(array.dtype), list(array.shape), xxhash.xxh3_128_hexdigest(array.tobytes())]


def library_name(value: Any) -> str | None:
    """Return the name under which a library's class or function is imported."""
    module = sys.modules.get(getattr(value, "__module__", None) or "")
    name = getattr(value, "__name__", None)
    if module is None or not isinstance(name, str) or getattr(module, name, None) is not value:
        return None
    file = getattr(module, "__file__", None)
    if module.__name__ in sys.builtin_module_names or (file and is_installed(file)):
        return f"{module.__name__}.{name}"
    return None
