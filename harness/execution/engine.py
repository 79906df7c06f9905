"""The engine, which answers a protocol's requests from the cache or by running the model."""

import copy
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from ..arrays import Floats
from ..errors import GaitbenchError
from ..files import scratch
from ..hashing import fingerprint
from ..home import home
from ..identity import ModelIdentity, code_digest
from ..identity.parameters import parameter_digests
from ..identity.places import Places
from ..identity.trace import Trace
from ..observer import Observer
from ..optimiser.steps import STEPS, Steps
from ..plugin.needs import Needs, combined_needs
from ..plugin.source import Source
from ..plugin.training import Examples, FrameExamples
from ..plugin.traits import Description
from .cache.keys import ModelKeys, data_key, examples_key
from .cache.lookup import TracedCache, TracedFolder
from .cache.outputs import OutputCache, OutputSpec
from .cache_check import cached_steps
from .driver_lock import waiting
from .fit import Fit, run_fit, stored_fit
from .inference import InferenceSession
from .inputs import ClipInputs, DetectionInputs, Inputs, WalkInputs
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
from .methods import bind
from .pool import WorkerPool
from .saved_fits import SavedFits
from .worker.worker import Worker

LARGEST_SOURCE = 2**20

Trainings = Mapping[str, AnyTraining]
"""What each role that has a `fit` is fitted on."""


@dataclass(frozen=True)
class Answer:
    """The engine's answer to one request: where the outputs are, and how they were made."""

    cache: OutputCache
    inputs: Inputs
    status: WorkerStatus
    fits: dict[str, Fit]
    training: dict[str, str]
    """A hash of the data that each fitted role was trained on."""
    session: InferenceSession

    def compare(self, first: Floats, second: Floats) -> Floats:
        """Return the model's own distances or similarities between two stacks of its outputs."""
        runner = self.session.runner
        with waiting():
            return runner.pool.call(bind(Worker.compare, first, second), runner.load)

    @property
    def trace(self) -> Trace:
        """What the model read for these outputs, and in its fits."""
        return Trace.joined([self.session.trace, *(f.folder.trace for f in self.fits.values())])

    @property
    def spec(self) -> OutputSpec:
        assert self.cache.spec
        return self.cache.spec

    @property
    def steps(self) -> Steps:
        """The optimiser's steps that made these outputs, whenever that was."""
        return cached_steps(self.cache, self.inputs.keys)

    def seconds(self) -> float:
        """Return the time that workers took for these inputs, whenever that was."""
        return sum(self.cache.entries[key].seconds for key in self.inputs.keys)


