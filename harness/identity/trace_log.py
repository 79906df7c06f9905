"""The growing trace of one worker, to which its child processes add through a file."""

import copy
import os
import pickle
from collections import defaultdict
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

from .hooks import muted
from .trace import Trace, TracedInput

EVERY_ROLE = ""
"""The scope of what is read while the submission is imported, or is named in it."""
SOME_INPUTS = "late"
"""The scope of what is read only for some test walks, which another board may not have."""


class SentToChildren:
    """An object that is pickled for a child process while other threads may still add to it."""

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: copy.copy(value) if isinstance(value, dict | list | set) else value
            for name, value in vars(self).items()
        }


class TraceLog(SentToChildren):
    """A trace, and the scopes in which each of its inputs was read.

    The trace only grows, since a module may keep what it read for one fit and use it in the next.

    Attributes:
        scope: That of the inputs that are added now: a role, `EVERY_ROLE` or `SOME_INPUTS`.
        changes: How often the trace has grown.
        on_additions: During a fit, it is called with each addition. Otherwise it is None.
    """

    def __init__(self, child_log: Path) -> None:
        self.trace, self.scope, self.changes = Trace(), EVERY_ROLE, 0
        self.on_additions: Callable[[Trace], None] | None = None
        self._scopes: dict[str, set[TracedInput]] = defaultdict(set)
        self._process, self._child_log, self._child_log_offset = os.getpid(), child_log, 0

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"trace": self.for_roles(), "on_additions": None}

    @property
    def in_child(self) -> bool:
        return os.getpid() != self._process

    @property
    def in_fit(self) -> bool:
        return self.on_additions is not None

    def for_roles(self, roles: Collection[str] = ()) -> Trace:
        """Return a copy of the trace. Only what these roles read is marked as part of the id."""
        own = set().union(*(self._scopes[scope] for scope in (EVERY_ROLE, *roles)))
        inputs = {
            key: seen._replace(identifies=key in own)
            for key, seen in self.trace.inputs.copy().items()
        }
        return Trace(inputs, self.trace.written.copy(), self.trace.untraced.copy())

    def add(self, part: Trace, scope: str | None = None) -> None:
        scope = self.scope if scope is None else scope
        identifying = {key for key, seen in part.inputs.items() if seen.identifies}
        new_in_scope = not identifying <= self._scopes[scope]
        self._scopes[scope] |= identifying
        additions = self.trace.update(part)
        if not (additions or new_in_scope):
            return
        self.changes += 1
        if self.in_child:
            with self._child_log.open("ab", buffering=0) as file:  # One write, so none is torn.
                file.write(pickle.dumps((part, scope)))
        elif additions and self.on_additions:
            self.on_additions(additions)

    def collect_children(self) -> None:
        """Add what child processes have reported."""
        if self.in_child:
            return
        with muted(), suppress(FileNotFoundError), self._child_log.open("rb") as file:
            file.seek(self._child_log_offset)
            with suppress(EOFError, pickle.UnpicklingError):
                while True:
                    part, scope = pickle.load(file)
                    for key, seen in part.inputs.items():  # A child can outlive the fit.
                        outside_fit = seen.opened and not self.in_fit
                        part.inputs[key] = seen._replace(outside_fit=outside_fit)
                    self.add(part, scope)
                    self._child_log_offset = file.tell()
