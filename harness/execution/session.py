"""One method of a submission, in one fitted state: its preflight, its long run and its cache."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import Floats, Ints
from ..errors import GaitbenchError
from ..observer import Observer
from ..plugin import preflight
from ..plugin.traits import Traits
from ..plurals import counted
from .cache import Form, OutputCache
from .failures import ModelError
from .fitting import locked
from .inputs import Inputs
from .pool import Pool
from .recipes import Load
from .replies import Produced, Status
from .spreading import Part, Spread

RECHECKED = 6


class Session:
    """Fills a cache. `locate` names its folder, once the files that the model uses are known."""

    status: Status
    """What its workers have read so far."""

    def __init__(
        self,
        pool: Pool,
        observer: Observer,
        *,
        file: str,
        load: Load,
        traits: Traits,
        classes: int | None,
        known: dict[str, str],
        locate: Callable[[Status], tuple[Path, bool]],
    ) -> None:
        self._pool, self._observer, self._locate = pool, observer, locate
        self._file, self._load, self._traits, self._classes = file, load, traits, classes
        self._files = dict(known)
        self._open = ExitStack()
        self._cache: OutputCache | None = None
        self._checked: set[str] = set()
        self._passed: dict[str, tuple[Inputs, Produced]] = {}
        self._trusted: set[Hashable] = set()

    def close(self) -> None:
        self._open.close()

    def ask(self, method: str, *arguments: Any) -> Any:
        return self._pool.call(method, *arguments, load=self._load)

    def held(self, inputs: Inputs) -> int:
        """Return how many inputs' outputs are in the cache, which is left as it is."""
        if not hasattr(self, "status"):
            self._run(trial := inputs.trial(), trial.sample())
        return int(_held(OutputCache(self._locate(self.status)[0], looking=True), inputs).sum())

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
        cached = len(inputs.order) - len(missing)
        if len(missing) and inputs.family not in self._passed:
            alone = alone or self._run(trial, trial.sample())
            form = self.preflight(trial, alone)
            self._passed[inputs.family] = trial, alone
            if cache.form is None:
                cache.begin(form)
            if trial is not inputs:
                cache.add(trial.keys_at(trial.sample()), alone)  # For the next run to recheck.
            elif self._traits.batch_size == 1 and not cache.entries:
                # They were computed just as the long run would compute them.
                cache.add(inputs.keys_at(inputs.sample()), alone)
                missing = missing[~np.isin(missing, inputs.sample())]
        if cached:
            many = f"{cached:,} of {len(inputs.order):,} {inputs.noun}s are"
            held = many if len(inputs.order) > 1 else f"its {inputs.noun} is"
            self._observer.say(f"{label}: {held} in the cache.")
        if len(missing):
            self._long_run(cache, inputs, missing, label)
        cache.commit()
        return cache

    def preflight(self, trial: Inputs, alone: Produced | None = None) -> Form:
        """Refuse a model whose output for an input depends on anything but the input."""
        sample = trial.sample()
        first = (alone or self._run(trial, sample)).values
        moves = [self._judge(trial, first, *rerun) for rerun in self._reruns(trial, sample)]
        least = preflight.least_noise(self._traits.precision, self.status.device)
        noise, flops = max(moves) + least * trial.spacing(first, self._traits.metric), None
        if trial.noun == "walk":
            (typical,) = trial.build(sample[[len(sample) // 2]])
            flops = self.ask("flops", typical, self._classes)
        form = Form(first.shape[1:], first.dtype.name, noise, flops, self.status.hardware)
        self._observer.say(f"Preflight passed: {self._understood(form)}")
        return form

    def _judge(self, trial: Inputs, first: Floats, cause: str, again: Floats) -> float:
        """Return how far the outputs have moved, unless that is too far."""
        metric = self._traits.metric
        spacing, moved = trial.spacing(first, metric), trial.change(first, again, metric)
        if moved > preflight.TOLERATED * spacing:
            when, advice = preflight.CAUSES[cause]
            scale = "its detections" if first.ndim == 1 else "the distance between outputs"
            raise ModelError(
                f"{self._file} failed the preflight: a {trial.noun}'s output changed {when}, "
                f"by {min(moved / spacing, 99):.0%} of {scale}",
                advice,
            )
        return moved

    def _reruns(self, inputs: Inputs, sample: Ints) -> Iterator[tuple[str, Floats]]:
        yield "repeat", self._run(inputs, sample).values
        if (size := self._traits.batch_size) > 1:
            # First the shortest beside the longest, then neighbours in reverse.
            places = np.arange(len(sample))
            mixed = np.argsort(np.minimum(2 * places, 2 * places[::-1] + 1))
            for order, batch_size in ((mixed, size), (places[::-1], min(size, 3))):
                yield "batch", self._run(inputs, sample, batch_size, order).values
        self._load = replace(self._load)
        yield "instance", self._run(inputs, sample).values

    def _understood(self, form: Form) -> str:
        if self._classes is not None:
            return f"scores for {self._classes:,} classes."
        if not form.shape:
            return "the same detections each time."
        parts, channels = form.shape
        text = f"{counted(parts, 'part')} x {channels:,} channels, "
        text += f"{self._traits.metric}, " * (self._load.setup.role == "recognizer")
        text += f"{self._traits.precision}."
        if parts > channels:
            text += " If the parts are on the last axis, as in OpenGait, transpose the embedding."
        return text

    def _open_cache(self) -> OutputCache:
        folder, fresh = self._locate(self.status)
        self._open.enter_context(locked(folder, self._observer, self._pool))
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
        (trial, alone), done = self._passed[inputs.family], 0
        sample = trial.sample()
        task = Spread(
            *(self._load, inputs, missing, self._traits.batch_size),
            options=(self._classes, cache.form.shape),
            trusted=self._trusted,
            trial=(trial, sample),
            seconds_a_frame=max(alone.seconds, 1e-4) / trial.lengths[sample].sum(),
        )
        self._observer.progress(label, 0, len(missing))
        try:
            for part in self._parts(task):
                if not part.greeting:
                    cache.add(inputs.keys_at(part.places), part.produced)
                    done += len(part.places)
                    self._observer.progress(label, done, len(missing))
                    continue
                # Another kind of machine rounds in its own way.
                moved = self._judge(trial, alone.values, "instance", part.produced.values)
                if moved > cache.form.noise:
                    cache.begin(replace(cache.form, noise=moved))
        finally:
            cache.commit()

    def _run(
        self, inputs: Inputs, places: Ints, batch_size: int = 1, order: Ints | None = None
    ) -> Produced:
        """Return some inputs' outputs, which are computed in `order` if that is given."""
        sent = places if order is None else places[order]
        options = (self._classes,)
        task = Spread(self._load, inputs, sent, batch_size, options=options, trusted=self._trusted)
        pieces, seconds = dict[int, Floats](), 0.0
        for part in self._parts(task):
            each = np.split(part.produced.values, np.cumsum(part.produced.counts)[:-1])
            pieces |= dict(zip(part.places.tolist(), each, strict=True))
            seconds += part.produced.seconds
        outputs = [pieces[place] for place in places.tolist()]
        return Produced(np.concatenate(outputs), list(map(len, outputs)), seconds, self.status)

    def _parts(self, task: Spread) -> Iterator[Part]:
        for part in self._pool.perform(task):
            status = part.produced.status
            for path, digest in status.files.items():
                if self._files.setdefault(path, digest) != digest:
                    raise GaitbenchError(
                        f"{path} changed during the run, so the workers hold different models. "
                        "Run the command again, with --fresh."
                    )
            self.status = replace(status, files=self._files)
            yield part


def _held(cache: OutputCache, inputs: Inputs) -> Any:
    """Mark which of `inputs.order` the cache has."""
    return np.array([key in cache.entries for key in inputs.keys_at(inputs.order)])
