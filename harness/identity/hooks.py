"""Hooks that report what this process reads, and which of the user's code caused it.

Python's audit events cover most reads. Compiled readers, `os.stat` and `os.environ` raise no event,
so they are wrapped. An audit hook can't be removed, so all hooks stay installed, and do nothing
while there is no listener.
"""

import functools
import importlib.util
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib.machinery import ModuleSpec
from types import FrameType, ModuleType
from typing import Any, NamedTuple

from .libraries import is_installed

EventListener = Callable[[str, tuple[Any, ...], "Caller"], None]

EVENTS = {
    *("open", "exec", "import", "ctypes.dlopen", "sqlite3.connect", "os.listdir", "os.scandir"),
    *("glob.glob/2", "pathlib.Path.glob", "pathlib.Path.rglob", "os.putenv", "os.unsetenv"),
    *("os.mkdir", "os.rename", "os.remove", "tempfile.mkstemp", "tempfile.mkdtemp"),
    *("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn", "socket.connect"),
}

READERS = {
    "cv2": (
        *("imread", "imreadmulti", "VideoCapture", "CascadeClassifier", "FileStorage"),
        *("dnn.readNet", "dnn.readNetFromONNX", "dnn.readNetFromTensorflow"),
    ),
    "faiss": ("read_index",),
    "h5py": ("File.__init__",),
    "onnxruntime": ("InferenceSession.__init__",),
    "pyarrow": ("memory_map", "OSFile", "input_stream"),
    "pyarrow.csv": ("read_csv",),
    "pyarrow.feather": ("read_table", "read_feather"),
    "pyarrow.parquet": ("read_table", "ParquetFile.__init__"),
    "safetensors": ("safe_open",),
    "safetensors.numpy": ("safe_open",),
    "safetensors.torch": ("safe_open",),
    "torch.jit": ("load",),
    "torchvision.io": ("read_file",),
    "torchvision.io.image": ("read_file",),
    "transformers.modeling_utils": ("safe_open",),
    "xgboost": ("Booster.load_model",),
}
"""Compiled code that opens the files that it is given, by module."""
WRITERS = {
    "cv2": ("imwrite",),
    "safetensors.numpy": ("save_file",),
    "safetensors.torch": ("save_file",),
    "torch": ("save",),
    "torch.jit": ("save",),
    "faiss": ("write_index",),
    "pyarrow.parquet": ("write_table",),
    "xgboost": ("Booster.save_model",),
}

_MODES = dict.fromkeys(("w", "w-", "wb", "x"), os.O_WRONLY) | dict.fromkeys(("a", "r+"), os.O_RDWR)
"""The modes in which h5py and pyarrow write."""

_MODEL_CALLERS = ("gaitbench.harness.execution.worker.", "gaitbench.harness.plugin.models")
"""gaitbench's modules that call a model, whose class may come from a library."""


class Caller(NamedTuple):
    """The user's code that caused an event."""

    through: tuple[str, ...]
    """The functions between the event and that code, as `module:function`, innermost first."""
    frame: FrameType | None
    """None in a thread that runs only a library's code."""

    def passes(self, *prefixes: str) -> bool:
        """Tell whether the call went through one of some packages, modules or functions."""
        return any(
            name == prefix or name.startswith((f"{prefix}.", f"{prefix}:"))
            for name in self.through
            for prefix in prefixes
        )

    def libraries(self) -> set[str]:
        """Return the libraries that the call went through, less Python's own."""
        packages = {name.partition(":")[0].partition(".")[0] for name in self.through}
        return packages - sys.stdlib_module_names


_listeners: list[EventListener] = []
_thread = threading.local()


@contextmanager
def listening(listener: EventListener) -> Iterator[None]:
    """Send events to a listener in this block, from every thread and from forked children."""
    _install()
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


def is_tracing() -> bool:
    """Tell whether a submission's code is running in this process."""
    return bool(_listeners)


@contextmanager
def muted() -> Iterator[None]:
    """Send no events from this thread in this block."""
    before, _thread.muted = getattr(_thread, "muted", False), True
    try:
        yield
    finally:
        _thread.muted = before


def _notify(event: str, *arguments: Any) -> None:
    if _listeners and not getattr(_thread, "muted", False):
        with muted():
            if caller := _caller(sys._getframe(1), importing=event in ("exec", "import")):
                for listener in _listeners[-1:]:
                    listener(event, arguments, caller)


