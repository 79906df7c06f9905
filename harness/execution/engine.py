"""Answers a protocol's requests with a submission."""

import copy
import shutil
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np

from .. import scratch
from ..arrays import Floats
from ..hashing import fingerprint
from ..home import home
from ..observer import Observer
from ..plugin.needs import Needs, declared, most
from ..plugin.source import Source
from ..plugin.training import Examples, FrameExamples
from ..plugin.traits import Description
from .cache import Form, OutputCache
from .fitting import Fit, locked, run_fit, stored_fit
from .inputs import ClipInputs, DetectionInputs, Inputs, WalkInputs, instances_digest
from .pool import Pool, workforce
from .recipes import Load, Setup
from .replies import Status
from .requests import AnyTraining, ClipRequest, Request, Training, Walks
from .session import Session
from .turns import waiting

CACHE_VERSION = 1
"""Part of every key. Raise it when a walk, a transform or a stored output changes its meaning."""

Trainings = Mapping[str, AnyTraining]
"""What each role that has a `fit` is fitted on."""


@dataclass(frozen=True)
class Answer:
    """Where a request's outputs are, and what it took to make them."""

    cache: OutputCache
    inputs: Inputs
    status: Status
    files: dict[str, str]
    fits: dict[str, Fit]
    session: Session

    def compare(self, first: Floats, second: Floats) -> Floats:
        """Ask the model that answered for its own measure between some of its outputs."""
        with waiting():
            return self.session.ask("compare", first, second)

    @property
    def form(self) -> Form:
        assert self.cache.form
        return self.cache.form

    def seconds(self) -> float:
        """Return the time that workers took for these inputs, whenever that was."""
        return sum(self.cache.entries[key].seconds for key in self.inputs.keys)


