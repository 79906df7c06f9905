"""One method of a submission, in one fitted state: its preflight, its long run and its cache."""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any

import numpy as np

from ..arrays import Floats, Ints
from ..home import home
from ..observer import Observer
from ..plugin import preflight
from ..plugin.traits import Traits
from .cache import Form, OutputCache
from .failures import ModelError
from .fitting import locked
from .inputs import Inputs
from .pool import Pool
from .recipes import Setup
from .worker import Produced, Status

CALL_SECONDS = 0.25
"""Long enough to hide a call's overhead; short enough to show progress and to end together."""
MOST_WALKS_A_CALL = 512
RECHECKED = 6


class Session:
    """Fills a cache. `locate` names its folder, once the files that the model uses are known."""

    def __init__(
        self,
        pool: Pool,
        observer: Observer,
        *,
        file: str,
        setup: Setup,
        traits: Traits,
        seed: int,
        classes: int | None,
        locate: Callable[[Status], tuple[str, bool]],
    ) -> None:
        self._pool, self._observer, self._locate = pool, observer, locate
        self._file, self._traits, self._classes = file, traits, classes
        self._load = (setup, seed, pool.threads)
        self._open = ExitStack()
        self._cache: OutputCache | None = None
        self._checked: set[str] = set()
        self._passed: set[str] = set()
        pool.first("load", *self._load)

    def close(self) -> None:
        self._open.close()

    def produce(self, inputs: Inputs, label: str) -> OutputCache:
        """Return a cache that holds every input's output."""
        trial, alone = inputs.trial(), None
        if self._cache is None:
            alone = self._run(trial, trial.sample())  # A model may open files at its first call.
            self._cache = self._open_cache()
        cache = self._cache
        if inputs.family not in self._checked:
            self._checked.add(inputs.family)
            if not self._recheck(cache, trial, RECHECKED):
                self._recheck(cache, inputs, 1)
        missing = inputs.order[~_held(cache, inputs)]
        if len(missing) and inputs.family not in self._passed:
            alone = alone or self._run(trial, trial.sample())
            form = self.preflight(trial, alone)
            self._passed.add(inputs.family)
            if cache.form is None:
                cache.begin(form)
            if trial is not inputs:
                cache.add(trial.keys_at(trial.sample()), alone)  # For the next run to recheck.
        if cached := len(inputs.order) - len(missing):
            self._observer.say(
                f"{label}: {cached:,} of {len(inputs.order):,} {inputs.noun}s are in the cache."
            )
        if len(missing):
            self._long_run(cache, inputs, missing, label)
        return cache

    def preflight(self, trial: Inputs, alone: Produced | None = None) -> Form:
        """Refuse a model whose output for an input depends on anything but the input."""
        sample, metric = trial.sample(), self._traits.metric
        first = (alone or self._run(trial, sample)).values
        spacing, noise = trial.spacing(first, metric), 0.0
        for cause, again in self._reruns(trial, sample):
            moved = trial.change(first, again, metric)
            if moved > preflight.TOLERATED * spacing:
                when, advice = preflight.CAUSES[cause]
                scale = "its detections" if first.ndim == 1 else "the distance between outputs"
                raise ModelError(
                    f"{self._file} failed the preflight: a {trial.noun}'s output changed {when}, "
                    f"by {min(moved / spacing, 99):.0%} of {scale}",
                    advice,
                )
            noise = max(noise, moved)
        (typical,) = trial.build(sample[[len(sample) // 2]])
        flops = self._pool.first("flops", typical, self._classes) if trial.noun == "walk" else None
        hardware = self._pool.first("status").hardware
        form = Form(first.shape[1:], first.dtype.name, noise + 1e-5 * spacing, flops, hardware)
        self._observer.say(f"Preflight passed: {self._understood(form)}")
        return form

    def _reruns(self, inputs: Inputs, sample: Ints) -> Iterator[tuple[str, Floats]]:
        yield "repeat", self._run(inputs, sample).values
        if (size := self._traits.batch_size) > 1:
            # First the shortest beside the longest, then neighbours in reverse.
            places = np.arange(len(sample))
            mixed = np.argsort(np.minimum(2 * places, 2 * places[::-1] + 1))
            for order, batch_size in ((mixed, size), (places[::-1], min(size, 3))):
                produced = self._call(self._pool.first, inputs, sample[order], batch_size)
                pieces = np.split(produced.values, np.cumsum(produced.counts)[:-1])
                yield "batch", np.concatenate([pieces[index] for index in np.argsort(order)])
        self._pool.each("load", *self._load)
        for produced in self._call(self._pool.each, inputs, sample, 1):
            yield "instance", produced.values

    def _understood(self, form: Form) -> str:
        if self._classes is not None:
            return f"scores for {self._classes:,} classes."
        if not form.shape:
            return "the same detections each time."
        parts, channels = form.shape
        text = f"{parts:,} part{'s' * (parts > 1)} x {channels:,} channels, "
        text += f"{self._traits.metric}, " * (self._load[0].role == "recognizer")
        text += f"{self._traits.precision}."
        if parts > channels:
            text += " If the parts are on the last axis, as in OpenGait, transpose the embedding."
        return text

    def _open_cache(self) -> OutputCache:
        key, fresh = self._locate(self._pool.first("status"))
        folder = home() / "cache" / "outputs" / key
        self._open.enter_context(locked(folder, self._observer))
        cache = OutputCache(folder)
        self._open.callback(cache.commit)
        if fresh:
            cache.discard()
        return cache

    def _recheck(self, cache: OutputCache, inputs: Inputs, count: int) -> bool:
        """Compute a few cached outputs again, old and new, and discard all if one differs.

        Return whether there were any to check.
        """
        held = inputs.order[_held(cache, inputs)]
        if cache.form is None or not len(held):
            return False
        ages = np.array([cache.entries[key].start for key in inputs.keys_at(held)])
        sample = held[preflight.choose(ages, count)]
        before = np.concatenate(cache.outputs(inputs.keys_at(sample)))
        moved = inputs.change(before, self._run(inputs, sample).values, self._traits.metric)
        if moved > 3 * cache.form.noise:
            self._observer.say(
                "The model no longer gives its cached outputs, so they are discarded. "
                "List any file that it depends on in its `files` attribute."
            )
            cache.discard()
            self._passed.clear()
        return True

    def _long_run(self, cache: OutputCache, inputs: Inputs, missing: Ints, label: str) -> None:
        assert cache.form
        shape, batch_size, done, seconds = cache.form.shape, self._traits.batch_size, 0, 0.0
        failures: list[ModelError] = []

        def calls() -> Iterator[tuple[Ints, tuple[Any, ...]]]:
            sent = 0
            while sent < len(missing) and not failures:
                # Whole batches, so that timing never changes which walks share one.
                walks = min(CALL_SECONDS * done / seconds, MOST_WALKS_A_CALL) if seconds else 1
                places = missing[sent : sent + math.ceil(walks / batch_size) * batch_size]
                sent += len(places)
                yield places, (inputs.build(places), batch_size, self._classes, shape)

        self._observer.progress(label, 0, len(missing))
        for places, produced in self._pool.spread("run", calls()):
            if isinstance(produced, ModelError):
                failures.append(inputs.blame(produced, places))
                continue
            cache.add(inputs.keys_at(places), produced)
            done, seconds = done + len(places), seconds + produced.seconds
            self._observer.progress(label, done, len(missing))
        cache.commit()
        if failures:
            raise failures[0]

    def _run(self, inputs: Inputs, places: Ints) -> Produced:
        return self._call(self._pool.first, inputs, places, 1)

    def _call(self, host: Callable[..., Any], inputs: Inputs, places: Ints, batch_size: int) -> Any:
        try:
            return host("run", inputs.build(places), batch_size, self._classes)
        except ModelError as error:
            raise inputs.blame(error, places) from error.__cause__


def _held(cache: OutputCache, inputs: Inputs) -> Any:
    """Mark which of `inputs.order` the cache has."""
    return np.array([key in cache.entries for key in inputs.keys_at(inputs.order)])
