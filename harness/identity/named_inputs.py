"""Adding to a trace what a model's code and settings name: files, variables and modules."""

import re
import sys
from contextlib import suppress
from pathlib import Path

from .libraries import BUILT_INS, Libraries
from .places import HUB_FILE
from .replay import USER_CODE, InputReader
from .scan import scan
from .trace import Observation, Trace, TracedInput
from .trace_log import SentToChildren, TraceLog
from .traced_files import TracedFiles
from .variables import LOCATIONS, is_traced


class NamedInputs(SentToChildren):
    """Records a file, and then all that it names in turn.

    Attributes:
        words: The strings in the code and settings so far. Any of them may name a variable.
    """

    def __init__(
        self, log: TraceLog, reader: InputReader, files: TracedFiles, script: Path
    ) -> None:
        self.words: set[str] = set()
        self._log, self._reader, self._files, self._script = log, reader, files, script
        self._scanned: set[str] = set()
        self._imports: list[tuple[Path, int, str]] = []
        self._expanded: set[str] = set()
        self._required: set[str] = set()
        self._imported = False

    def read(
        self, path: str, *, identifies: bool = True, opened: bool = True, absent_too: bool = False
    ) -> None:
        """Add a file, and what it names."""
        content, is_new = self._files.read(
            path, identifies=identifies, opened=opened, absent_too=absent_too
        )
        if content is None:
            return
        if hub := HUB_FILE.fullmatch(path):
            for branch in Path(hub[1], "refs").glob("*"):
                if branch.is_file() and branch.read_text() == hub[3]:
                    self.read(str(branch), identifies=False, opened=False)
        elif path.endswith(".py") and content.text is not None:
            if (absolute := str(Path(path).absolute())) not in self._scanned:
                self.code(Path(absolute), content.text)
        elif content.text and is_new:
            text = content.text.decode(errors="replace")
            bare = re.findall(r"""(?<![\w./])~?/[^\s"',;\]}]+""", text)
            with_spaces = re.findall(r"""(?m)(?:["']|: )(/[^"'\n]+)""", text)
            self._reader.places.add_literals(bare + with_spaces)
            self.words.update(re.findall(r"\b[A-Z][A-Z0-9_]{2,}\b", text))

    def code(self, file: Path, code: bytes) -> None:
        """Add the modules, files and variables that some code names."""
        self._scanned.add(str(file))
        names, places = scan(file, code), self._reader.places
        places.add_literals(names.constants)
        self.words |= names.constants
        self._imports += [(file, level, name) for level, name in sorted(names.imports)]
        for name in names.variables:
            self.variable(name)
        for text in sorted((names.constants | names.paths) - names.outputs):
            beside = [self.file(folder, text) for folder in {file.parent, places.folder}]
            if not any(beside):
                # It may be a coincidence, and the id must not depend on the working folder.
                self.file(Path(), text, identifies=False)

    def file(self, folder: Path, text: str | Path, *, identifies: bool = True) -> bool:
        """Add a file that may be read in a way that no hook sees. Return whether there is one."""
        with suppress(OSError, ValueError, RuntimeError):  # Most text is no path.
            if (path := folder / Path(text).expanduser()).is_file():
                self.read(str(path), identifies=identifies, opened=False)
                return True
        return False

    def folder(self, folder: Path) -> None:
        """Add all the files in a folder."""
        self._files.look("listing", str(folder), "**/*")
        for path in sorted(folder.rglob("*")):
            if "__pycache__" not in path.parts:
                self.file(Path(), path)

    def variable(self, name: str) -> None:
        if is_traced(name):
            self._reader.places.add_literals([self._reader.environment.get(name, "")])
            key = TracedInput("variable", name=name)
            self._log.add(Trace({key: Observation(self._reader.value(key), name not in LOCATIONS)}))

    def module(self, name: str) -> None:
        """Add a module at the next `follow_imports`."""
        self._imports.append((self._script, 0, name))

    def note_imported(self) -> None:
        """Look up the submission's imports, now that it has set `sys.path`."""
        self._reader.libraries, self._imported = Libraries(sys.path), True
        self.module("numpy")
        self.follow_imports()

    def follow_imports(self) -> None:
        """Add the version of each library that has been named, and the files of other modules."""
        while self._imported and self._imports:
            file, level, dotted = self._imports.pop()
            top, *parts = dotted.split(".")
            if level:
                roots, parts = list(file.parents[level - 1 : level]), [top, *parts]
            elif top == "gaitbench":
                if parts[:1] == ["distributed"]:  # A public name for code beside the built-ins.
                    parts = ["submissions", "shared", "distributed"]
                roots = [BUILT_INS] if parts[:1] == ["submissions"] else []
                parts = parts[1:]
            elif top in sys.stdlib_module_names:
                continue
            else:
                self._library(top)
                roots = self._reader.libraries.roots(top)
            for root in roots:
                if not self._files.is_installed(str(root)):
                    for depth in range(len(parts) + 1):
                        module = root.joinpath(*parts[:depth])
                        self.file(Path(), f"{module}.py" if depth else module)
                        self.file(module, "__init__.py")

        # A library's own libraries count once they are loaded.
        while loaded := self._required & sys.modules.keys() - self._expanded:
            for name in loaded:
                self._library(name, identifies=False)

    def _library(self, name: str, *, identifies: bool = True) -> None:
        key = TracedInput("library", name=name)
        known = self._log.trace.inputs.get(key)
        value = known.value if known else self._reader.value(key)
        installed = value is not None and not value.startswith(USER_CODE)
        self._log.add(Trace({key: Observation(value, identifies and installed)}))
        if name not in self._expanded:
            self._expanded.add(name)
            if installed:
                self._required |= self._reader.libraries.required_by(name)
