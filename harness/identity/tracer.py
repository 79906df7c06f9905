"""Recording what a model reads while it runs."""

import copy
import glob
import os
import pickle
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from ..redaction import remember_environment
from .children import inherited_differently, run_in_new_children, separate_loky_workers
from .code import code_digest
from .digests import FileContent
from .hooks import Caller, listening, muted
from .libraries import BUILT_INS, Libraries, belongs, is_installed
from .places import Place, Places
from .replay import USER_CODE, InputReader, note_loaded
from .scan import scan
from .trace import CHANGED, InputKind, Observation, Trace, TracedInput
from .variables import LOCATIONS, is_traced

EVERY_ROLE = ""
"""The scope of what is read while the submission is imported, or is named in it."""
SOME_INPUTS = "late"
"""The scope of what is read only for some test walks, which another board may not have."""

HUB_FILE = re.compile(r"(.*/(?:models|datasets)--([^/]+))/snapshots/([^/]+)/(.+)")
"""A file in the Hugging Face cache: the repository's folder and name, the revision, the file."""

_SYSTEM = ("/etc/", "/run/", "/lib/", "/usr/lib/", "/usr/share/", "/dev/shm/")
"""Files here count only if the submission is here too, or names their folder."""
_NOT_FILES = re.compile(r"/(proc|sys|dev(?!/shm/))/")
_REMOVABLE_DISKS = "/run/media/"
_BOOKKEEPING = (
    *("importlib._bootstrap_external", "importlib.metadata", "importlib_metadata", "zipimport"),
    *("inspect", "linecache", "pkgutil", "tempfile", "netrc", "platform", "shutil:which"),
    *("torch._dynamo", "torch._inductor", "torch.utils.tensorboard", "triton", "numba"),
    *("matplotlib.font_manager", "filelock", "wandb", "mlflow"),
)
"""Code that reads and writes caches, logs and tracebacks of its own."""
_LOADERS = ("pkgutil:get_data", ":load_model")
"""Functions of that code which read a file for the user."""
_DOWNLOADERS = ("huggingface_hub", "torch.hub:download_url_to_file")
"""Code whose downloads are inputs, as they are in the next run, which finds them on disk."""
_TRANSPORTS = {"requests", "urllib3", "httpx", "httpcore", "aiohttp", "anyio"}
"""Libraries that connect only to the address that their caller gives."""
_STDLIB_INTERNALS = ("multiprocessing", "concurrent.futures.process", "ctypes", "uuid", "logging")
"""Code that starts processes or opens connections for its own purposes."""
_STATUS_CALLS: dict[str, InputKind] = {
    "getsize": "size",
    "getmtime": "modified",
    "getctime": "modified",
    "stat": "modified",
}
"""Functions that tell more of a file than that it exists, as when a model picks the newest one."""
_GLOBS = ("glob", "pathlib:glob", "pathlib:rglob")


