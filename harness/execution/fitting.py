"""Fitting once for each training set and seed."""

import itertools
import json
import pickle
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import xxhash
from filelock import FileLock, Timeout

from ..drafts import write_whole
from ..observer import Observer
from ..plugin.dependencies import file_digest
from ..plugin.training import Examples, FrameExamples, TrainingStep
from .cache_limit import note_seconds
from .pool import Pool
from .recipes import Load, State
from .replica import ON_A_NODE
from .tasks import Fitting

Curves = dict[str, list[tuple[int, float]]]


@dataclass(frozen=True)
class Fit:
    """A fitted state, the files and libraries that made it, and how the training went."""

    state: State
    files: dict[str, str]
    curves: Curves
    seconds: float
    libraries: dict[str, str] = field(default_factory=dict)

    def digest(self) -> str:
        digest = xxhash.xxh3_128()
        for name, content in sorted(self.state.items()):
            digest.update(json.dumps([name, len(content)]).encode())
            digest.update(content)
        return digest.hexdigest()


@contextmanager
def locked(folder: Path, observer: Observer, pool: Pool) -> Iterator[None]:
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


def stored_fit(folder: Path, *, looking: bool = False) -> Fit | None:
    """Return the fit in a folder, unless a file that it read has changed.

    Then it is deleted, but not by one who is only `looking`, without the folder's lock.
    """
    try:
        # Only this home's own runs write here.
        fit = Fit(**pickle.loads((folder / "fit.pickle").read_bytes()))
    except Exception:  # It is absent, or damaged, and then a pickle can raise nearly anything.
        return None
    here = {path: digest for path, digest in fit.files.items() if not path.startswith(ON_A_NODE)}
    if all(file_digest(Path(path)) == digest for path, digest in here.items()):
        return fit
    if not looking:
        shutil.rmtree(folder)  # Its checkpoints are stale too.
    return None


def run_fit(
    pool: Pool,
    load: Load,
    examples: Examples | FrameExamples,
    folder: Path,
    known: dict[str, str],
    observer: Observer,
) -> Fit:
    """Fit, and store the result. The `known` files are already part of the folder's name."""
    if isinstance(examples, Examples):
        label = f"Fitting on {len(examples.walks):,} walks"
    else:
        label = f"Fitting the {load.setup.role} on {len(examples.frames):,} frames"
    label += f", seed {load.seed}" * (load.seed > 0)
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "steps").open("a+", buffering=1) as steps:
        steps.write("\n")  # After a line that was cut short.

        def listen(report: TrainingStep) -> None:
            pool.check()
            steps.write(json.dumps([report.step, report.values]) + "\n")
            detail = ", ".join(f"{name} {value:.4g}" for name, value in report.values.items())
            observer.progress(label, report.step, report.total, detail)

        observer.progress(label, 0, None)
        for given in pool.perform(Fitting(load, examples, folder / "checkpoints", listen)):
            if isinstance(given, TrainingStep):
                listen(given)
        observer.progress(label, 1, 1)
        steps.seek(0)
        curves = _curves(steps)
    files = {path: digest for path, digest in given.status.files.items() if path not in known}
    fit = Fit(given.state, files, curves, given.seconds, given.status.libraries)
    write_whole(folder / "fit.pickle", [pickle.dumps(vars(fit))])
    note_seconds(folder, fit.seconds)
    return fit


def _curves(lines: Iterable[str]) -> Curves:
    """Join the reports of a fit that was resumed. A step that was done again counts once."""
    points: dict[str, dict[int, float]] = {}
    for line in lines:
        with suppress(ValueError):
            step, values = json.loads(line)
            for name, value in values.items():
                points.setdefault(name, {})[step] = value
    return {name: list(curve.items()) for name, curve in points.items()}
