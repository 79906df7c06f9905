"""Tracing the child processes that a model starts with spawn, forkserver or loky.

A forked child inherits the tracer. Any other child is a new interpreter that unpickles its
`Process` object, so the tracer travels in that pickle.
"""

import functools
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing.process import BaseProcess
from typing import Any

from .hooks import muted

_ATTRIBUTE = "_gaitbench_child_setup"
_LOKY_MODULES = ("joblib.externals.loky.reusable_executor", "loky.reusable_executor")

_setups: list[Callable[[], None]] = []


class _ChildSetup:
    """An object that calls a function in the process that unpickles it."""

    def __init__(self, setup: Callable[[], None]) -> None:
        self._setup = setup

    def __reduce__(self) -> tuple[Any, ...]:
        return self._setup, ()


@contextmanager
def run_in_new_children(setup: Callable[[], None]) -> Iterator[None]:
    """Make each new interpreter that starts in this block call `setup` before the user's code."""
    _wrap_process_start()
    _setups.append(setup)
    try:
        yield
    finally:
        _setups.remove(setup)


@functools.cache
def _wrap_process_start() -> None:
    original = BaseProcess.start

    @functools.wraps(original)
    def start(process: BaseProcess) -> None:
        if _setups:
            # It goes first, since unpickling the target imports the user's modules.
            process.__dict__ = {_ATTRIBUTE: list(map(_ChildSetup, _setups)), **vars(process)}
        try:
            original(process)
        finally:
            vars(process).pop(_ATTRIBUTE, None)

    BaseProcess.start = start  # type: ignore[method-assign, assignment]


@contextmanager
def separate_loky_workers() -> Iterator[None]:
    """Give the model its own joblib workers in this block, and stop them at the end.

    joblib keeps its workers for the life of the process. Earlier ones are not traced, and still
    hold the modules and variables of an earlier submission.
    """
    earlier = {name: _swap_executor(name, None) for name in _LOKY_MODULES}
    try:
        yield
    finally:
        for name, executor in earlier.items():
            if own := _swap_executor(name, executor):
                with muted():
                    own.shutdown(kill_workers=True)


def _swap_executor(module_name: str, executor: Any) -> Any:
    if (module := sys.modules.get(module_name)) is None:
        return None
    before, vars(module)["_executor"] = vars(module).get("_executor"), executor
    return before


def inherited_differently(parent: dict[str, str]) -> dict[str, str | None]:
    """Return this child's value of each variable that differs from its parent's.

    A fork server gives its children the environment from when the server started.
    """
    names = parent.keys() | os.environ.keys()
    return {
        name: os.environ.get(name) for name in names if os.environ.get(name) != parent.get(name)
    }
