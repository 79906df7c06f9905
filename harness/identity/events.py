"""What each event from `hooks` says about a model's inputs."""

import glob
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from .hooks import Caller
from .named_inputs import NamedInputs
from .places import HUB_FILE
from .replay import InputReader
from .trace import CHANGED, InputKind, Observation, Trace, TracedInput
from .trace_log import SentToChildren, TraceLog
from .traced_files import TracedFiles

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
_PATHS = (str, bytes, os.PathLike)


class EventHandler(SentToChildren):
    """The listener that adds each event to a trace.

    Attributes:
        set_variables: The environment variables that the model has set or removed.
    """

    def __init__(
        self,
        log: TraceLog,
        reader: InputReader,
        files: TracedFiles,
        names: NamedInputs,
        script: Path,
        script_digest: str,
    ) -> None:
        self.set_variables: set[str] = set()
        self._log, self._reader, self._files, self._names = log, reader, files, names
        self._script, self._script_digest = str(script), script_digest
        self._program = os.path.realpath(getattr(sys.modules["__main__"], "__file__", None) or "")
        self._listing_environment: tuple[int, int] | None = None

    def __call__(self, event: str, arguments: tuple[Any, ...], caller: Caller) -> None:
        if event.startswith("tempfile."):
            self._files.ignore(os.fsdecode(arguments[0]))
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
            if not (caller.libraries() or caller.passes(*_STDLIB_INTERNALS)):
                self._files.asked_for_working_folder = True
        elif isinstance(path := arguments[0] if arguments[0] is not None else ".", _PATHS):
            with suppress(OSError, ValueError):  # The model's own call will say what is wrong.
                self._on_path(event, os.fsdecode(path), arguments[1:], caller)

    def _on_import(self, event: str, arguments: tuple[Any, ...], caller: Caller) -> None:
        if event == "import_module":
            if not caller.through and not arguments[0].startswith("."):
                self._names.module(arguments[0])
        elif not caller.passes("torch._dynamo", "torch._inductor", "triton"):
            file = arguments[1] if event == "import" else getattr(arguments[0], "co_filename", "")
            if file == self._script and self._log.in_child:
                # A child imports the submission from disk, where it may have been edited since.
                content = self._reader.contents.of(file)
                if not content or content.digest != self._script_digest:
                    key = TracedInput("file", self._reader.places.of(file)[0])
                    self._log.add(Trace({key: Observation(CHANGED, opened=True)}))
            elif Path(file).is_absolute() and Path(file).is_file():
                self._names.read(file)

    def _on_path(self, event: str, path: str, rest: tuple[Any, ...], caller: Caller) -> None:
        files, downloads = self._files, caller.passes(*_DOWNLOADERS)
        direct = not caller.libraries()
        if event in ("open", "sqlite3.connect", "ctypes.dlopen"):
            self._on_open(event, path, rest[1] if event == "open" else os.O_RDONLY, downloads)
        elif downloads:
            return
        elif event in ("os.mkdir", "os.remove"):
            files.written(path)
        elif event == "os.rename":
            files.written(os.fsdecode(rest[0]))
        elif event == "glob.glob/2":
            parts = Path(os.fsdecode(rest[1] or ""), path).parts
            fixed = next(
                (n for n, part in enumerate(parts) if glob.has_magic(part)), len(parts) - 1
            )
            files.look("listing", str(Path(*parts[:fixed])), "/".join(parts[fixed:]), direct)
        elif event.startswith("pathlib."):
            pattern = f"**/{rest[0]}" if event.endswith("rglob") else str(rest[0])
            files.look("listing", path, pattern, direct)
        elif caller.passes(*_GLOBS):
            return  # The pattern is recorded, so other files in the folder don't matter.
        elif event in ("os.listdir", "os.scandir"):
            files.look("listing", path, "*", direct)
        elif event == "os.readlink":
            self._reader.places.add_literals([str(Path(path).readlink())])
            files.look("link", path, identifies=False)
        elif direct or files.is_users(path):
            files.look("exists", path, identifies=direct)
            called = caller.through[-1].rpartition(":")[2] if caller.through else "stat"
            if direct and event == "os.stat" and called in _STATUS_CALLS:
                files.look(_STATUS_CALLS[called], path, identifies=False)

    def _on_open(self, event: str, path: str, flags: int, downloads: bool) -> None:
        reads = not flags & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL)
        if flags & os.O_RDWR and flags & os.O_APPEND and not downloads:
            self._files.opened_log(path)
        # The running program counts only if the model imports it.
        elif reads and os.path.realpath(path) != self._program:
            if HUB_FILE.fullmatch(path) or not downloads:
                self._names.read(path, absent_too=event == "open")
            if event == "sqlite3.connect":
                self._files.opened_database(path)
        if flags & (os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC) and not downloads:
            self._files.written(path)

    def _on_environment(self, event: str, arguments: tuple[Any, ...], caller: Caller) -> None:
        modules = {name.partition(":")[0].partition(".")[0] for name in caller.through}
        direct = caller.frame and modules <= {"os", "collections", "posixpath", "pathlib", "string"}
        call_site, names = caller.frame and (id(caller.frame), caller.frame.f_lasti), self._names
        if event.endswith("env"):
            if caller.frame:  # Through a library too, as with load_dotenv().
                self.set_variables.add(os.fsdecode(arguments[0]))
        elif event == "environ.__iter__":
            if direct:
                self._listing_environment, whole = call_site, TracedInput("environment")
                self._log.add(Trace({whole: Observation(self._reader.value(whole))}))
                prefixes = tuple(word for word in names.words if word.isupper() and len(word) > 2)
                for name in self._reader.environment:
                    if name.startswith(prefixes):
                        names.variable(name)
        elif isinstance(arguments[1], str | bytes):
            name = os.fsdecode(arguments[1])
            # A library reads a variable for the user when their code or settings name it.
            if name in names.words or (direct and call_site != self._listing_environment):
                names.variable(name)

    def _on_untraced(self, what: str, caller: Caller) -> None:
        if (
            caller.frame
            and caller.libraries() <= _TRANSPORTS
            and not caller.passes(*_STDLIB_INTERNALS)
        ):
            place = f"{Path(caller.frame.f_code.co_filename).name}:{caller.frame.f_lineno}"
            self._log.add(Trace(untraced={f"{place} {what}"}))