def _caller(frame: FrameType | None, *, importing: bool) -> Caller | None:
    """Return who caused an event, or None for gaitbench or a library that is being imported.

    A library's reads at import are left out, since a process that has already imported it would not
    see them.
    """
    through: list[str] = []
    while frame:
        module, code = str(frame.f_globals.get("__name__")), frame.f_code
        if module != __name__:
            if _is_users(code.co_filename):
                return Caller(tuple(through), frame)
            if module.startswith(("gaitbench.", "ray.")):
                caller = Caller(tuple(through), None)
                by_model = module.startswith(_MODEL_CALLERS) and (importing or caller.libraries())
                return caller if by_model else None
            if code.co_name == "<module>" and not importing:
                return None
            through.append(f"{module}:{code.co_name}")
        frame = frame.f_back
    return Caller(tuple(through), None)


@functools.cache
def _is_users(file: str) -> bool:
    return os.path.isabs(file) and not is_installed(file)  # noqa: PTH117 (it is called often)


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if _listeners and event in EVENTS:
        # Most events come from importing libraries, and walking the stack for each is slow.
        subject = arguments[1] if event == "import" else arguments[0]
        subject = getattr(subject, "co_filename", subject)
        if event in ("open", "exec", "import", "os.listdir"):
            if isinstance(subject, str) and (subject.startswith("<") or is_installed(subject)):
                return
            if event == "import" and subject is None:
                return
        _notify(event, *arguments)


@functools.cache
def _install() -> None:
    sys.addaudithook(_audit)
    for name in ("stat", "access", "readlink", "getcwd"):
        original = getattr(os, name)
        setattr(os, name, wrapper := _notifying(f"os.{name}", original))
        for able in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
            if original in able:
                able.add(wrapper)
    environment = type(os.environ)
    for name in ("__getitem__", "__iter__"):
        setattr(environment, name, _notifying(f"environ.{name}", getattr(environment, name)))
    # So that a library that is imported already, or by a computed name, is still recorded.
    importlib.import_module = _notifying("import_module", importlib.import_module)
    sys.meta_path.insert(0, _WrappingFinder())
    for name in READERS.keys() | WRITERS.keys():
        if module := sys.modules.get(name):
            _wrap_module(module)


def _notifying(event: str, function: Callable[..., Any]) -> Any:
    """Wrap a function, so that each call is reported as an event."""

    @functools.wraps(function)
    def wrapper(*arguments: Any, **options: Any) -> Any:
        if _listeners and options.get("dir_fd") is None:
            _notify(event, *arguments, *options.values())
        return function(*arguments, **options)

    return wrapper


class _WrappingFinder:
    """Wraps a module's readers as soon as it is imported, before `from ... import` binds them."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in READERS and name not in WRITERS:
            return None
        others = (finder for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        loader: Any = spec and spec.loader
        if getattr(loader, "name", None) == name:  # It loads this one module.
            execute = loader.exec_module

            def exec_module(module: ModuleType) -> None:
                execute(module)
                _wrap_module(sys.modules.get(name, module))

            loader.exec_module = exec_module
        return spec


def _wrap_module(module: ModuleType) -> None:
    for table, flags in ((READERS, os.O_RDONLY), (WRITERS, os.O_WRONLY)):
        for dotted in table.get(module.__name__, ()):
            *owners, name = dotted.split(".")
            with suppress(AttributeError):  # This version of the library has no such name.
                owner = functools.reduce(getattr, owners, module)
                if not hasattr(original := getattr(owner, name), "gaitbench_traced"):
                    wrapper = _opening(original, flags)
                    wrapper.__module__, wrapper.__qualname__ = (
                        module.__name__,
                        dotted,
                    )  # For pickle.
                    setattr(owner, name, wrapper)


def _opening(original: Any, flags: int) -> Any:
    """Wrap a compiled reader or writer, so that it raises the `open` event as `open()` does."""

    def call(*arguments: Any, **options: Any) -> Any:
        given = [*arguments, *options.values()]
        texts = [os.fspath(one) for one in given if isinstance(one, str | os.PathLike)]
        opened_as = next((_MODES[text] for text in texts if text in _MODES), flags)
        for index, text in enumerate(texts):
            with muted():
                is_path = index == 0 or os.path.isfile(text)  # noqa: PTH113
            if is_path:
                sys.audit("open", text, None, opened_as)
        return original(*arguments, **options)

    if not isinstance(original, type):
        wrapper: Any = functools.wraps(original)(call)
        wrapper.gaitbench_traced = True
        return wrapper

    class StandIn(type):
        """Makes the original's instances, since not every compiled class can be subclassed."""

        def __call__(cls, *arguments: Any, **options: Any) -> Any:
            return call(*arguments, **options)

        def __instancecheck__(cls, instance: Any) -> bool:
            return isinstance(instance, original)

        def __getattr__(cls, name: str) -> Any:
            return getattr(original, name)

    return StandIn(original.__name__, (), {"gaitbench_traced": True})
