"""Fitting once for each training set and seed."""

import json
import pickle
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import xxhash
from filelock import FileLock, Timeout

from ..observer import Observer
from ..plugin.dependencies import file_digest
from ..plugin.training import Examples, FrameExamples, TrainingStep
from .pool import Pool
from .recipes import Setup, State

Curves = dict[str, list[tuple[int, float]]]


@dataclass(frozen=True)
class Fit:
    """A fitted state, the files that were read to make it, and how the training went."""

    state: State
    files: dict[str, str]
    curves: Curves
    seconds: float

    def digest(self) -> str:
        digest = xxhash.xxh3_128()
        for name, content in sorted(self.state.items()):
            digest.update(json.dumps([name, len(content)]).encode())
            digest.update(content)
        return digest.hexdigest()


@contextmanager
def locked(folder: Path, observer: Observer) -> Iterator[None]:
    """Keep other runs of the same submission out of a folder of the cache."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder.with_suffix(".lock"))
    try:
        lock.acquire(timeout=0)
    except Timeout:
        observer.say("Another run is doing the same work. Waiting to use what it makes.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def stored_fit(folder: Path) -> Fit | None:
    """Return the fit in a folder, unless a file that it read has changed."""
    try:
        # Only this home's own runs write here.
        fit = Fit(**pickle.loads((folder / "fit.pickle").read_bytes()))
    except (FileNotFoundError, EOFError, pickle.UnpicklingError):
        return None
    if all(file_digest(Path(path)) == digest for path, digest in fit.files.items()):
        return fit
    shutil.rmtree(folder)  # Its checkpoints are stale too.
    return None


def run_fit(
    pool: Pool,
    setup: Setup,
    seed: int,
    examples: Examples | FrameExamples,
    folder: Path,
    known: dict[str, str],
    observer: Observer,
) -> Fit:
    """Fit, and store the result. The `known` files are already part of the folder's name."""
    if isinstance(examples, Examples):
        label = f"Fitting on {len(examples.walks):,} walks"
    else:
        label = f"Fitting the {setup.role} on {len(examples.frames):,} frames"
    curves: Curves = {}

    def listen(report: TrainingStep) -> None:
        for name, value in report.values.items():
            curves.setdefault(name, []).append((report.step, value))
        detail = ", ".join(f"{name} {value:.4g}" for name, value in report.values.items())
        observer.progress(label, report.step, report.total, detail)

    observer.progress(label, 0, None)
    checkpoints = folder / "checkpoints"
    state, seconds = pool.fit(setup, seed, pool.cores, examples, checkpoints, listen=listen)
    observer.progress(label, 1, 1)
    files = {path: d for path, d in pool.first("status").files.items() if path not in known}
    fit = Fit(state, files, curves, seconds)
    (folder / "fit.partial").write_bytes(pickle.dumps(vars(fit)))
    (folder / "fit.partial").replace(folder / "fit.pickle")
    return fit