class Engine:
    """Runs one submission. Each fit and each output is computed once, and then cached.

    Args:
        datasets: Returns a data set's walks, from its name, a frame height and a model's inputs.
        needs: Needs that override the submission's own.
        fresh: Use no work of an earlier run.
        reuse: Use earlier work even if the model ran a program or opened a connection.
        redo: Use no work of an earlier run, and replace only that of an earlier redo.
        cache: The cache's folder, if not the one in the home.
        saved: Fits to load, in place of training or before it.
        steps: The steps that the optimiser may take. With none, the model runs as it is written.
            To replay an earlier run, give the steps that it took for each role.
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
        redo: bool = False,
        cache: Path | None = None,
        saved: SavedFits | None = None,
        steps: Steps | Mapping[str, Steps] = STEPS,
    ) -> None:
        """Import the submission on a worker, and read its description."""
        self.source, self.pool, self._datasets, self._steps = source, pool, datasets, steps
        self._observer, self._reuse, self._saved = observer, reuse, saved
        root = cache or pool.cache or home() / "cache"
        self._store = TracedCache(root, pool, observer, fresh=fresh or redo, reuse=reuse)
        self._places, self._code = Places(source.path.parent), code_digest(source.code)
        self._notes_shown: set[str] = set()
        self._current: tuple[str, InferenceSession, dict[str, Fit]] | None = None
        with waiting():
            self.description: Description = pool.call(bind(Worker.describe))
        self._parameters = {name: source.parameters[name] for name in self.description.changed}
        loaded = saved.digest if saved else ""
        self._keys = ModelKeys(
            source, self.description, redo=redo, loaded=loaded, fit_workers=pool.fit_workers
        )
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
        return fingerprint({role: self._training_key(one, role) for role, one in trainings.items()})

    def examples_key(self, training: AnyTraining, role: str) -> str:
        """Return a hash of a role's training examples, which is the same in every home."""
        return examples_key(training, partial(self.walks, role=role))

    def walks(self, dataset: str | Walks, role: str) -> Walks:
        """Return a data set's walks as a role reads them."""
        if not isinstance(dataset, str):
            return dataset
        traits = self.description.roles[role]
        return self._datasets(dataset, traits.size[0], traits.inputs)

    def answer(
        self, request: Request | ClipRequest, trainings: Trainings, seed: int, label: str
    ) -> Answer:
        """Fit what the request needs, and compute its outputs. `label` is shown as progress."""
        inputs, training_keys = self._inputs(request), self._training_keys(request.role, trainings)
        try:
            with waiting():
                session, fits = self._session(request.role, inputs, trainings, training_keys, seed)
                self._mark(session, fits, finished=False)
                cache = session.compute(inputs, label)
                for fit in fits.values():
                    fit.folder.amend(fit.folder.trace.corrections(session.trace))
                self._mark(session, fits, finished=True)
        except BaseException:
            self.close()  # So that the cache is free for others.
            raise
        return Answer(cache, inputs, session.runner.status, fits, training_keys, session)

    def identity(self, answers: Iterable[Answer]) -> ModelIdentity:
        """Return the identity of the trained model that gave some answers."""
        trace, training = Trace(), dict[str, str]()
        for answer in answers:
            trace.update(answer.trace)
            training |= answer.training
        script = {self.source.path.name: self._code}
        parameters = parameter_digests(self._parameters)
        identity = ModelIdentity.of(script, parameters, trace, self._places, training)
        if saved := self._saved:
            return replace(identity, weights={saved.option: saved.digest})
        return identity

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
        for needed, training_key in self._training_keys(role, trainings).items():
            with waiting():
                folder = self._store.find(
                    "fits", self._keys.fit(needed, seed, training_key, _weights(fits))
                )
            if not (fit := folder and stored_fit(folder)):
                return None
            fits[needed] = fit
        return fits

    def cached_outputs(self, request: Request, trainings: Trainings, seed: int) -> tuple[int, int]:
        """Return how many of a request's distinct inputs the cache has, and how many there are."""
        inputs, training_keys = self._inputs(request), self._training_keys(request.role, trainings)
        if self.cached_fits(request.role, trainings, seed) is None:
            return 0, len(inputs.order)
        with waiting():
            session, _ = self._session(request.role, inputs, trainings, training_keys, seed)
            return session.count_cached(inputs), len(inputs.order)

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
        return session.preflight(self._inputs(request)).spec

    def _inputs(self, request: Request | ClipRequest) -> Inputs:
        if isinstance(request, ClipRequest):
            return (ClipInputs if request.clips[0].crops else DetectionInputs)(request)
        return WalkInputs(request, self.walks(request.dataset, request.role))

    def _training_keys(self, role: str, trainings: Trainings) -> dict[str, str]:
        needed = [one for one in self.description.needed(role) if one in trainings]
        if not self._saved or self._saved.continued:
            return {one: self._training_key(trainings[one], one) for one in needed}
        for one in needed:
            if self.examples_key(trainings[one], one) != self._saved.examples.get(one):
                raise GaitbenchError(
                    f"This protocol trains the {one} on other walks too, and --weights does no "
                    "training. Leave --weights out."
                )
        return {}

    def _session(
        self,
        role: str,
        inputs: Inputs,
        trainings: Trainings,
        training_keys: dict[str, str],
        seed: int,
    ) -> tuple[InferenceSession, dict[str, Fit]]:
        input_type = type(inputs).__name__
        key = fingerprint(role, input_type, seed, training_keys)
        if self._current is None or self._current[0] != key:
            self.close()
            fits: dict[str, Fit] = {}
            for needed, training_key in training_keys.items():
                fits[needed] = self._cached_or_new_fit(
                    needed, trainings[needed], training_key, fits, seed
                )
            self._current = key, self._start(role, input_type, trainings, fits, seed), fits
        return self._current[1:]

    def _cached_or_new_fit(
        self, role: str, training: AnyTraining, training_key: str, fits: dict[str, Fit], seed: int
    ) -> Fit:
        key = self._keys.fit(role, seed, training_key, _weights(fits))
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
            walks = self.walks(training.dataset, role).packed(training.rows)
            fields = (training.targets, training.classes, training.frames, training.validation)
            examples = Examples(walks, *fields)
        else:
            examples = training
            for clip, _ in training.frames:
                clip.check()
        setup = replace(self._setup(role, fits, seed), fitting=True)
        load = ModelInstance(setup, seed, self.pool.fit_threads())
        return run_fit(self.pool, load, examples, folder, self._observer)

    def _setup(self, role: str, fits: dict[str, Fit], seed: int) -> ModelSetup:
        states = dict(self._saved.of_seed(seed)) if self._saved else {}
        states |= {fitted: fit.state for fitted, fit in fits.items()}
        return ModelSetup.of(role, self.description, states)

    def _start(
        self, role: str, input_type: str, trainings: Trainings, fits: dict[str, Fit], seed: int
    ) -> InferenceSession:
        # A file that the submission names and its fit writes is no input of the outputs either.
        written = [Trace(written=fit.folder.trace.written) for fit in fits.values()]
        steps = self._steps.get(role, ()) if isinstance(self._steps, Mapping) else self._steps
        return InferenceSession(
            self.pool,
            self._observer,
            file=self.source.path.name,
            load=ModelInstance(self._setup(role, fits, seed), seed, self.pool.threads),
            traits=self.description.roles[role],
            known=Trace.joined([self.description.trace, *written]),
            classes=len(trainings[role].classes) if role == "classifier" else None,
            steps=steps,
            replayed=isinstance(self._steps, Mapping),
            store=self._store,
            key=partial(self._keys.outputs, role, seed, _weights(fits), input_type, steps),
        )

    def _mark(self, session: InferenceSession, fits: dict[str, Fit], *, finished: bool) -> None:
        """Record whether untraced work is finished. A later run may only resume unfinished work."""
        for folder in filter(None, [session.folder, *(fit.folder for fit in fits.values())]):
            folder.mark(finished=finished)
            self._explain_reuse(folder.trace)

    def _explain_reuse(self, trace: Trace) -> None:
        """Tell the user, once, about anything that limits the use of this model's cached work."""
        if self._reuse:
            outcome = "Its cached work is used all the same, as --reuse asks."
        else:
            outcome = "Its cached work is used only to resume a run, or with --reuse."
        notes = {
            f"{action}, so gaitbench can't see all that it reads. {outcome}"
            for action in trace.untraced
        }
        if names := sorted(trace.overwritten()):
            notes.add(
                f"The model reads {names[0]} and then overwrites it. If that changes the file, the "
                "next run is a different model. Keep checkpoints in train.folder."
            )
        for note in sorted(notes - self._notes_shown):
            self._notes_shown.add(note)
            self._observer.say(note)

    def _training_key(self, training: AnyTraining, role: str) -> str:
        return data_key(training, partial(self.walks, role=role))


def _weights(fits: dict[str, Fit]) -> dict[str, str]:
    return {role: fit.digest for role, fit in fits.items()}
