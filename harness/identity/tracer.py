"""Recording what a model reads while it runs."""

import glob
import os
import pickle
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ..redaction import remember_environment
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
LATE = "late"
"""The scope of what is read for some test walks. Another board may have no such walks."""

HUB_FILE = re.compile(r"(.*/(?:models|datasets)--([^/]+))/snapshots/([^/]+)/(.+)")
"""A file in the Hugging Face cache: the repository's folder and name, the revision, the file."""

_NOT_FILES = ("/proc/", "/sys/", "/dev/")
_SYSTEM = ("/etc/", "/run/", "/lib/", "/usr/lib/", "/usr/share/")
_BOOKKEEPING = (
    *("importlib._bootstrap_external", "importlib.metadata", "importlib_metadata", "zipimport"),
    *("inspect", "linecache", "pkgutil", "tempfile", "netrc", "platform", "shutil:which"),
    *("torch._dynamo", "torch._inductor", "torch.utils.tensorboard", "triton", "numba"),
    *("matplotlib.font_manager", "filelock", "wandb", "mlflow"),
)
"""Code that reads and writes caches, logs and tracebacks of its own."""
_DOWNLOADERS = ("huggingface_hub", "torch.hub:download_url_to_file")
"""What they write is an input like any other, as it is in the next run, which finds it there."""
_TRANSPORTS = {"requests", "urllib3", "httpx", "httpcore", "aiohttp", "anyio"}
"""Libraries that connect only where their caller says."""
_PLUMBING = ("multiprocessing", "concurrent.futures.process", "ctypes", "uuid", "logging")
_GLOBS = ("glob", "pathlib:glob", "pathlib:rglob")