class Engine:
    """Each fit and each output is made once, and comes from the cache after that.

    A fit's key covers the submission's files, parameters and seed, the training examples' content
    and targets, and the fits that it uses. The outputs' key covers the files, parameters and seed,
    the fitted states, the kind of device, the precision and the libraries' versions; each output
    is filed by its input's hash.
    """

    def __init__(
        self,
        source: Source,
        pool: Pool,
        datasets: Callable[[str, int, tuple[str, ...]], Walks],
        observer: Observer,
        *,
        needs: Needs,
        fresh: bool = False,
        cache: Path | None = None,
    ) -> None:
        """Import the submission on a worker. `needs` override its own."""
        self.source, self.pool, self._datasets = source, pool, datasets
        self._observer, self._fresh = observer, fresh
        self._cache = cache or home() / "cache"
        self._renewed: set[str] = set()
        self._current: tuple[str, Session, dict[str, Fit]] | None = None
        with waiting():
            self.description: Description = pool.call("describe")
        pool.require(needs.over(most(traits.needs for traits in self.description.roles.values())))

    def lane(self) -> "Engine":
        """Return an engine for another thread, on the same workers."""
        other = copy.copy(self)
        other._current = None
        return other

    def close(self) -> None:
        if self._current:
            session, self._current = self._current[1], None
            session.close()

    def training_key(self, trainings: Trainings) -> str:
        """Return a hash that is the same for protocols that share their fits."""
        return fingerprint({role: self._content(one, role) for role, one in trainings.items()})

    def answer(
        self, request: Request | ClipRequest, trainings: Trainings, seed: int, label: str
    ) -> Answer:
        inputs, contents = self._inputs(request), self._contents(request.role, trainings)
        try:
            with waiting():
                session, fits = self._session(request.role, inputs, trainings, contents, seed)
                cache = session.produce(inputs, label)
        except BaseException:
            self.close()  # So that the cache is free for others.
            raise
        return Answer(cache, inputs, session.status, _files(session.status, fits), fits, session)

    def cached_fits(self, role: str, trainings: Trainings, seed: int) -> dict[str, Fit] | None:
        """Return the fits that a role needs, if the cache has them all."""
        fits: dict[str, Fit] = {}
        for needed, content in self._contents(role, trainings).items():
            folder = self._fit_folder(needed, content, fits, seed)
            if self._fresh or not (fit := stored_fit(folder, looking=True)):
                return None
            fits[needed] = fit
        return fits

    def cached_outputs(self, request: Request, trainings: Trainings, seed: int) -> tuple[int, int]:
        """Return how many of a request's distinct inputs the cache has, and how many there are."""
        inputs, contents = self._inputs(request), self._contents(request.role, trainings)
        if self._fresh or self.cached_fits(request.role, trainings, seed) is None:
            return 0, len(inputs.order)
        with waiting():
            session, _ = self._session(request.role, inputs, trainings, contents, seed)
            return session.held(inputs), len(inputs.order)

    def check(self, request: Request | ClipRequest, trainings: Trainings) -> Form:
        """Run the preflight alone, after fits that are not kept."""
        fits: dict[str, Fit] = {}
        for role in self.description.needed(request.role):
            if role in trainings:
                with scratch.temporary() as folder:
                    fits[role] = self._fit(role, trainings[role], fits, 0, folder)
        session = self._start(request.role, "", trainings, fits, 0)
        return session.preflight(self._inputs(request).trial())

    def _inputs(self, request: Request | ClipRequest) -> Inputs:
        if isinstance(request, ClipRequest):
            return (ClipInputs if request.clips[0].crops else DetectionInputs)(request)
        return WalkInputs(request, self._walks(request.dataset, request.role))

    def _walks(self, dataset: str | Walks, role: str) -> Walks:
        if not isinstance(dataset, str):
            return dataset
        traits = self.description.roles[role]
        return self._datasets(dataset, traits.size[0], traits.inputs)

    def _contents(self, role: str, trainings: Trainings) -> dict[str, str]:
        needed = [one for one in self.description.needed(role) if one in trainings]
        return {one: self._content(trainings[one], one) for one in needed}

    def _session(
        self, role: str, inputs: Inputs, trainings: Trainings, contents: dict[str, str], seed: int
    ) -> tuple[Session, dict[str, Fit]]:
        sort = type(inputs).__name__
        key = fingerprint(role, sort, seed, contents)
        if self._current is None or self._current[0] != key:
            self.close()
            fits: dict[str, Fit] = {}
            for needed, content in contents.items():
                fits[needed] = self._fit_once(needed, trainings[needed], content, fits, seed)
            self._current = key, self._start(role, sort, trainings, fits, seed), fits
        return self._current[1:]

    def _fit_folder(self, role: str, content: str, fits: dict[str, Fit], seed: int) -> Path:
        used = {n: fits[n].digest() for n in self.description.needed(role) if n in fits}
        key = fingerprint(self._identity(role, seed, self.description.files), content, used)
        return self._cache / "fits" / key

    def _fit_once(
        self, role: str, training: AnyTraining, content: str, fits: dict[str, Fit], seed: int
    ) -> Fit:
        folder = self._fit_folder(role, content, fits, seed)
        with locked(folder, self._observer, self.pool):
            if self._renew(folder.name):
                shutil.rmtree(folder, ignore_errors=True)
            if fit := stored_fit(folder):
                self._observer.say(f"The fitted {role} is in the cache.")
            return fit or self._fit(role, training, fits, seed, folder)

    def _fit(
        self, role: str, training: AnyTraining, fits: dict[str, Fit], seed: int, folder: Path
    ) -> Fit:
        examples: Examples | FrameExamples
        if isinstance(training, Training):
            walks = self._walks(training.dataset, role).packed(training.rows)
            fields = (training.targets, training.classes, training.frames, training.validation)
            examples = Examples(walks, *fields)
        else:
            examples = training
        load = Load(self._setup(role, fits), seed, self.pool.fit_threads())
        return run_fit(self.pool, load, examples, folder, self.description.files, self._observer)

    def _setup(self, role: str, fits: dict[str, Fit]) -> Setup:
        uses = tuple(self._setup(used, fits) for used in self.description.roles[role].uses)
        return Setup(role, fits[role].state if role in fits else None, uses)

    def _start(
        self, role: str, sort: str, trainings: Trainings, fits: dict[str, Fit], seed: int
    ) -> Session:
        def locate(status: Status) -> tuple[Path, bool]:
            # Only the worker that fitted has imported what `fit` alone imports.
            libraries = ChainMap(status.libraries, *(fit.libraries for fit in fits.values()))
            key = fingerprint(
                self._identity(role, seed, _files(status, fits)),
                {name: fit.digest() for name, fit in fits.items()},
                [sort, status.device, dict(libraries), version("gaitbench")],
            )
            return self._cache / "outputs" / key, self._renew(key)

        return Session(
            self.pool,
            self._observer,
            file=self.source.path.name,
            load=Load(self._setup(role, fits), seed, self.pool.threads),
            traits=self.description.roles[role],
            known=self.description.files,
            classes=len(trainings[role].classes) if role == "classifier" else None,
            locate=locate,
        )

    def _identity(self, role: str, seed: int, files: dict[str, str]) -> list[object]:
        traits = self.description.roles[role]
        return [
            *(CACHE_VERSION, role, seed, traits.size, traits.precision),
            *(self.description.parameters, portable(files, self.source.path.parent)),
        ]

    def _content(self, training: AnyTraining, role: str) -> str:
        if isinstance(training, FrameExamples):
            frames = [(clip.digest, instances_digest(truth)) for clip, truth in training.frames]
            return fingerprint(frames, list(training.classes))
        digests = self._walks(training.dataset, role).digests(training.rows)
        chosen = training.frames and [each.tolist() for each in training.frames]
        targets = np.asarray(training.targets).tolist()
        held_out = training.validation and training.validation.digest
        return fingerprint(digests, targets, list(training.classes), chosen, held_out)

    def _renew(self, key: str) -> bool:
        """Tell whether `fresh` calls for this key's folder to be cleared, which it does once."""
        due = self._fresh and key not in self._renewed
        self._renewed.add(key)
        return due


def _files(status: Status, fits: dict[str, Fit]) -> dict[str, str]:
    return {
        path: digest for fit in fits.values() for path, digest in fit.files.items()
    } | status.files


def portable(files: dict[str, str], folder: Path) -> list[tuple[str, str]]:
    """Return files' names and hashes, the same wherever the submission's folder is."""
    paths = {Path(path): digest for path, digest in files.items()}
    return sorted(
        (path.relative_to(folder).as_posix() if path.is_relative_to(folder) else path.name, digest)
        for path, digest in paths.items()
    )


@contextmanager
def lone_engine(
    source: Source,
    workers: int,
    datasets: Callable[[str, int, tuple[str, ...]], Walks],
    observer: Observer,
) -> Iterator[Engine]:
    """Start workers on this machine for one submission, in one thread."""
    with (
        workforce(workers, None, observer) as force,
        closing(force.pool(source, declared(source.code), observer)) as pool,
        closing(Engine(source, pool, datasets, observer, needs=Needs())) as engine,
    ):
        yield engine
