"""Answers a protocol's requests with a submission."""

import copy
import platform
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np

from ..arrays import Floats
from ..files import scratch
from ..hashing import fingerprint
from ..home import home
from ..identity import ModelIdentity, code_digest
from ..identity.parameters import canonical, parameter_digests
from ..identity.places import Places
from ..identity.trace import Trace
from ..observer import Observer
from ..plugin.needs import Needs, combined_needs
from ..plugin.source import Source
from ..plugin.training import Examples, FrameExamples
from ..plugin.traits import Description
from .cache.lookup import TracedCache, TracedFolder
from .cache.outputs import OutputCache, OutputSpec
from .driver_lock import waiting
from .fit import Fit, run_fit, stored_fit
from .inference import InferenceSession
from .inputs import ClipInputs, DetectionInputs, Inputs, WalkInputs, instances_digest
from .messages import (
    AnyTraining,
    ClipRequest,
    ModelInstance,
    ModelSetup,
    Request,
    Training,
    Walks,
    WorkerStatus,
)
from .pool import WorkerPool

CACHE_VERSION = 2
"""Part of every key. Raise it when a walk, a transform or a stored output changes its meaning."""

LARGEST_SOURCE = 2**20

Trainings = Mapping[str, AnyTraining]
"""What each role that has a `fit` is fitted on."""


@dataclass(frozen=True)
class Answer:
    """Where a request's outputs are, and what it took to make them."""

    cache: OutputCache
    inputs: Inputs
    status: WorkerStatus
    fits: dict[str, Fit]
    training: dict[str, str]
    """A hash of the data that each fitted role was trained on."""
    session: InferenceSession

    @property
    def weights(self) -> dict[str, str]:
        """A hash of each fitted role's saved state."""
        return {role: fit.digest() for role, fit in self.fits.items()}

    def compare(self, first: Floats, second: Floats) -> Floats:
        """Ask the model that answered for its own measure between some of its outputs."""
        with waiting():
            return self.session.ask("compare", first, second)

    @property
    def spec(self) -> OutputSpec:
        assert self.cache.spec
        return self.cache.spec

    def seconds(self) -> float:
        """Return the time that workers took for these inputs, whenever that was."""
        return sum(self.cache.entries[key].seconds for key in self.inputs.keys)


