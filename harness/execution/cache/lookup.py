"""Finding the cached work that is still valid, by replaying traces.

What a model reads is known only after it has run. So one key can have several folders,
`CATEGORY/KEY-N`, each with the trace of the work in it. The category is `fits` or `outputs`.
"""

import itertools
import pickle
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ...errors import GaitbenchError
from ...identity.trace import Trace
from ...observer import Observer
from ..messages import ModelInstance
from ..methods import bind
from ..pool import WorkerPool
from ..worker.worker import Worker
from .size_limit import is_long_fit, owned

_TRACE, _ADDITIONS, _STATE = "trace", "trace-additions", "state"


class TracedFolder:
    """A folder of the cache, with a trace that covers all the work in it."""

    def __init__(self, path: Path, trace: Trace) -> None:
        self.path, self.trace = path, trace

    @classmethod
    def read(cls, path: Path) -> "TracedFolder | None":
        """Return a folder, or None if it has no trace, so that its work can't be verified."""
        if _TRACE not in owned(path).files():
            return None  # It may be a copy that the user made.
        try:
            # Only this home's own runs write here.
            trace = Trace(**pickle.loads((path / _TRACE).read_bytes()))
        except Exception:  # It is absent, or damaged, and then a pickle can raise nearly anything.
            return None
        with suppress(Exception), (path / _ADDITIONS).open("rb") as file:
            while True:
                trace.update(pickle.load(file))
        return cls(path, trace)

    def add(self, trace: Trace) -> None:
        """Add to the trace. Call it before storing the work that read these inputs."""
        if self.trace.update(trace) or not (self.path / _TRACE).exists():
            self.save()

    def amend(self, trace: Trace) -> None:
        """Add to the trace of finished work, without its lock. The folder may have been trimmed."""
        if self.trace.update(trace) and (self.path / _TRACE).exists():
            self.save()

    def append(self, trace: Trace) -> None:
        """Add to the trace of a running fit, which may read a great many files."""
        if additions := self.trace.update(trace):
            with (self.path / _ADDITIONS).open("ab") as file:
                pickle.dump(additions, file)

    def save(self) -> None:
        owned(self.path).write(_TRACE, pickle.dumps(vars(self.trace)))
        owned(self.path).write(_ADDITIONS, b"")

    @property
    def finished(self) -> bool:
        """Whether the last run that used this folder reached its end. Only untraced work records
        it.
        """
        with suppress(OSError):
            return (self.path / _STATE).read_bytes() != b"running"
        return False

    def mark(self, *, finished: bool) -> None:
        if self.trace.untraced and self.path.exists():
            owned(self.path).write(_STATE, b"finished" if finished else b"running")


class TracedCache:
    """One submission's view of the cache, for one run.

    Args:
        fresh: Use no work of an earlier run.
        reuse: Use it even if the model ran a program or opened a connection.
    """

    def __init__(
        self, root: Path, pool: WorkerPool, observer: Observer, *, fresh: bool, reuse: bool
    ) -> None:
        self._root, self._pool, self._observer = root, pool, observer
        self._fresh, self._reuse = fresh, reuse
        self._chosen: dict[tuple[str, str], Path] = {}

    def find(
        self, category: str, key: str, load: ModelInstance | None = None
    ) -> TracedFolder | None:
        """Return the folder that `open` would use, if it exists. Nothing is changed."""
        folder = self._matching(category, key, load)
        return folder if folder and self._is_usable(folder) else None

    @contextmanager
    def open(
        self, category: str, key: str, known: Trace, load: ModelInstance | None = None
    ) -> Iterator[TracedFolder]:
        """Lock and yield the folder whose trace still holds, or else an empty one.

        Args:
            known: What the model has read so far.
            load: The model that the workers hold, so that they keep it.
        """
        while True:
            seen = self._matching(category, key, load)
            path = seen.path if seen else self._free_path(category, key)
            with locked(path, self._observer, self._pool):
                folder = TracedFolder.read(path)
                if folder and not (seen and seen.trace == folder.trace):
                    continue  # Another run has worked here meanwhile, so look again.
                if not (folder and self._is_usable(folder)):
                    if _is_kept(path):
                        # Without its trace it is never reused, but its weights can be written out.
                        owned(path).remove(lambda name: name in (_TRACE, _ADDITIONS))
                        continue
                    owned(path).remove()
                    folder = TracedFolder(path, Trace())
                self._chosen[category, key] = path
                folder.add(known)
                yield folder
                return

    def _matching(self, category: str, key: str, load: ModelInstance | None) -> TracedFolder | None:
        if (chosen := self._chosen.get((category, key))) and (folder := TracedFolder.read(chosen)):
            return folder
        # A copy that the user made, such as KEY-1.bak, has no record.
        found = [path for path in (self._root / category).glob(f"{key}-*/") if owned(path).files()]
        paths = sorted(found, key=_preference, reverse=True)
        folders = [folder for folder in map(TracedFolder.read, paths) if folder]
        if not folders:
            return None
        matches = self._pool.call(bind(Worker.replay, [folder.trace for folder in folders]), load)
        return next(itertools.compress(folders, matches), None)

    def _is_usable(self, folder: TracedFolder) -> bool:
        if folder.path in self._chosen.values():
            return True
        return not self._fresh and (self._reuse or not (folder.trace.untraced and folder.finished))

    def _free_path(self, category: str, key: str) -> Path:
        paths = (self._root / category / f"{key}-{number}" for number in itertools.count(1))
        return next(path for path in paths if not (TracedFolder.read(path) or _is_kept(path)))


def require_unchanged_inputs(trace: Trace) -> None:
    """Raise if the model saw two versions of one input."""
    if changed := trace.changed_inputs():
        raise GaitbenchError(
            f"{changed[0]} changed during the run, or differs between workers, so the score would "
            "mix two models. Run the command again, and leave it as it is until the run ends."
        )


@contextmanager
def locked(folder: Path, observer: Observer, pool: WorkerPool) -> Iterator[None]:
    """Keep other runs of the same submission out of a folder of the cache."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder.with_suffix(".lock"), thread_local=False)
    for tries in itertools.count():
        with suppress(Timeout):
            lock.acquire(timeout=0.5)
            break
        pool.check()
        if not tries:
            observer.say("Another run is doing the same work. Waiting to use what it makes.")
    try:
        Path(lock.lock_file).touch()  # The cache is trimmed by when it was last used.
        yield
    finally:
        lock.release()


def _is_kept(path: Path) -> bool:
    """Tell whether a folder holds a finished fit that took too long to be replaced."""
    return (path / "fit.pickle").exists() and is_long_fit(path)


def _preference(path: Path) -> tuple[bool, float]:
    """Return a sort key that prefers finished fits, and then newer ones."""
    with suppress(OSError):
        return (path / "fit.pickle").exists(), (path / _TRACE).stat().st_mtime
    return False, 0.0
