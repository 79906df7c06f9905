"""Recording what a model reads while it runs."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from ..redaction import remember_environment
from .children import inherited_differently, run_in_new_children, separate_loky_workers
from .code import code_digest
from .events import EventHandler
from .hooks import listening, muted
from .named_inputs import NamedInputs
from .places import Places
from .replay import InputReader, note_loaded
from .trace import Observation, Trace, TracedInput
from .trace_log import TraceLog
from .traced_files import TracedFiles


class Tracer:
    """Records the trace of one submission in one worker, and in that worker's children.

    `hooks` sends each event to an `EventHandler`. That passes it to `names` or `files`, which add
    to `log`.

    Args:
        script: The submission's file.
        code: Its content, which is part of the key, and so is not in the trace.
        scratch: A private folder. Child processes report through a file there.
        mirror: On a node, the folder that stands for the root of the driver's disk.
    """

    def __init__(self, script: Path, code: bytes, scratch: Path, mirror: Path | None) -> None:
        self.places = Places(script.parent, mirror)
        self._reader = reader = InputReader(self.places)
        self.log = log = TraceLog(scratch / "children")
        self.files = files = TracedFiles(log, reader, script)
        self.names = NamedInputs(log, reader, files, script)
        self._handler = EventHandler(log, reader, files, self.names, script, code_digest(code))
        self._cleanup = ExitStack()
        self._cleanup.enter_context(separate_loky_workers())
        files.ignore(scratch)
        others = os.environ.get("PYTHONPATH", "").split(os.pathsep)
        self.places.add_literals(folder for folder in others if not script.is_relative_to(folder))

    def close(self) -> None:
        """Undo the model's changes to the environment, which the next submission would read."""
        self._cleanup.close()
        for key, seen in self.log.trace.inputs.items():
            if key.kind == "library" and seen.value:
                note_loaded(key.name, seen.value)
        remember_environment()  # An error may still repeat one of its secrets.
        for name in self._handler.set_variables:
            os.environ.pop(name, None)
            if name in self._reader.environment:
                os.environ[name] = self._reader.environment[name]
        with suppress(OSError):
            os.chdir(self.places.working)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_cleanup": None, "_environment": dict(os.environ)}

    @contextmanager
    def watch(self, scope: str) -> Iterator[None]:
        """Record what is read in this block. `scope` is a role, `EVERY_ROLE` or `SOME_INPUTS`."""
        before, self.log.scope = self.log.scope, scope
        try:
            with listening(self._handler), run_in_new_children(self._start_in_child):
                yield
        finally:
            with muted():
                self.names.follow_imports()
                self.log.collect_children()
                self.files.note_files_left()
            self.log.scope = before

    @contextmanager
    def fitting(self, on_additions: Callable[[Trace], None]) -> Iterator[None]:
        """Report each addition to the trace in this block, since the fit may be killed."""
        self.log.on_additions = on_additions
        try:
            yield
        finally:
            self.log.on_additions = None
        self.files.note_fit_ended()

    def replay(self, traces: Sequence[Trace]) -> list[bool]:
        """Return, for each trace, whether its inputs are still the same."""
        inputs = self.log.trace.inputs.copy().items()
        read_earlier = {key: seen.value for key, seen in inputs if key.kind == "overwritten"}
        return self._reader.matches(traces, read_earlier)

    def state_trace(self, saved: Iterable[bytes]) -> Trace:
        """Return the submission's folder as an input, if the saved state contains its path.

        Otherwise a copy of the submission would use this fit, and read the original's files.
        """
        folder = self.places.folder
        if self.places.mirror or not any(os.fsencode(folder) in content for content in saved):
            return Trace()
        return Trace({TracedInput("folder"): Observation(str(folder))})

    def _start_in_child(self) -> None:
        """Trace the rest of this new interpreter's life."""
        sys.dont_write_bytecode = True  # Bytecode can hide an edit within the same second.
        for name, value in inherited_differently(vars(self).pop("_environment")).items():
            self._reader.environment.pop(name, None)
            if value is not None:
                self._reader.environment[name] = value
        self._cleanup = ExitStack()
        self._cleanup.enter_context(listening(self._handler))
        self._cleanup.enter_context(run_in_new_children(self._start_in_child))
