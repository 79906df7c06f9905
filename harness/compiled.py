"""Compiling a loop with Numba."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Loop = TypeVar("Loop", bound=Callable[..., Any])


def compiled(loop: Loop) -> Loop:
    """Compile a function, and cache it on disk if that is possible.

    Its sums may be reordered, so that they vectorise. It runs without Python's global lock.
    """
    options: dict[str, Any] = {"nogil": True, "fastmath": {"reassoc"}, "error_model": "numpy"}
    try:
        return cast(Loop, numba.njit(cache=True, **options)(loop))
    except RuntimeError:  # There is no folder that the cache can be written to.
        return cast(Loop, numba.njit(**options)(loop))
