"""Adding to a trace the files and folders that a model reads, and those that it writes."""

import os
import re
from collections import defaultdict
from pathlib import Path

from .digests import FileContent
from .libraries import BUILT_INS, belongs, is_installed
from .places import Place
from .replay import InputReader
from .trace import CHANGED, InputKind, Observation, Trace, TracedInput
from .trace_log import SentToChildren, TraceLog

_SYSTEM = ("/etc/", "/run/", "/lib/", "/usr/lib/", "/usr/share/", "/dev/shm/")
"""Files here count only if the submission is here too, or names their folder."""
_NOT_FILES = re.compile(r"/(proc|sys|dev(?!/shm/))/")
_REMOVABLE_DISKS = "/run/media/"


class TracedFiles(SentToChildren):
    """Decides which paths are a model's inputs, and records each under all its places."""

    def __init__(self, log: TraceLog, reader: InputReader, script: Path) -> None:
        self.asked_for_working_folder = False
        self._log, self._reader, self._script = log, reader, script
        self._ignored: list[str] = []
        self._real_paths: dict[str, set[Place]] = defaultdict(set)
        self._real_written: set[str] = set()
        self._written_by_fit: dict[Place, bool] = {}
        self._created: set[str] = set()
        self._newly_created: list[str] = []
        self._appended: dict[str, FileContent | None] = {}

    def ignore(self, folder: str | Path) -> None:
        """Leave out a folder of checkpoints or temporary files."""
        self._ignored += {f"{folder}{os.sep}", f"{os.path.realpath(folder)}{os.sep}"}

    def is_installed(self, path: str) -> bool:
        return is_installed(path) and not belongs(path, self._reader.places.folder)

    def is_users(self, path: str) -> bool:
        """Tell whether a path is in the submission's folder, or in one that it names."""
        return self._reader.places.is_literal(path) or belongs(path, self._reader.places.folder)

    def read(
        self, path: str, *, identifies: bool, opened: bool, absent_too: bool
    ) -> tuple[FileContent | None, bool]:
        """Record a file. Return its content if it is an input, and whether it is a new one."""
        if not (places := self._places(path)):
            return None, False
        content = self._reader.contents.of(path)
        if content is None:
            if absent_too:
                self.look("exists", path, identifies=False)
            return None, False
        is_new = TracedInput("file", places[0]) not in self._log.trace.inputs
        outside_fit = opened and not self._log.in_fit
        seen = Observation(content.digest, identifies, opened, outside_fit, content.holds_data)
        self._add("file", places, seen)
        if opened and os.path.realpath(path) in self._created:
            self._add("own file", places, seen)
        return content, is_new

    def look(self, kind: InputKind, path: str, pattern: str = "", identifies: bool = True) -> None:
        """Record something else than a file's content, such as a listing."""
        if places := self._places(path):
            value = self._reader.value(TracedInput(kind, places[0], pattern))
            self._add(kind, places, Observation(value, identifies), pattern)

    def opened_log(self, path: str) -> None:
        """Record a file that was opened with "a+". The model may both read it and add to it."""
        self.written(path, log=True)
        self._appended[path] = None

    def opened_database(self, path: str) -> None:
        """Remember a database's content. Only that shows later whether the model wrote to it."""
        if self._places(path):
            self._appended.setdefault(path, self._reader.contents.of(path))

    def written(self, path: str, *, log: bool = False) -> None:
        """Record a write. The file is no input, but what the model read there earlier is one."""
        if not self._places(path):
            return
        real, trace = os.path.realpath(path), self._log.trace
        if real not in self._real_written:
            self._log.collect_children()
        places, inputs = list(self._real_paths[real]), trace.inputs
        if real in self._real_written:
            self._newly_created = [p for p in self._newly_created if os.path.realpath(p) != real]
        elif not (log or trace.written.keys() & places):
            for place in places:
                if (read := inputs.get(TracedInput("file", place))) and read.opened:
                    self._log.add(Trace({TracedInput("overwritten", place): read}))
            looked_for = [inputs.get(TracedInput("exists", place)) for place in places]
            if any(seen and not seen.value for seen in looked_for):
                self._created.add(real)  # The next run will find it, and read it as an input.
                self._newly_created.append(path)
        self._real_written.add(real)
        places += [Place(anchor, os.path.normpath(rest)) for anchor, rest in places]
        for place in places:
            self._written_by_fit[place] = self._written_by_fit.get(place, True) and self._log.in_fit
        again = [key for place in places if (key := TracedInput("own file", place)) in inputs]
        self._log.add(Trace(dict.fromkeys(again, Observation(CHANGED)), dict.fromkeys(places)))

    def note_files_left(self) -> None:
        """Record the files that the model made and will read next time, as it left them."""
        while self._appended:
            path, before = self._appended.popitem()
            if (content := self._reader.contents.of(path)) != before:
                self.written(path, log=True)
                seen = Observation(content.digest if content else None)
                self._add("overwritten", self._places(path), seen)
        while self._newly_created:
            if content := self._reader.contents.of(path := self._newly_created.pop()):
                self._add("own file", self._places(path), Observation(content.digest))

    def note_fit_ended(self) -> None:
        """Record the hash of each file that only a fit wrote."""
        own = [place for place, only in self._written_by_fit.items() if only]
        self._log.add(Trace(written={p: self._reader.value(TracedInput("file", p)) for p in own}))

    def _places(self, path: str) -> list[Place]:
        """Return a path's places, or none if it can't be an input."""
        if "\0" in path:
            return []
        absolute = os.path.abspath(path)  # noqa: PTH100 (it must not follow links)
        is_system = absolute.startswith(_SYSTEM) and not absolute.startswith(_REMOVABLE_DISKS)
        if (
            _NOT_FILES.match(f"{absolute}/")
            or f"{absolute}{os.sep}".startswith(tuple(self._ignored))
            or self.is_installed(absolute)
            or (is_system and not self.is_users(absolute))
        ):
            return []
        real, known = os.path.realpath(path), self._reader.places
        if real in (str(self._script), str(BUILT_INS / "__init__.py")):
            return []
        places = known.of(path)
        if self.asked_for_working_folder and not known.is_literal(path):
            places.append(Place("working", os.path.relpath(absolute, known.working)))
        places = list(dict.fromkeys(places))
        self._real_paths[real].update(places)
        if real in self._real_written:
            self._log.add(Trace(written=dict.fromkeys(places)))
        return places

    def _add(
        self, kind: InputKind, places: list[Place], seen: Observation, pattern: str = ""
    ) -> None:
        """Record an input at its most likely place, and as optional at the others."""
        inputs = {}
        for place in places[1:]:
            asked_for = place.anchor == "working" and not place.path.startswith("..")
            other = seen._replace(identifies=False, optional=not asked_for)
            inputs[TracedInput(kind, place, pattern)] = other
        self._log.add(Trace(inputs | {TracedInput(kind, places[0], pattern): seen}))