class Tracer:
    """Builds the trace of one submission in one worker.

    The trace only grows, since a module may keep what it read for one fit and use it in the next.

    Args:
        script: The submission's file. Its code is part of the key, so it is not in the trace.
        scratch: A folder of gaitbench's. Forked children report through a file there.
        mirror: On a node, the folder that stands for the root of the driver's disk.
    """

    def __init__(self, script: Path, scratch: Path, mirror: Path | None = None) -> None:
        self.places = Places(script.parent, mirror)
        self.surroundings = InputReader(self.places)
        self.changes = 0
        """How often the trace has grown."""
        self._script, self._ignored = script, list[str]()
        self._on_news: Callable[[Trace], None] | None = None
        self._written_by_fit: dict[Place, bool] = {}
        self._created: set[str] = set()
        self._program = os.path.realpath(getattr(sys.modules["__main__"], "__file__", None) or "")
        self._trace, self._scope = Trace(), EVERY_ROLE
        self._scopes: dict[str, set[TracedInput]] = defaultdict(set)
        self._process, self._reports, self._reported = os.getpid(), scratch / "children", 0
        self._scanned: set[str] = set()
        self._imports: list[tuple[Path, int, str]] = []
        self._words: set[str] = set()
        self._real_paths: dict[str, set[Place]] = defaultdict(set)
        self._real_written: set[str] = set()
        self._set_variables: set[str] = set()
        self._expanded: set[str] = set()
        self._required: set[str] = set()
        self._writable: dict[str, FileContent | None] = {}
        self._listing_environment: tuple[int, int] | None = None
        self._asked_for_working_folder = self._imported = False
        self.ignore(scratch)
        others = os.environ.get("PYTHONPATH", "").split(os.pathsep)
        self.places.spell(folder for folder in others if not script.is_relative_to(folder))

    def close(self) -> None:
        """Undo the model's changes to the environment, which the next submission would read."""
        for key, seen in self._trace.inputs.items():
            if key.kind == "library" and seen.value:
                note_loaded(key.name, seen.value)
        remember_environment()  # An error may still repeat one of its secrets.
        for name in self._set_variables:
            os.environ.pop(name, None)
            if name in self.surroundings.environment:
                os.environ[name] = self.surroundings.environment[name]
        with suppress(OSError):
            os.chdir(self.places.working)

    def ignore(self, folder: str | Path) -> None:
        """Leave out a folder of checkpoints or temporary files."""
        self._ignored += {f"{folder}{os.sep}", f"{os.path.realpath(folder)}{os.sep}"}

    @contextmanager
    def watch(self, scope: str) -> Iterator[None]:
        """Record what is read meanwhile. `scope` is a role, `EVERY_ROLE` or `LATE`."""
        before, self._scope = self._scope, scope
        try:
            with listening(self._heard):
                yield
        finally:
            with muted():
                self._follow_imports()
                self.hear_children()
                while self._writable:
                    path, content = self._writable.popitem()
                    if self.surroundings.contents.of(path) != content:
                        self._written(path)
            self._scope = before

    def note_imported(self) -> None:
        """Hear that the submission is imported, so that `sys.path` is as it wants it."""
        self.surroundings.libraries, self._imported = Libraries(sys.path), True
        self._imports.append((self._script, 0, "numpy"))
        self._follow_imports()

    def trace(self, roles: Collection[str] = ()) -> Trace:
        """Return the trace so far, as that of a model which is made of some roles."""
        own = set().union(*(self._scopes[scope] for scope in (EVERY_ROLE, *roles)))
        inputs = {
            key: seen._replace(identifies=key in own)
            for key, seen in self._trace.inputs.copy().items()
        }
        return Trace(inputs, self._trace.written.copy(), self._trace.untraced.copy())

    @contextmanager
    def fitting(self, on_news: Callable[[Trace], None]) -> Iterator[None]:
        """Pass on each addition to the trace meanwhile, since a fit may be killed and resumed."""
        self._on_news = on_news
        try:
            yield
        finally:
            self._on_news = None
        own = [place for place, only in self._written_by_fit.items() if only]
        self._add(Trace(written={p: self.surroundings.value(TracedInput("file", p)) for p in own}))

    def state_trace(self, saved: Iterable[bytes]) -> Trace:
        """Tie a fit to the submission's folder if its state names that, or a copy would use it."""
        folder = self.places.folder
        if self.places.mirror or not any(os.fsencode(folder) in content for content in saved):
            return Trace()
        return Trace({TracedInput("folder"): Observation(str(folder))})

    # What the submission names.

    def name_code(self, file: Path, code: bytes) -> None:
        """Add the modules, files and variables that some code names."""
        self._scanned.add(str(file))
        names = scan(file, code)
        self.places.spell(names.constants)
        self._words |= names.constants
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
                roots = self.surroundings.libraries.roots(top)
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
        value = known.value if known else self.surroundings.value(key)
        installed = value is not None and not value.startswith(USER_CODE)
        self._add(Trace({key: Observation(value, identifies and installed)}))
        if name not in self._expanded:
            self._expanded.add(name)
            if installed:
                self._required |= self.surroundings.libraries.required_by(name)

    # What the submission does.

    def _heard(self, event: str, arguments: tuple[Any, ...], caller: Caller) -> None:
        if event.startswith("tempfile."):
            self.ignore(os.fsdecode(arguments[0]))
        elif event in ("exec", "import", "import_module"):
            self._heard_import(event, arguments, caller)
        elif caller.passes(*_BOOKKEEPING):
            return
        elif event.startswith("environ.") or event.endswith("env"):
            self._heard_environment(event, arguments, caller)
        elif event in ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn"):
            self._heard_untraced("runs a program", caller)
        elif event == "socket.connect":
            self._heard_untraced("opens a connection", caller)
        elif event == "os.getcwd":
            self._asked_for_working_folder |= not caller.libraries()
        elif isinstance(path := arguments[0] if arguments[0] is not None else ".", _PATHS):
            with suppress(OSError, ValueError):  # The model's own call will say what is wrong.
                self._heard_path(event, os.fsdecode(path), arguments[1:], caller)

    def _heard_import(self, event: str, arguments: tuple[Any, ...], caller: Caller) -> None:
        if event == "import_module":
            if not caller.through and not arguments[0].startswith("."):
                self._imports.append((self._script, 0, arguments[0]))
        elif not caller.passes("torch._dynamo", "torch._inductor", "triton"):
            file = arguments[1] if event == "import" else getattr(arguments[0], "co_filename", "")
            if Path(file).is_absolute() and Path(file).is_file():
                self._file(file)

    def _heard_path(self, event: str, path: str, rest: tuple[Any, ...], caller: Caller) -> None:
        downloads, direct = caller.passes(*_DOWNLOADERS), not caller.libraries()
        if event == "open" and rest[1] & (os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_APPEND):
            if not downloads:
                self._written(path)
        elif event in ("open", "sqlite3.connect", "ctypes.dlopen"):
            if os.path.realpath(path) == self._program:
                return  # It counts only if the model imports it.
            if HUB_FILE.fullmatch(path) or not downloads:
                self._file(path, absent_too=event == "open")
            may_write = event == "sqlite3.connect" or (event == "open" and rest[1] & os.O_RDWR)
            if may_write and self._places(path):  # Its content afterwards shows whether it did.
                self._writable.setdefault(path, self.surroundings.contents.of(path))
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
            self.places.spell([str(Path(path).readlink())])
            self._path("link", path, identifies=False)
        elif direct or self.places.is_spelled(path) or belongs(path, self.places.folder):
            self._path("exists", path, identifies=direct)

    def _heard_environment(self, event: str, arguments: tuple[Any, ...], caller: Caller) -> None:
        modules = {name.partition(":")[0].partition(".")[0] for name in caller.through}
        direct = caller.frame and modules <= {"os", "collections", "posixpath", "pathlib", "string"}
        spot = caller.frame and (id(caller.frame), caller.frame.f_lasti)
        if event.endswith("env"):
            if direct:
                self._set_variables.add(os.fsdecode(arguments[0]))
        elif event == "environ.__iter__":
            if direct:
                self._listing_environment = spot
                self._look(TracedInput("environment"))
                prefixes = tuple(word for word in self._words if word.isupper() and len(word) > 2)
                for name in self.surroundings.environment:
                    if name.startswith(prefixes):
                        self._variable(name)
        elif isinstance(arguments[1], str | bytes):
            name = os.fsdecode(arguments[1])
            # A library reads a variable for the user when their code or settings name it.
            if name in self._words or (direct and spot != self._listing_environment):
                self._variable(name)

    def _heard_untraced(self, what: str, caller: Caller) -> None:
        if caller.frame and caller.libraries() <= _TRANSPORTS and not caller.passes(*_PLUMBING):
            place = f"{Path(caller.frame.f_code.co_filename).name}:{caller.frame.f_lineno}"
            self._add(Trace(untraced={f"{place} {what}"}))

    # Adding to the trace.

    def _variable(self, name: str) -> None:
        if is_traced(name):
            self.places.spell([self.surroundings.environment.get(name, "")])
            self._look(TracedInput("variable", name=name), identifies=name not in LOCATIONS)

    def _file(
        self, path: str, *, identifies: bool = True, opened: bool = True, absent_too: bool = False
    ) -> None:
        if not (places := self._places(path)):
            return
        content = self.surroundings.contents.of(path)
        if content is None:
            if absent_too:
                self._path("exists", path, identifies=False)
            return
        is_new = TracedInput("file", places[0]) not in self._trace.inputs
        outside_fit = opened and self._on_news is None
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
            self.places.spell(re.findall(r"""(?<![\w./])~?/[^\s"',;\]}]+""", text))
            self.places.spell(re.findall(r"""(?m)(?:["']|: )(/[^"'\n]+)""", text))  # With spaces.
            self._words.update(re.findall(r"\b[A-Z][A-Z0-9_]{2,}\b", text))

    def _path(self, kind: InputKind, path: str, pattern: str = "", identifies: bool = True) -> None:
        if places := self._places(path):
            value = self.surroundings.value(TracedInput(kind, places[0], pattern))
            self._add(_at_places(kind, places, pattern, Observation(value, identifies)))

    def _look(self, key: TracedInput, *, identifies: bool = False) -> None:
        self._add(Trace({key: Observation(self.surroundings.value(key), identifies)}))

    def _written(self, path: str) -> None:
        if not self._places(path):
            return
        real = os.path.realpath(path)
        places, inputs = list(self._real_paths[real]), self._trace.inputs
        looked_for = [inputs.get(TracedInput("exists", place)) for place in places]
        if real not in self._real_written and any(one and not one.value for one in looked_for):
            self._created.add(real)  # The next run will find it there, and read it as an input.
        self._real_written.add(real)
        places += [Place(anchor, os.path.normpath(rest)) for anchor, rest in places]
        for place in places:
            only_fit = self._written_by_fit.get(place, True) and self._on_news is not None
            self._written_by_fit[place] = only_fit
        again = [key for place in places if (key := TracedInput("own file", place)) in inputs]
        self._add(Trace(dict.fromkeys(again, Observation(CHANGED)), dict.fromkeys(places)))

    def _places(self, path: str) -> list[Place]:
        """Return where a path lies, or nothing if it can be no input."""
        if "\0" in path:
            return []
        absolute = os.path.abspath(path)  # noqa: PTH100 (it must not follow links)
        if (
            f"{absolute}{os.sep}".startswith((*_NOT_FILES, *self._ignored))
            or self._is_installed(absolute)
            or (absolute.startswith(_SYSTEM) and not self._is_users(absolute))
        ):
            return []
        real = os.path.realpath(path)
        if real in (str(self._script), str(BUILT_INS / "__init__.py")):
            return []
        places = self.places.of(path)
        if self._asked_for_working_folder and not self.places.is_spelled(path):
            places.append(Place("working", os.path.relpath(absolute, self.places.working)))
        places = list(dict.fromkeys(places))
        self._real_paths[real].update(places)
        if real in self._real_written:
            self._add(Trace(written=dict.fromkeys(places)))
        return places

    def _is_installed(self, path: str) -> bool:
        return is_installed(path) and not belongs(path, self.places.folder)

    def _is_users(self, path: str) -> bool:
        return self.places.is_spelled(path) or belongs(path, self.places.folder)

    def _add(self, part: Trace, scope: str | None = None) -> None:
        scope = self._scope if scope is None else scope
        identifying = {key for key, seen in part.inputs.items() if seen.identifies}
        widens = not identifying <= self._scopes[scope]
        self._scopes[scope] |= identifying
        news = self._trace.update(part)
        if news or widens:
            self.changes += 1
        if os.getpid() != self._process:
            if news or widens:
                with self._reports.open("ab", buffering=0) as file:  # One write, so none is torn.
                    file.write(pickle.dumps((part, scope)))
        elif news and self._on_news:
            self._on_news(news)

    def hear_children(self) -> None:
        """Add what forked children have reported."""
        if os.getpid() == self._process:
            with muted(), suppress(FileNotFoundError), self._reports.open("rb") as file:
                file.seek(self._reported)
                with suppress(EOFError, pickle.UnpicklingError):
                    while True:
                        self._add(*pickle.load(file))
                        self._reported = file.tell()


_PATHS = (str, bytes, os.PathLike)


def _at_places(kind: InputKind, places: list[Place], pattern: str, seen: Observation) -> Trace:
    other = seen._replace(identifies=False, optional=True)
    inputs = {TracedInput(kind, place, pattern): other for place in places[1:]}
    for key in inputs:
        if key.place and key.place.anchor == "working" and not key.place.path.startswith(".."):
            inputs[key] = other._replace(optional=False)  # It asked for that very folder.
    return Trace(inputs | {TracedInput(kind, places[0], pattern): seen})
