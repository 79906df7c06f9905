"""Computing the outputs of one fitted model: first the preflight, then the uncached inputs."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace

import numpy as np

from ..arrays import Ints
from ..errors import GaitbenchError
from ..identity.trace import Trace
from ..observer import Observer
from ..optimiser.steps import Steps
from ..plugin.traits import Traits
from .cache.lookup import TracedCache, TracedFolder, require_unchanged_inputs
from .cache.outputs import OutputCache
from .cache_check import CacheCheck, cached_steps
from .failures import ModelError
from .inference_task import MIN_SECONDS_PER_WORKER, InferenceTask
from .inputs import Inputs
from .messages import ModelInstance
from .methods import bind
from .pool import WorkerPool
from .trials import Preflight, TrialRunner
from .worker.worker import Worker


class InferenceSession:
    """Fills a folder of the cache with a model's outputs.

    Args:
        steps: The steps that the optimiser may take.
        replayed: Whether an earlier run chose those steps.
        known: What the model is known to read. The session adds what its workers read.
        key: Returns the outputs' key for a kind of device.
    """

    def __init__(
        self,
        pool: WorkerPool,
        observer: Observer,
        *,
        file: str,
        load: ModelInstance,
        traits: Traits,
        classes: int | None,
        steps: Steps,
        replayed: bool,
        known: Trace,
        store: TracedCache,
        key: Callable[[str], str],
    ) -> None:
        self._observer, self._store, self._key = observer, store, key
        self._steps, self._replayed = steps, replayed
        self.runner = TrialRunner(pool, load, traits, classes, file, self._add_trace)
        self.trace = Trace.joined([known])
        self.folder: TracedFolder | None = None
        self._open = ExitStack()
        self._cache: OutputCache | None = None
        self._cache_check = CacheCheck(self.runner.run_alone, traits.metric)
        self._preflights: dict[str, Preflight] = {}
        self._earlier_steps: dict[str, Steps] = {}
        """For each family of inputs that was partly cached, the steps that made those outputs."""

    def close(self) -> None:
        self._open.close()

    def count_cached(self, inputs: Inputs) -> int:
        """Return how many inputs' outputs are in the cache, which is left as it is."""
        folder = self._store.find("outputs", self._key(self._device(inputs)), self.runner.load)
        entries = OutputCache(folder.path, read_only=True).entries if folder else {}
        return len(entries.keys() & inputs.keys)

    def compute(self, inputs: Inputs, label: str) -> OutputCache:
        """Return a cache that holds every input's output."""
        self._cache = cache = self._cache or self._open_cache(inputs)
        missing = self._missing(cache, inputs)
        if len(cached := np.setdiff1d(inputs.order, missing)):
            many = f"{len(cached):,} of {len(inputs.order):,} {inputs.noun}s are"
            how_many = many if len(inputs.order) > 1 else f"its {inputs.noun} is"
            self._observer.say(f"{label}: {how_many} in the cache.")
            steps = cached_steps(cache, inputs.keys_at(cached))
            self._earlier_steps.setdefault(inputs.family, steps)
        try:
            if len(missing):
                self._compute_missing(cache, inputs, missing, label)
        finally:
            cache.commit()
        return cache

    def preflight(self, inputs: Inputs) -> Preflight:
        """Check the model on a few of these inputs."""
        self._device(inputs)
        steps = self._earlier_steps.get(inputs.family, self._steps)
        replayed = self._replayed or inputs.family in self._earlier_steps
        return Preflight(self.runner, inputs.trial(), steps, self._observer.say, replayed=replayed)

    def _warm_up(self, inputs: Inputs, count: int) -> None:
        """Let the other workers import torch during the preflight, if they will be needed."""
        runner, typical = self.runner, inputs.typical()
        seconds = runner.run_alone(typical, ()).seconds if runner.status.has_torch else 0
        if count * seconds > 2 * MIN_SECONDS_PER_WORKER:
            (item,) = typical.build(typical.order)
            # Another instance, so that the preflight stays on the worker that it began on.
            load = replace(runner.load)
            runner.pool.warm_up(bind(Worker.warm_up, item, runner.classes, self._steps), load)

    def _device(self, inputs: Inputs) -> str:
        """Return the workers' kind of device, after the model's first call.

        That call is plain, and has an input of middle length. What it reads is in the model's id.
        """
        if not hasattr(self.runner, "status"):
            self.runner.run_alone(inputs.typical(), (), typical=True)
        return self.runner.status.device

    def _open_cache(self, inputs: Inputs) -> OutputCache:
        key = self._key(self._device(inputs))
        opened = self._store.open("outputs", key, self.trace, self.runner.load)
        self.folder = folder = self._open.enter_context(opened)
        cache = OutputCache(folder.path)
        folder.save()  # An empty or damaged cache has just removed its folder.
        return cache

    def _missing(self, cache: OutputCache, inputs: Inputs) -> Ints:
        """Return the inputs whose outputs are not in the cache, or can't be trusted."""
        missing, change = self._cache_check.check(cache, inputs)
        if not change:
            return missing
        assert cache.spec
        setup = self.runner.load.setup
        fitted = any(one.state is not None for one in (setup, *setup.uses))
        if fitted and change > cache.spec.tolerance:
            raise GaitbenchError(
                f"{self.runner.file} no longer gives its cached outputs, so it depends on "
                "something that gaitbench can't see, and its cached fit may be out of date too. "
                "List any such file in its `files` attribute, or train it again with --fresh."
            )
        self._observer.say("The model no longer gives its cached outputs, so they are discarded.")
        return missing

    def _compute_missing(
        self, cache: OutputCache, inputs: Inputs, missing: Ints, label: str
    ) -> None:
        runner, total = self.runner, len(missing)
        if first_of_family := inputs.family not in self._preflights:
            self._warm_up(inputs, total)
            self._preflights[inputs.family] = self.preflight(inputs)
        passed = self._preflights[inputs.family]
        if cache.spec is None:
            cache.begin(passed.spec)
        assert cache.spec
        references = inputs.sample(None if first_of_family else 2, missing)
        run = self._cache_check.begin_run(cache, inputs, references, passed.steps)
        self._observer.progress(label, 0, total)
        if first_of_family and passed.spec.shape == cache.spec.shape:
            kept = np.array([key in passed.outputs for key in inputs.keys_at(missing)])
            for key in inputs.keys_at(missing[kept]):
                cache.add([key], passed.outputs[key], run)
            missing = missing[~kept]
        if not len(missing):
            self._observer.progress(label, total, total)
            return
        trial, done, warned = passed.trial, total - len(missing), False
        seconds = runner.run_alone(trial, passed.steps).seconds
        task = InferenceTask(
            *(runner.load, inputs, missing, runner.traits.batch_size),
            classes=runner.classes,
            shape=cache.spec.shape,
            steps=passed.steps,
            trusted=runner.trusted,
            trial=(trial, passed.few),
            seconds_per_frame=max(seconds, 1e-4) / trial.lengths.sum(),
        )
        for result in runner.results(task):
            if (problem := result.outputs.optimiser_error) and not warned:
                self._observer.say(f"When it was optimised, {problem}. Such inputs run plainly.")
                warned = True
            if not result.check:
                cache.add(inputs.keys_at(result.indices), result.outputs, run)
                done += len(result.indices)
                self._observer.progress(label, done, total)
                continue
            try:
                passed.check(result.indices, result.outputs.values, result.check)
            except ModelError:
                cache.discard()  # Otherwise the next run would resume from wrong outputs.
                raise

    def _add_trace(self, trace: Trace) -> None:
        """Add what a worker has read to the trace, before its outputs are stored."""
        if self.trace.update(trace):
            require_unchanged_inputs(self.trace)
            if self.folder:
                self.folder.add(self.trace)