class Engine:
    """Each fit and each output is made once, and comes from the cache after that.

    A fit's key covers the submission's code, parameters and seed, the training examples, and the
    fits that it uses. The outputs' key has the fitted states and the kind of device in place of the
    examples, and each output is filed by its input's hash. Under a key, work is used only if its
    trace still holds.
    """

    def __init__(
        self,
        source: Source,
        pool: WorkerPool,
        datasets: Callable[[str, int, tuple[str, ...]], Walks],
        observer: Observer,
        *,
        needs: Needs,
        fresh: bool = False,
        reuse: bool = False,
        cache: Path | None = None,
    ) -> None:
        """Import the submission on a worker. `needs` override its own."""
        self.source, self.pool, self._datasets = source, pool, datasets
        self._observer, self._reuse = observer, reuse
        root = cache or home() / "cache"
        self._store = TracedCache(root, pool, observer, fresh=fresh, reuse=reuse)
        self._places, self._code = Places(source.path.parent), code_digest(source.code)
        self._told: set[str] = set()
        self._current: tuple[str, InferenceSession, dict[str, Fit]] | None = None
        with waiting():
            self.description: Description = pool.call("describe")
        self._parameters = {name: source.parameters[name] for name in self.description.changed}
        pool.require(
            needs.over(combined_needs(traits.needs for traits in self.description.roles.values()))
        )

    def for_thread(self) -> "Engine":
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
                self._mark(session, fits, finished=False)
                cache = session.produce(inputs, label)
                for fit in fits.values():
                    fit.folder.amend(fit.folder.trace.corrections(session.trace))
                self._mark(session, fits, finished=True)
        except BaseException:
            self.close()  # So that the cache is free for others.
            raise
        return Answer(cache, inputs, session.status, fits, contents, session)

    def identity(self, answers: Iterable[Answer]) -> ModelIdentity:
        """Return the identity of the trained model that gave some answers."""
        trace, training = Trace(), dict[str, str]()
        for answer in answers:
            trace.update(answer.session.trace)
            training |= answer.training
            for fit in answer.fits.values():
                trace.update(fit.folder.trace)
        script, parameters = (
            {self.source.path.name: self._code},
            parameter_digests(self._parameters),
        )
        return ModelIdentity.of(script, parameters, trace, self._places, training)

    def sources(self, answers: Iterable[Answer]) -> dict[str, str]:
        """Return the text of the submission, and of the modules that it used from its folder."""
        sources = {self.source.path.name: self.source.code}
        for name, digest in self.identity(answers).files.items():
            if name.endswith(".py") and name not in sources:
                with suppress(OSError):
                    code = (self._places.folder / name).read_bytes()
                    if len(code) < LARGEST_SOURCE and code_digest(code) == digest:
                        sources[name] = code
        return {name: code.decode(errors="replace") for name, code in sources.items()}

    def cached_fits(self, role: str, trainings: Trainings, seed: int) -> dict[str, Fit] | None:
        """Return the fits that a role needs, if the cache has them all."""
        fits: dict[str, Fit] = {}
        for needed, content in self._contents(role, trainings).items():
            with waiting():
                folder = self._store.find("fits", self._fit_key(needed, content, fits, seed))
            if not (fit := folder and stored_fit(folder)):
                return None
            fits[needed] = fit
        return fits

    def cached_outputs(self, request: Request, trainings: Trainings, seed: int) -> tuple[int, int]:
        """Return how many of a request's distinct inputs the cache has, and how many there are."""
        inputs, contents = self._inputs(request), self._contents(request.role, trainings)
        if self.cached_fits(request.role, trainings, seed) is None:
            return 0, len(inputs.order)
        with waiting():
            session, _ = self._session(request.role, inputs, trainings, contents, seed)
            return session.held(inputs), len(inputs.order)

    def check(self, request: Request | ClipRequest, trainings: Trainings) -> OutputSpec:
        """Run the preflight alone, after fits that are not kept."""
        fits: dict[str, Fit] = {}
        for role in self.description.needed(request.role):
            if role in trainings:
                with scratch.temporary() as folder:
                    fits[role] = self._fit(
                        role, trainings[role], fits, 0, TracedFolder(folder, Trace())
                    )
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
    ) -> tuple[InferenceSession, dict[str, Fit]]:
        sort = type(inputs).__name__
        key = fingerprint(role, sort, seed, contents)
        if self._current is None or self._current[0] != key:
            self.close()
            fits: dict[str, Fit] = {}
            for needed, content in contents.items():
                fits[needed] = self._fit_once(needed, trainings[needed], content, fits, seed)
            self._current = key, self._start(role, sort, trainings, fits, seed), fits
        return self._current[1:]

    def _fit_key(self, role: str, content: str, fits: dict[str, Fit], seed: int) -> str:
        used = {n: fits[n].digest() for n in self.description.needed(role) if n in fits}
        return self._key(role, seed, content, used)

    def _fit_once(
        self, role: str, training: AnyTraining, content: str, fits: dict[str, Fit], seed: int
    ) -> Fit:
        key = self._fit_key(role, content, fits, seed)
        with self._store.open("fits", key, self.description.trace) as folder:
            if fit := stored_fit(folder):
                self._observer.say(f"The fitted {role} is in the cache.")
            return fit or self._fit(role, training, fits, seed, folder)

    def _fit(
        self,
        role: str,
        training: AnyTraining,
        fits: dict[str, Fit],
        seed: int,
        folder: TracedFolder,
    ) -> Fit:
        examples: Examples | FrameExamples
        if isinstance(training, Training):
            walks = self._walks(training.dataset, role).packed(training.rows)
            fields = (training.targets, training.classes, training.frames, training.validation)
            examples = Examples(walks, *fields)
        else:
            examples = training
        load = ModelInstance(self._setup(role, fits), seed, self.pool.fit_threads())
        return run_fit(self.pool, load, examples, folder, self._observer)

    def _setup(self, role: str, fits: dict[str, Fit]) -> ModelSetup:
        uses = tuple(self._setup(used, fits) for used in self.description.roles[role].uses)
        return ModelSetup(role, fits[role].state if role in fits else None, uses)

    def _start(
        self, role: str, sort: str, trainings: Trainings, fits: dict[str, Fit], seed: int
    ) -> InferenceSession:
        def key(device: str) -> str:
            states = {name: fit.digest() for name, fit in fits.items()}
            return self._key(role, seed, states, sort, device, version("gaitbench"))

        # A file that the submission names and its fit writes is no input of the outputs either.
        written = [Trace(written=fit.folder.trace.written) for fit in fits.values()]
        return InferenceSession(
            self.pool,
            self._observer,
            file=self.source.path.name,
            load=ModelInstance(self._setup(role, fits), seed, self.pool.threads),
            traits=self.description.roles[role],
            known=Trace.joined([self.description.trace, *written]),
            classes=len(trainings[role].classes) if role == "classifier" else None,
            store=self._store,
            key=key,
        )

    def _key(self, role: str, seed: int, *more: object) -> str:
        traits = self.description.roles[role]
        parameters = {name: canonical(value) for name, value in self._parameters.items()}
        return fingerprint(
            [CACHE_VERSION, platform.python_version_tuple()[:2], self.source.path.name, self._code],
            [parameters, role, seed, traits.size, traits.precision, *more],
        )

    def _mark(self, session: InferenceSession, fits: dict[str, Fit], *, finished: bool) -> None:
        """Record whether untraced work is under way, since only then may a later run go on."""
        for folder in filter(None, [session.folder, *(fit.folder for fit in fits.values())]):
            folder.mark(finished=finished)
            for action in sorted(folder.trace.untraced - self._told):
                self._told.add(action)
                if self._reuse:
                    outcome = "Its cached work is used all the same, as --reuse asks."
                else:
                    outcome = "Its cached work is used only to resume a run, or with --reuse."
                self._observer.say(f"{action}, so gaitbench can't see all that it reads. {outcome}")

    def _content(self, training: AnyTraining, role: str) -> str:
        if isinstance(training, FrameExamples):
            frames = [(clip.digest, instances_digest(truth)) for clip, truth in training.frames]
            return fingerprint(frames, list(training.classes))
        digests = self._walks(training.dataset, role).digests(training.rows)
        chosen = training.frames and [each.tolist() for each in training.frames]
        targets = np.asarray(training.targets).tolist()
        held_out = training.validation and training.validation.digest
        return fingerprint(digests, targets, list(training.classes), chosen, held_out)