class Tracer:
    """Records the trace of one submission in one worker, and in that worker's children.

    The trace only grows, since a module may keep what it read for one fit and use it in the next.

    Args:
        script: The submission's file. Its code is part of the key, so it is not in the trace.
        scratch: A private folder. Child processes report through a file there.
        mirror: On a node, the folder that stands for the root of the driver's disk.
    """

    def __init__(self, script: Path, scratch: Path, mirror: Path | None = None) -> None:
        self.places = Places(script.parent, mirror)
        self.reader = InputReader(self.places)
        self.changes = 0
        """How often the trace has grown."""
        self._script, self._ignored = script, list[str]()
        self._on_additions: Callable[[Trace], None] | None = None
        self._written_by_fit: dict[Place, bool] = {}
        self._created: set[str] = set()
        self._newly_created: list[str] = []
        self._program = os.path.realpath(getattr(sys.modules["__main__"], "__file__", None) or "")
        self._trace, self._scope = Trace(), EVERY_ROLE
        self._scopes: dict[str, set[TracedInput]] = defaultdict(set)
        self._process, self._child_log, self._child_log_offset = (
            os.getpid(),
            scratch / "children",
            0,
        )
        self._scanned: set[str] = set()
        self._imports: list[tuple[Path, int, str]] = []
        self._known_words: set[str] = set()
        self._real_paths: dict[str, set[Place]] = defaultdict(set)
        self._real_written: set[str] = set()
        self._set_variables: set[str] = set()
        self._expanded: set[str] = set()
        self._required: set[str] = set()
        self._logs: dict[str, FileContent | None] = {}
        """Databases, and files opened with "a+". The model may both read and add to them."""
        self._listing_environment: tuple[int, int] | None = None
        self._asked_for_working_folder = self._imported = False
        self._script_digest = ""
        self._cleanup = ExitStack()
        self._cleanup.enter_context(separate_loky_workers())
        self.ignore(scratch)
        others = os.environ.get("PYTHONPATH", "").split(os.pathsep)
        self.places.add_literals(folder for folder in others if not script.is_relative_to(folder))

    def close(self) -> None:
        """Undo the model's changes to the environment, which the next submission would read."""
        self._cleanup.close()
        for key, seen in self._trace.inputs.items():
            if key.kind == "library" and seen.value:
                note_loaded(key.name, seen.value)
        remember_environment()  # An error may still repeat one of its secrets.
        for name in self._set_variables:
            os.environ.pop(name, None)
            if name in self.reader.environment:
                os.environ[name] = self.reader.environment[name]
        with suppress(OSError):
            os.chdir(self.places.working)

    def __getstate__(self) -> dict[str, Any]:
        """Copy the tracer for a child process, which reports through the log and not directly."""
        copies = {k: copy.copy(v) for k, v in vars(self).items()}  # Other threads may add to them.
        copies["_trace"] = self.trace()
        return copies | {"_on_additions": None, "_cleanup": None, "_environment": dict(os.environ)}

    def ignore(self, folder: str | Path) -> None:
        """Leave out a folder of checkpoints or temporary files."""
        self._ignored += {f"{folder}{os.sep}", f"{os.path.realpath(folder)}{os.sep}"}

    @contextmanager
    def watch(self, scope: str) -> Iterator[None]:
        """Record what is read in this block. `scope` is a role, `EVERY_ROLE` or `SOME_INPUTS`."""
        before, self._scope = self._scope, scope
        try:
            with listening(self._on_event), run_in_new_children(self._start_in_child):
                yield
        finally:
            with muted():
                self._follow_imports()
                self.collect_children()
                self._note_files_left()
            self._scope = before

    def _start_in_child(self) -> None:
        """Trace the rest of this new interpreter's life."""
        sys.dont_write_bytecode = True  # Bytecode can hide an edit within the same second.
        for name, value in inherited_differently(vars(self).pop("_environment")).items():
            self.reader.environment.pop(name, None)
            if value is not None:
                self.reader.environment[name] = value
        self._cleanup = ExitStack()
        self._cleanup.enter_context(listening(self._on_event))
        self._cleanup.enter_context(run_in_new_children(self._start_in_child))

    def replay(self, traces: Sequence[Trace]) -> list[bool]:
        """Return, for each trace, whether its inputs are still the same."""
        inputs = self._trace.inputs.copy().items()
        read_earlier = {key: seen.value for key, seen in inputs if key.kind == "overwritten"}
        return self.reader.matches(traces, read_earlier)

    def note_imported(self) -> None:
        """Look up the submission's imports, now that it has set `sys.path`."""
        self.reader.libraries, self._imported = Libraries(sys.path), True
        self._imports.append((self._script, 0, "numpy"))
        self._follow_imports()

    def trace(self, roles: Collection[str] = ()) -> Trace:
        """Return the trace so far. Only what these roles read is marked as part of the id."""
        own = set().union(*(self._scopes[scope] for scope in (EVERY_ROLE, *roles)))
        inputs = {
            key: seen._replace(identifies=key in own)
            for key, seen in self._trace.inputs.copy().items()
        }
        return Trace(inputs, self._trace.written.copy(), self._trace.untraced.copy())

    @contextmanager
    def fitting(self, on_additions: Callable[[Trace], None]) -> Iterator[None]:
        """Report each addition to the trace in this block, since the fit may be killed."""
        self._on_additions = on_additions
        try:
            yield
        finally:
            self._on_additions = None
        own = [place for place, only in self._written_by_fit.items() if only]
        self._add(Trace(written={p: self.reader.value(TracedInput("file", p)) for p in own}))

    def state_trace(self, saved: Iterable[bytes]) -> Trace:
        """Return the submission's folder as an input, if the saved state contains its path.

        Otherwise a copy of the submission would use this fit, and read the original's files.
        """
        folder = self.places.folder
        if self.places.mirror or not any(os.fsencode(folder) in content for content in saved):
            return Trace()
        return Trace({TracedInput("folder"): Observation(str(folder))})

    # What the submission names.

    def name_code(self, file: Path, code: bytes) -> None:
        """Add the modules, files and variables that some code names."""
        self._scanned.add(str(file))
        if file == self._script:
            self._script_digest = code_digest(code)
        names = scan(file, code)
        self.places.add_literals(names.constants)
        self._known_words |= names.constants
        self._imports += [(file, level, name) for level, name in sorted(names.imports)]
        for name in names.variables:
            self._variable(name)
        for text in sorted((names.constants | names.paths) - names.outputs):
            beside = [self.name_file(folder, text) for folder in {file.parent, self.places.folder}]
            if not any(beside):
                # It may be a coincidence, and the id must not depend on the working folder.
                self.name_file(Path(), text, identifies=False)

    def name_file(self, folder: Path, text: str | Path, *, identifies: bool = True) -> bool:
        """Add a file that may be read in a way that no hook sees. Return whether there is one."""
        with suppress(OSError, ValueError, RuntimeError):  # Most text is no path.
            if (path := folder / Path(text).expanduser()).is_file():
                self._file(str(path), identifies=identifies, opened=False)
                return True
        return False

    def name_folder(self, folder: Path) -> None:
        """Add all the files in a folder."""
        self._path("listing", str(folder), "**/*")
        for path in sorted(folder.rglob("*")):
            if "__pycache__" not in path.parts:
                self.name_file(Path(), path)

    def _follow_imports(self) -> None:
        while self._imported and self._imports:
            file, level, dotted = self._imports.pop()
            top, *parts = dotted.split(".")
            if level:
                roots, parts = list(file.parents[level - 1 : level]), [top, *parts]
            elif top == "gaitbench":
                roots = [BUILT_INS] if parts[:1] == ["submissions"] else []
                parts = parts[1:]
            elif top in sys.stdlib_module_names:
                continue
            else:
                self._library(top)
                roots = self.reader.libraries.roots(top)
            for root in roots:
                if not self._is_installed(str(root)):
                    for depth in range(len(parts) + 1):
                        module = root.joinpath(*parts[:depth])
                        self.name_file(Path(), f"{module}.py" if depth else module)
                        self.name_file(module, "__init__.py")

        # A library's own libraries count once they are loaded.
        while loaded := self._required & sys.modules.keys() - self._expanded:
            for name in loaded:
                self._library(name, identifies=False)

    def _library(self, name: str, *, identifies: bool = True) -> None:
        key = TracedInput("library", name=name)
        known = self._trace.inputs.get(key)
        value = known.value if known else self.reader.value(key)
        installed = value is not None and not value.startswith(USER_CODE)
        self._add(Trace({key: Observation(value, identifies and installed)}))
        if name not in self._expanded:
            self._expanded.add(name)
            if installed:
                self._required |= self.reader.libraries.required_by(name)

    # What the submission does.

    def _on_event(self, event: str, arguments: tuple[Any, ...], caller: Caller) -> None:
        if event.startswith("tempfile."):
            self.ignore(os.fsdecode(arguments[0]))
        elif event in ("exec", "import", "import_module"):
            self._on_import(event, arguments, caller)
        elif caller.passes(*_BOOKKEEPING) and not any(f.endswith(_LOADERS) for f in caller.through):
            return
        elif event.startswith("environ.") or event.endswith("env"):
            self._on_environment(event, arguments, caller)
        elif event in ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn"):
            self._on_untraced("runs a program", caller)
        elif event == "socket.connect":
            self._on_untraced("opens a connection", caller)
        elif event == "os.getcwd":
            self._asked_for_working_folder |= not (
                caller.libraries() or caller.passes(*_STDLIB_INTERNALS)
            )
        elif isinstance(path := arguments[0] if arguments[0] is not None else ".", _PATHS):
            with suppress(OSError, ValueError):  # The model's own call will say what is wrong.
                self._on_path(event, os.fsdecode(path), arguments[1:], caller)

    def _on_import(self, event: str, arguments: tuple[Any, ...], caller: Caller) -> None:
        if event == "import_module":
            if not caller.through and not arguments[0].startswith("."):
                self._imports.append((self._script, 0, arguments[0]))
        elif not caller.passes("torch._dynamo", "torch._inductor", "triton"):
            file = arguments[1] if event == "import" else getattr(arguments[0], "co_filename", "")
            if file == str(self._script) and os.getpid() != self._process:
                self._check_script()
            elif Path(file).is_absolute() and Path(file).is_file():
                self._file(file)

    def _check_script(self) -> None:
        """A child imports the submission from disk, where it may have been edited since."""
        content = self.reader.contents.of(str(self._script))
        if not content or content.digest != self._script_digest:
            key = TracedInput("file", self.places.of(str(self._script))[0])
            self._add(Trace({key: Observation(CHANGED, opened=True)}))

    def _on_path(self, event: str, path: str, rest: tuple[Any, ...], caller: Caller) -> None:
        downloads, direct = caller.passes(*_DOWNLOADERS), not caller.libraries()
        if event in ("open", "sqlite3.connect", "ctypes.dlopen"):
            flags = rest[1] if event == "open" else os.O_RDONLY
            if flags & os.O_RDWR and flags & os.O_APPEND and not downloads:
                self._written(path, log=True)
                self._logs[path] = None
            elif not flags & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL):
                self._on_read(event, path, by_downloader=downloads)
            if flags & (os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC) and not downloads:
                self._written(path)
        elif downloads:
            return
        elif event in ("os.mkdir", "os.remove"):
            self._written(path)
        elif event == "os.rename":
            self._written(os.fsdecode(rest[0]))
        elif event == "glob.glob/2":
            parts = Path(os.fsdecode(rest[1] or ""), path).parts
            fixed = next(
                (n for n, part in enumerate(parts) if glob.has_magic(part)), len(parts) - 1
            )
            self._path("listing", str(Path(*parts[:fixed])), "/".join(parts[fixed:]), direct)
        elif event.startswith("pathlib."):
            pattern = f"**/{rest[0]}" if event.endswith("rglob") else str(rest[0])
            self._path("listing", path, pattern, direct)
        elif caller.passes(*_GLOBS):
            return  # The pattern is recorded, so other files in the folder don't matter.
        elif event in ("os.listdir", "os.scandir"):
            self._path("listing", path, "*", direct)
        elif event == "os.readlink":
            self.places.add_literals([str(Path(path).readlink())])
            self._path("link", path, identifies=False)
        elif direct or self.places.is_literal(path) or belongs(path, self.places.folder):
            self._path("exists", path, identifies=direct)
            called = caller.through[-1].rpartition(":")[2] if caller.through else "stat"
            if direct and event == "os.stat" and called in _STATUS_CALLS:
                self._path(_STATUS_CALLS[called], path, identifies=False)

    def _on_read(self, event: str, path: str, *, by_downloader: bool) -> None:
        if os.path.realpath(path) == self._program:
            return  # The running program counts only if the model imports it.
        if HUB_FILE.fullmatch(path) or not by_downloader:
            self._file(path, absent_too=event == "open")
        if event == "sqlite3.connect" and self._places(path):
            # Only its content afterwards shows whether the model wrote to it.
            self._logs.setdefault(path, self.reader.contents.of(path))

    def _on_environment(self, event: str, arguments: tuple[Any, ...], caller: Caller) -> None:
        modules = {name.partition(":")[0].partition(".")[0] for name in caller.through}
        direct = caller.frame and modules <= {"os", "collections", "posixpath", "pathlib", "string"}
        call_site = caller.frame and (id(caller.frame), caller.frame.f_lasti)
        if event.endswith("env"):
            if caller.frame:  # Through a library too, as with load_dotenv().
                self._set_variables.add(os.fsdecode(arguments[0]))
        elif event == "environ.__iter__":
            if direct:
                self._listing_environment = call_site
                self._observe(TracedInput("environment"))
                prefixes = tuple(
                    word for word in self._known_words if word.isupper() and len(word) > 2
                )
                for name in self.reader.environment:
                    if name.startswith(prefixes):
                        self._variable(name)
        elif isinstance(arguments[1], str | bytes):
            name = os.fsdecode(arguments[1])
            # A library reads a variable for the user when their code or settings name it.
            if name in self._known_words or (direct and call_site != self._listing_environment):
                self._variable(name)

    def _on_untraced(self, what: str, caller: Caller) -> None:
        if (
            caller.frame
            and caller.libraries() <= _TRANSPORTS
            and not caller.passes(*_STDLIB_INTERNALS)
        ):
            place = f"{Path(caller.frame.f_code.co_filename).name}:{caller.frame.f_lineno}"
            self._add(Trace(untraced={f"{place} {what}"}))

    # Adding to the trace.

    def _variable(self, name: str) -> None:
        if is_traced(name):
            self.places.add_literals([self.reader.environment.get(name, "")])
            self._observe(TracedInput("variable", name=name), identifies=name not in LOCATIONS)

    def _file(
        self, path: str, *, identifies: bool = True, opened: bool = True, absent_too: bool = False
    ) -> None:
        if not (places := self._places(path)):
            return
        content = self.reader.contents.of(path)
        if content is None:
            if absent_too:
                self._path("exists", path, identifies=False)
            return
        is_new = TracedInput("file", places[0]) not in self._trace.inputs
        outside_fit = opened and self._on_additions is None
        seen = Observation(
            content.digest, identifies, opened, outside_fit, binary=content.holds_data
        )
        self._add(_at_places("file", places, "", seen))
        if opened and os.path.realpath(path) in self._created:
            self._add(_at_places("own file", places, "", seen))
        if hub := HUB_FILE.fullmatch(path):
            for branch in Path(hub[1], "refs").glob("*"):
                if branch.is_file() and branch.read_text() == hub[3]:
                    self._file(str(branch), identifies=False, opened=False)
        elif path.endswith(".py") and content.text is not None:
            if (absolute := str(Path(path).absolute())) not in self._scanned:
                self.name_code(Path(absolute), content.text)
        elif content.text and is_new:
            text = content.text.decode(errors="replace")
            self.places.add_literals(re.findall(r"""(?<![\w./])~?/[^\s"',;\]}]+""", text))
            self.places.add_literals(
                re.findall(r"""(?m)(?:["']|: )(/[^"'\n]+)""", text)
            )  # With spaces.
            self._known_words.update(re.findall(r"\b[A-Z][A-Z0-9_]{2,}\b", text))

    def _path(self, kind: InputKind, path: str, pattern: str = "", identifies: bool = True) -> None:
        if places := self._places(path):
            value = self.reader.value(TracedInput(kind, places[0], pattern))
            self._add(_at_places(kind, places, pattern, Observation(value, identifies)))

    def _observe(self, key: TracedInput, *, identifies: bool = False) -> None:
        self._add(Trace({key: Observation(self.reader.value(key), identifies)}))

    def _note_files_left(self) -> None:
        """Record the files that the model made and will read next time, as it left them."""
        while self._logs:
            path, before = self._logs.popitem()
            if (content := self.reader.contents.of(path)) != before:
                self._written(path, log=True)
                seen = Observation(content.digest if content else None)
                self._add(_at_places("overwritten", self._places(path), "", seen))
        while self._newly_created:
            if content := self.reader.contents.of(path := self._newly_created.pop()):
                seen = Observation(content.digest)
                self._add(_at_places("own file", self._places(path), "", seen))

    def _written(self, path: str, *, log: bool = False) -> None:
        """Record a write. The file is no input, but what the model read there earlier is one."""
        if not self._places(path):
            return
        real = os.path.realpath(path)
        if real not in self._real_written:
            self.collect_children()
        places, inputs = list(self._real_paths[real]), self._trace.inputs
        if real in self._real_written:
            self._newly_created = [p for p in self._newly_created if os.path.realpath(p) != real]
        elif not (log or self._trace.written.keys() & places):
            for place in places:
                if (read := inputs.get(TracedInput("file", place))) and read.opened:
                    self._add(Trace({TracedInput("overwritten", place): read}))
            looked_for = [inputs.get(TracedInput("exists", place)) for place in places]
            if any(seen and not seen.value for seen in looked_for):
                self._created.add(real)  # The next run will find it, and read it as an input.
                self._newly_created.append(path)
        self._real_written.add(real)
        places += [Place(anchor, os.path.normpath(rest)) for anchor, rest in places]
        for place in places:
            only_fit = self._written_by_fit.get(place, True) and self._on_additions is not None
            self._written_by_fit[place] = only_fit
        again = [key for place in places if (key := TracedInput("own file", place)) in inputs]
        self._add(Trace(dict.fromkeys(again, Observation(CHANGED)), dict.fromkeys(places)))

    def _places(self, path: str) -> list[Place]:
        """Return a path's places, or none if it can't be an input."""
        if "\0" in path:
            return []
        absolute = os.path.abspath(path)  # noqa: PTH100 (it must not follow links)
        is_system = absolute.startswith(_SYSTEM) and not absolute.startswith(_REMOVABLE_DISKS)
        if (
            _NOT_FILES.match(f"{absolute}/")
            or f"{absolute}{os.sep}".startswith(tuple(self._ignored))
            or self._is_installed(absolute)
            or (is_system and not self._is_users(absolute))
        ):
            return []
        real = os.path.realpath(path)
        if real in (str(self._script), str(BUILT_INS / "__init__.py")):
            return []
        places = self.places.of(path)
        if self._asked_for_working_folder and not self.places.is_literal(path):
            places.append(Place("working", os.path.relpath(absolute, self.places.working)))
        places = list(dict.fromkeys(places))
        self._real_paths[real].update(places)
        if real in self._real_written:
            self._add(Trace(written=dict.fromkeys(places)))
        return places

    def _is_installed(self, path: str) -> bool:
        return is_installed(path) and not belongs(path, self.places.folder)

    def _is_users(self, path: str) -> bool:
        return self.places.is_literal(path) or belongs(path, self.places.folder)

    def _add(self, part: Trace, scope: str | None = None) -> None:
        scope = self._scope if scope is None else scope
        identifying = {key for key, seen in part.inputs.items() if seen.identifies}
        new_in_scope = not identifying <= self._scopes[scope]
        self._scopes[scope] |= identifying
        additions = self._trace.update(part)
        if additions or new_in_scope:
            self.changes += 1
        if os.getpid() != self._process:
            if additions or new_in_scope:
                with self._child_log.open("ab", buffering=0) as file:  # One write, so none is torn.
                    file.write(pickle.dumps((part, scope)))
        elif additions and self._on_additions:
            self._on_additions(additions)

    def collect_children(self) -> None:
        """Add what child processes have reported."""
        if os.getpid() == self._process:
            with muted(), suppress(FileNotFoundError), self._child_log.open("rb") as file:
                file.seek(self._child_log_offset)
                with suppress(EOFError, pickle.UnpicklingError):
                    while True:
                        part, scope = pickle.load(file)
                        for key, seen in part.inputs.items():  # A child can outlive the fit.
                            outside_fit = seen.opened and self._on_additions is None
                            part.inputs[key] = seen._replace(outside_fit=outside_fit)
                        self._add(part, scope)
                        self._child_log_offset = file.tell()


_PATHS = (str, bytes, os.PathLike)


def _at_places(kind: InputKind, places: list[Place], pattern: str, seen: Observation) -> Trace:
    other = seen._replace(identifies=False, optional=True)
    inputs = {TracedInput(kind, place, pattern): other for place in places[1:]}
    for key in inputs:
        if key.place and key.place.anchor == "working" and not key.place.path.startswith(".."):
            inputs[key] = other._replace(optional=False)  # It asked for that very folder.
    return Trace(inputs | {TracedInput(kind, places[0], pattern): seen})
