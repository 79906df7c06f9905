"""Compiling a loop with Numba."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Loop = TypeVar("Loop", bound=Callable[..., Any])


def compiled(loop: Loop, *, reorder: bool = True) -> Loop:
    """Compile a function, and cache it on disk if that is possible.

    It runs without Python's global lock. With `reorder`, its sums may be added in any order, so
    that they vectorise.
    """
    fastmath = {"reassoc"} if reorder else False
    options: dict[str, Any] = {"nogil": True, "fastmath": fastmath, "error_model": "numpy"}
    try:
        return cast(Loop, numba.njit(cache=True, **options)(loop))
    except RuntimeError:  # There is no folder that the cache can be written to.
        return cast(Loop, numba.njit(**options)(loop))
