"""One class of a submission, in one fitted state: its preflight, its long run and its cache."""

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
from .requests import Outputs
from .worker import Produced, State, Status

CALL_SECONDS = 0.25
"""Long enough to hide a call's overhead; short enough to show progress and to end together."""
MOST_WALKS_A_CALL = 512
RECHECKED_WALKS = 6


class Session:
    """Produces outputs. `locate` names the cache's folder, once the files in use are known."""

    def __init__(
        self,
        pool: Pool,
        observer: Observer,
        *,
        file: str,
        role: str,
        traits: Traits,
        seed: int,
        state: State | None,
        classes: int | None,
        locate: Callable[[Status], tuple[str, bool]],
    ) -> None:
        self._pool, self._observer, self._locate = pool, observer, locate
        self._file, self._traits, self._classes = file, traits, classes
        self._load = (role, seed, state, pool.threads)
        self._open = ExitStack()
        self._cache: OutputCache | None = None
        self._checked: set[str] = set()
        self._passed: set[str] = set()
        pool.first("load", *self._load)

    def close(self) -> None:
        self._open.close()

    @property
    def form(self) -> Form:
        assert self._cache
        assert self._cache.form
        return self._cache.form

    def seconds(self, inputs: Inputs) -> float:
        """Return the mean time that a worker took for these inputs, whenever that was."""
        assert self._cache
        return float(np.mean([self._cache.entries[key].seconds for key in inputs.keys]))

    def produce(self, inputs: Inputs, label: str, family: str) -> Outputs:
        """Return every input's output. Inputs of one `family` share a preflight and a recheck."""
        sample = inputs.order[preflight.choose(inputs.lengths[inputs.order])]
        alone = None
        if self._cache is None:
            alone = self._run(inputs, sample)  # A model may open its weights at the first call.
            self._cache = self._open_cache()
        cache = self._cache
        if family not in self._checked:
            self._recheck(cache, inputs)
            self._checked.add(family)
        missing = inputs.order[[key not in cache.entries for key in inputs.keys_at(inputs.order)]]
        if len(missing) and family not in self._passed:
            form = self.preflight(inputs, alone)
            self._passed.add(family)
            if cache.form is None:
                cache.begin(form)
        if len(missing) < len(inputs.order):
            self._observer.say(
                f"{label}: {len(inputs.order) - len(missing):,} of {len(inputs.order):,} walks "
                "are in the cache."
            )
        if len(missing):
            self._long_run(cache, inputs, missing, label)
        return Outputs(cache.values(), cache.positions(inputs.keys), self._traits.metric)

    def preflight(self, inputs: Inputs, alone: Floats | None = None) -> Form:
        """Refuse a model whose output for a walk depends on anything but the walk."""
        sample = inputs.order[preflight.choose(inputs.lengths[inputs.order])]
        alone = self._run(inputs, sample) if alone is None else alone
        metric = self._traits.metric
        spacing, noise = preflight.spacing(alone, metric), 0.0
        for cause, again in self._reruns(inputs, sample):
            moved = preflight.change(alone, again, metric)
            if moved > preflight.TOLERATED * spacing:
                when, advice = preflight.CAUSES[cause]
                raise ModelError(
                    f"{self._file} failed the preflight: a walk's output changed {when}, by "
                    f"{min(moved / spacing, 99):.0%} of the distance between walks",
                    advice,
                )
            noise = max(noise, moved)
        (typical,) = inputs.build(sample[[len(sample) // 2]])
        flops = self._pool.first("flops", typical, self._classes)
        hardware = self._pool.first("status").hardware
        form = Form(alone.shape[1:], alone.dtype.name, noise + 1e-5 * spacing, flops, hardware)
        self._observer.say(f"Preflight passed: {self._understood(form)}")
        return form

    def _reruns(self, inputs: Inputs, sample: Ints) -> Iterator[tuple[str, Floats]]:
        yield "repeat", self._run(inputs, sample)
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
        parts, channels = form.shape
        text = f"{parts:,} part{'s' * (parts > 1)} x {channels:,} channels, "
        text += f"{self._traits.metric}, {self._traits.precision}."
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

    def _recheck(self, cache: OutputCache, inputs: Inputs) -> None:
        """Compute a few cached outputs again, old and new, and discard all if one differs."""
        held = inputs.order[[key in cache.entries for key in inputs.keys_at(inputs.order)]]
        if cache.form is None or not len(held):
            return
        ages = np.array([cache.entries[key].start for key in inputs.keys_at(held)])
        sample = held[preflight.choose(ages, RECHECKED_WALKS)]
        before = cache.values()[cache.positions(inputs.keys_at(sample))]
        moved = preflight.change(before, self._run(inputs, sample), self._traits.metric)
        if moved > 3 * cache.form.noise:
            self._observer.say(
                "The model no longer gives its cached outputs, so they are discarded. "
                "List any file that it depends on in its `files` attribute."
            )
            cache.discard()
            self._passed.clear()

    def _long_run(self, cache: OutputCache, inputs: Inputs, missing: Ints, label: str) -> None:
        batch_size, done, seconds = self._traits.batch_size, 0, 0.0
        failures: list[ModelError] = []

        def calls() -> Iterator[tuple[Ints, tuple[Any, ...]]]:
            sent = 0
            while sent < len(missing) and not failures:
                # Whole batches, so that timing never changes which walks share one.
                walks = min(CALL_SECONDS * done / seconds, MOST_WALKS_A_CALL) if seconds else 1
                places = missing[sent : sent + math.ceil(walks / batch_size) * batch_size]
                sent += len(places)
                yield places, (inputs.build(places), batch_size, self._classes, self.form.shape)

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

    def _run(self, inputs: Inputs, places: Ints) -> Floats:
        produced: Produced = self._call(self._pool.first, inputs, places, 1)
        return produced.values

    def _call(self, host: Callable[..., Any], inputs: Inputs, places: Ints, batch_size: int) -> Any:
        try:
            return host("run", inputs.build(places), batch_size, self._classes)
        except ModelError as error:
            raise inputs.blame(error, places) from error.__cause__
