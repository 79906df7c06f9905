"""Answers a protocol's requests with a submission."""

import shutil
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

import numpy as np

from ..data.store import Dataset
from ..errors import GaitbenchError
from ..hashing import fingerprint
from ..home import home
from ..observer import Observer
from ..plugin.source import Source
from ..plugin.training import Examples
from ..plugin.traits import Description
from .cache import Form
from .fitting import Curves, Fit, locked, run_fit, stored_fit
from .inputs import Inputs
from .pool import Pool
from .requests import Outputs, Request, Training
from .session import Session
from .worker import Status

CACHE_VERSION = 1
"""Part of every key. Raise it when a walk, a transform or a stored output changes its meaning."""


@dataclass(frozen=True)
class Answers:
    """The outputs of some requests, and what it took to make them."""

    outputs: list[Outputs]
    status: Status
    files: dict[str, str]
    form: Form
    seconds_a_walk: float
    fit_seconds: float | None
    curves: Curves


class Engine:
    """Each fit and each output is made once, and comes from the cache after that.

    A fit's key covers the submission's files, parameters and seed, and the training walks' content
    and targets. The outputs' key covers the files, parameters and seed, the fitted state, the kind
    of device, the precision and the libraries' versions; each output is filed by its input's hash.
    """

    def __init__(
        self,
        source: Source,
        pool: Pool,
        datasets: Callable[[str, int], Dataset],
        observer: Observer,
        *,
        fresh: bool = False,
    ) -> None:
        self._source, self._pool, self._datasets = source, pool, datasets
        self._observer, self._fresh = observer, fresh
        self._renewed: set[str] = set()
        self._current: tuple[str, Session, Fit | None] | None = None
        self.description: Description = pool.each("describe")[0]

    def close(self) -> None:
        if self._current:
            session, self._current = self._current[1], None
            session.close()

    def answer(self, requests: Sequence[Request], seed: int, label: str) -> Answers:
        """Answer some requests. The costs given are those of the first."""
        try:
            first, *rest = (self._answer(request, seed, label) for request in requests)
        except BaseException:
            self.close()  # A worker may have died, and its stand-in holds no model.
            raise
        return replace(first, outputs=[answers.outputs[0] for answers in (first, *rest)])

    def _answer(self, request: Request, seed: int, label: str) -> Answers:
        session, fit = self._session(request.role, request.training, seed)
        inputs = self._inputs(request)
        changed = f", {request.transform}" if request.transform else ""
        family = f"{request.dataset} {request.frames is None}"
        outputs = session.produce(inputs, label + changed, family)
        status = self._status()
        spent, curves = (fit.seconds, fit.curves) if fit else (None, {})
        files, seconds = self._files(status, fit), session.seconds(inputs)
        return Answers([outputs], status, files, session.form, seconds, spent, curves)

    def check(self, request: Request) -> Form:
        """Run the preflight alone, after a fit that is not kept."""
        role, training, fit = request.role, request.training, None
        if training is not None:
            with tempfile.TemporaryDirectory(prefix=".check-", dir=home()) as folder:
                fit = self._fit(role, training, 0, Path(folder))
        return self._start(role, training, 0, fit).preflight(self._inputs(request))

    def _inputs(self, request: Request) -> Inputs:
        return Inputs(request, self._dataset(request.dataset, request.role))

    def _dataset(self, name: str, role: str) -> Dataset:
        return self._datasets(name, self.description.roles[role].size[0])

    def _session(
        self, role: str, training: Training | None, seed: int
    ) -> tuple[Session, Fit | None]:
        key = fingerprint(
            self._identity(role, seed, self.description.files),
            training and self._content(training, role),
        )
        if self._current is None or self._current[0] != key:
            self.close()
            fit = None
            if training is not None:
                folder = home() / "cache" / "fits" / key
                with locked(folder, self._observer):
                    if self._renew(key):
                        shutil.rmtree(folder, ignore_errors=True)
                    if fit := stored_fit(folder):
                        self._observer.say("The fitted model is in the cache.")
                    fit = fit or self._fit(role, training, seed, folder)
            self._current = key, self._start(role, training, seed, fit), fit
        return self._current[1:]

    def _fit(self, role: str, training: Training, seed: int, folder: Path) -> Fit:
        walks = self._dataset(training.dataset, role).packed(training.rows)
        examples = Examples(walks, training.targets, training.classes, training.frames)
        known = self.description.files
        return run_fit(self._pool, role, seed, examples, folder, known, self._observer)

    def _start(self, role: str, training: Training | None, seed: int, fit: Fit | None) -> Session:
        def locate(status: Status) -> tuple[str, bool]:
            key = fingerprint(
                self._identity(role, seed, self._files(status, fit)),
                fit and fit.digest(),
                [status.device, status.libraries, version("gaitbench")],
            )
            return key, self._renew(key)

        return Session(
            self._pool,
            self._observer,
            file=self._source.path.name,
            role=role,
            traits=self.description.roles[role],
            seed=seed,
            state=fit.state if fit else None,
            classes=len(training.classes) if training and role == "classifier" else None,
            locate=locate,
        )

    def _identity(self, role: str, seed: int, files: dict[str, str]) -> list[object]:
        traits = self.description.roles[role]
        return [
            *(CACHE_VERSION, role, seed, traits.size, traits.precision),
            *(self.description.parameters, portable(files, self._source.path.parent)),
        ]

    def _content(self, training: Training, role: str) -> list[object]:
        digests = self._dataset(training.dataset, role).walks["digest"].iloc[training.rows]
        frames = training.frames and [chosen.tolist() for chosen in training.frames]
        targets = np.asarray(training.targets).tolist()
        return [digests.tolist(), targets, list(training.classes), frames]

    def _files(self, status: Status, fit: Fit | None) -> dict[str, str]:
        return {**(fit.files if fit else {}), **status.files}

    def _status(self) -> Status:
        """Return the first worker's status, if all of them read the same files."""
        statuses: list[Status] = self._pool.each("status")
        seen = dict(self.description.files)
        for path, digest in (item for status in statuses for item in status.files.items()):
            if seen.setdefault(path, digest) != digest:
                raise GaitbenchError(
                    f"{path} changed during the run, so the workers hold different models. "
                    "Run the command again, with --fresh."
                )
        return statuses[0]

    def _renew(self, key: str) -> bool:
        """Tell whether `fresh` calls for this key's folder to be cleared, which it does once."""
        due = self._fresh and key not in self._renewed
        self._renewed.add(key)
        return due


def portable(files: dict[str, str], folder: Path) -> list[tuple[str, str]]:
    """Return files' names and hashes, the same wherever the submission's folder is."""
    paths = {Path(path): digest for path, digest in files.items()}
    return sorted(
        (path.relative_to(folder).as_posix() if path.is_relative_to(folder) else path.name, digest)
        for path, digest in paths.items()
    )
