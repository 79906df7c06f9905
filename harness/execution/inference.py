"""Computing the outputs of one fitted model: first the preflight, then the uncached inputs."""

import uuid
from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack
from dataclasses import replace

import numpy as np

from ..arrays import Floats, Ints
from ..errors import GaitbenchError
from ..identity.trace import Trace
from ..observer import Observer
from ..plugin import preflight
from ..plugin.traits import Traits
from ..plurals import counted
from .cache.lookup import TracedCache, TracedFolder, require_unchanged_inputs
from .cache.outputs import OutputCache, OutputSpec
from .cache_check import CacheCheck
from .failures import ModelError
from .inference_task import InferenceResult, InferenceTask
from .inputs import Inputs
from .messages import ModelInstance, OutputBatch, WorkerStatus
from .methods import Method, Result, bind
from .pool import WorkerPool
from .worker.worker import Worker


class InferenceSession:
    """Fills a folder of the cache with a model's outputs.

    Args:
        known: What the model is known to read. The session adds what its workers read.
        key: Returns the outputs' key for a kind of device.
    """

    status: WorkerStatus

    def __init__(
        self,
        pool: WorkerPool,
        observer: Observer,
        *,
        file: str,
        load: ModelInstance,
        traits: Traits,
        classes: int | None,
        known: Trace,
        store: TracedCache,
        key: Callable[[str], str],
    ) -> None:
        self._pool, self._observer, self._store, self._key = pool, observer, store, key
        self._file, self._load, self._traits, self._classes = file, load, traits, classes
        self.trace = Trace.joined([known])
        self.folder: TracedFolder | None = None
        self._open = ExitStack()
        self._cache: OutputCache | None = None
        self._single_outputs: dict[str, OutputBatch] = {}
        self._cache_check = CacheCheck(self._run_alone, traits.metric)
        self._trials: dict[str, Inputs] = {}
        self._trusted: set[Hashable] = set()

    def close(self) -> None:
        self._open.close()

    def ask(self, method: Method[Worker, Result]) -> Result:
        """Call a method of `Worker` on a worker that holds this model."""
        return self._pool.call(method, self._load)

    def count_cached(self, inputs: Inputs) -> int:
        """Return how many inputs' outputs are in the cache, which is left as it is."""
        self._first_call(inputs)
        folder = self._store.find("outputs", self._key(self.status.device), self._load)
        entries = OutputCache(folder.path, read_only=True).entries if folder else {}
        return len(entries.keys() & inputs.keys)

    def compute(self, inputs: Inputs, label: str) -> OutputCache:
        """Return a cache that holds every input's output."""
        if self._cache is None:
            self._first_call(inputs)
            self._cache = self._open_cache()
        cache = self._cache
        missing = self._missing(cache, inputs)
        cached = len(inputs.order) - len(missing)
        if cached:
            many = f"{cached:,} of {len(inputs.order):,} {inputs.noun}s are"
            how_many = many if len(inputs.order) > 1 else f"its {inputs.noun} is"
            self._observer.say(f"{label}: {how_many} in the cache.")
        if len(missing):
            self._compute_missing(cache, inputs, missing, label)
        cache.commit()
        return cache

    def preflight(self, trial: Inputs) -> OutputSpec:
        """Refuse a model whose output for an input depends on anything but the input."""
        sample, metric = np.arange(len(trial.keys)), self._traits.metric
        first = self._run_alone(trial).values
        noise, flops = trial.rounding(first, metric), None
        for cause, again in self._reruns(trial, sample):
            change = self._check_change(trial, sample, cause, again)
            if cause != "batch":  # Some of a GPU's operations round differently each time.
                noise = max(noise, 3 * change)
        if trial.noun == "walk":
            (typical,) = trial.build(sample[[len(sample) // 2]])
            flops = self.ask(bind(Worker.flops, typical, self._classes))
        tolerance = max(noise, self._tolerance(trial))
        hardware = self.status.hardware
        spec = OutputSpec(first.shape[1:], first.dtype.name, noise, tolerance, flops, hardware)
        self._observer.say(f"Preflight passed: {self._summary(spec)}")
        return spec

    def _tolerance(self, trial: Inputs) -> float:
        first, traits = self._run_alone(trial).values, self._traits
        return trial.tolerance(first, traits.metric, traits.precision, self.status.device)

    def _check_change(self, trial: Inputs, indices: Ints, cause: str, again: Floats) -> float:
        """Return how much some of the trial's outputs changed, or raise if it is too much."""
        metric = self._traits.metric
        first = np.concatenate([self._single_outputs[key].values for key in trial.keys_at(indices)])
        change = trial.change(first, again, metric)
        if change > self._tolerance(trial):
            spacing = trial.spacing(self._run_alone(trial).values, metric)
            when, advice = preflight.CAUSES[cause]
            scale = "its detections" if first.ndim == 1 else "the distance between outputs"
            raise ModelError(
                f"{self._file} failed the preflight: a {trial.noun}'s output changed {when}, "
                f"by {min(change / spacing, 99):.1%} of {scale}",
                advice,
            )
        return change

    def _reruns(self, inputs: Inputs, sample: Ints) -> Iterator[tuple[str, Floats]]:
        """Compute a sample again in several ways. Yield each way's cause and outputs."""
        yield "repeat", self._run(inputs, sample).values
        if (size := self._traits.batch_size) > 1:
            # First the shortest beside the longest, then neighbours in reverse.
            indices = np.arange(len(sample))
            mixed = np.argsort(np.minimum(2 * indices, 2 * indices[::-1] + 1))
            for order, batch_size in ((mixed, size), (indices[::-1], min(size, 3))):
                yield "batch", self._run(inputs, sample, batch_size, order).values
        self._load = replace(self._load)
        yield "instance", self._run(inputs, sample).values

    def _summary(self, spec: OutputSpec) -> str:
        if self._classes is not None:
            return f"scores for {self._classes:,} classes."
        if not spec.shape:
            return "the same detections each time."
        parts, channels = spec.shape
        text = f"{counted(parts, 'part')} x {channels:,} channels, "
        if self._load.setup.role == "recognizer":
            text += f"{self._traits.metric}, "
        text += f"{self._traits.precision}."
        if parts > channels:
            text += " If the parts are on the last axis, as in OpenGait, transpose the embedding."
        return text

    def _first_call(self, inputs: Inputs) -> None:
        """Run an input of middle length, to see what the model reads when it is first called."""
        if not hasattr(self, "status"):
            sample = inputs.sample()
            self._run_alone(inputs.trial(sample[[len(sample) // 2]]), typical=True)

    def _open_cache(self) -> OutputCache:
        key = self._key(self.status.device)
        opened = self._store.open("outputs", key, self.trace, self._load)
        self.folder = folder = self._open.enter_context(opened)
        cache = OutputCache(folder.path)
        self._open.callback(cache.commit)
        folder.save()  # An empty or damaged cache has just removed its folder.
        return cache

    def _missing(self, cache: OutputCache, inputs: Inputs) -> Ints:
        """Return the inputs whose outputs are not in the cache, or can't be trusted."""
        missing, change = self._cache_check.check(cache, inputs)
        if not change:
            return missing
        assert cache.spec
        setup = self._load.setup
        fitted = any(one.state is not None for one in (setup, *setup.uses))
        if fitted and change > cache.spec.tolerance:
            raise GaitbenchError(
                f"{self._file} no longer gives its cached outputs, so it depends on something "
                "that gaitbench can't see, and its cached fit may be out of date too. List any "
                "such file in its `files` attribute, or train it again with --fresh."
            )
        self._observer.say("The model no longer gives its cached outputs, so they are discarded.")
        return missing

    def _compute_missing(
        self, cache: OutputCache, inputs: Inputs, missing: Ints, label: str
    ) -> None:
        first_of_family = inputs.family not in self._trials
        if first_of_family:
            spec = self.preflight(inputs.trial())
            self._trials[inputs.family] = inputs.trial()
            if cache.spec is None:
                cache.begin(spec)
        assert cache.spec
        trial, run, done = self._trials[inputs.family], uuid.uuid4().hex[:8], 0
        references = inputs.sample(None if first_of_family else 2, missing)
        self._cache_check.record(cache, inputs, references, run)
        task = InferenceTask(
            *(self._load, inputs, missing, self._traits.batch_size),
            classes=self._classes,
            shape=cache.spec.shape,
            trusted=self._trusted,
            trial=(trial, np.arange(len(trial.keys))),
            seconds_per_frame=max(self._run_alone(trial).seconds, 1e-4) / trial.lengths.sum(),
        )
        self._observer.progress(label, 0, len(missing))
        try:
            for result in self._results(task):
                if result.check:
                    self._check_or_discard(cache, trial, result)
                else:
                    cache.add(inputs.keys_at(result.indices), result.outputs, run)
                    done += len(result.indices)
                    self._observer.progress(label, done, len(missing))
        finally:
            cache.commit()

    def _check_or_discard(self, cache: OutputCache, trial: Inputs, result: InferenceResult) -> None:
        try:
            self._check_change(trial, result.indices, result.check, result.outputs.values)
        except ModelError:
            cache.discard()  # Otherwise the next run would resume from wrong outputs.
            raise

    def _run_alone(self, trial: Inputs, *, typical: bool = False) -> OutputBatch:
        """Return the outputs of a few inputs, each in a batch of its own. Each is made once."""
        indices = np.array(
            [index for index, key in enumerate(trial.keys) if key not in self._single_outputs]
        )
        if len(indices):
            batch = self._run(trial, indices, typical=typical)
            each = np.split(batch.values, np.cumsum(batch.counts)[:-1])
            for key, values in zip(trial.keys_at(indices), each, strict=True):
                seconds = batch.seconds / len(indices)
                self._single_outputs[key] = OutputBatch(values, [len(values)], seconds, self.status)
        parts = [self._single_outputs[key] for key in trial.keys]
        values = np.concatenate([part.values for part in parts])
        counts = [len(part.values) for part in parts]
        return OutputBatch(values, counts, sum(part.seconds for part in parts), self.status)

    def _run(
        self,
        inputs: Inputs,
        indices: Ints,
        batch_size: int = 1,
        order: Ints | None = None,
        *,
        typical: bool = False,
    ) -> OutputBatch:
        """Return some inputs' outputs, which are computed in `order` if that is given."""
        sent = indices if order is None else indices[order]
        task = InferenceTask(
            *(self._load, inputs, sent, batch_size),
            trusted=self._trusted,
            classes=self._classes,
            typical=typical,
        )
        pieces, seconds = dict[int, Floats](), 0.0
        for result in self._results(task):
            each = np.split(result.outputs.values, np.cumsum(result.outputs.counts)[:-1])
            pieces |= dict(zip(result.indices.tolist(), each, strict=True))
            seconds += result.outputs.seconds
        outputs = [pieces[index] for index in indices.tolist()]
        return OutputBatch(np.concatenate(outputs), list(map(len, outputs)), seconds, self.status)

    def _add_trace(self, trace: Trace) -> None:
        """Add what a worker has read to the trace, before its outputs are stored."""
        if self.trace.update(trace):
            require_unchanged_inputs(self.trace)
            if self.folder:
                self.folder.add(self.trace)

    def _results(self, task: InferenceTask) -> Iterator[InferenceResult]:
        for result in self._pool.perform(task):
            self.status = result.outputs.status
            self._add_trace(self.status.trace)
            yield result
