"""The last check on cached outputs, for changes to a model that its identity doesn't show.

Before each long run, a few of its inputs are computed alone, and stored as its references. A later
command computes them again in the same way, so that batching explains no difference, and even a
small change to a 16-bit model shows.
"""

from collections import defaultdict
from collections.abc import Callable

import numpy as np

from ...arrays import Ints
from ..inputs import Inputs, WalkInputs
from ..messages import OutputBatch
from .outputs import OutputCache


class Backstop:
    """Decides which cached outputs may be used. `run_alone` computes a trial's outputs anew."""

    def __init__(self, run_alone: Callable[[Inputs], OutputBatch], metric: str) -> None:
        self._run_alone, self._metric = run_alone, metric
        self._matched: dict[str, tuple[float, float]] = {}
        """For each run that has been checked, the shortest and longest input that matched."""

    def record(self, cache: OutputCache, inputs: Inputs, places: Ints, run: str) -> None:
        """Store some inputs' outputs as the references of a run that is about to start."""
        keys = [_reference(key, run) for key in inputs.keys_at(places)]
        cache.add(keys, self._run_alone(inputs.trial(places)), run)
        self._matched[run] = 0, np.inf

    def check(self, cache: OutputCache, inputs: Inputs) -> tuple[Ints, float]:
        """Return the inputs to compute, and how far the model has moved from its cached outputs.

        A run's outputs are used only once a reference of it has matched.
        """
        runs: dict[str, list[int]] = defaultdict(list)
        for place in inputs.order.tolist():
            if entry := cache.entries.get(inputs.keys[place]):
                runs[entry.run].append(place)
        usable, moved = np.zeros(len(inputs.keys), bool), 0.0
        for run, places in runs.items():
            moved = max(moved, self._check_run(cache, inputs, run, np.array(places)))
            usable[places] = run in self._matched
        return inputs.order[~usable[inputs.order]], moved

    def _check_run(self, cache: OutputCache, inputs: Inputs, run: str, held: Ints) -> float:
        """Add a run to those that match, or take it out and return how far it has moved."""
        assert cache.spec
        others: list[int] = []
        if run not in self._matched:
            keys = [_reference(key, run) for key in inputs.keys_at(inputs.order)]
            references = inputs.order[[key in cache.entries for key in keys]]
            if not len(references):
                return 0.0
            references = inputs.sample(2, references)
            keys = [_reference(key, run) for key in inputs.keys_at(references)]
            if (moved := self._change(cache, inputs, references, keys)) > cache.spec.noise:
                return moved
            self._matched[run] = inputs.lengths[references[0]], inputs.lengths[references[-1]]
            # If it was interrupted before its last check, this shows a model that drifts.
            others.append(max(held, key=lambda place: cache.entries[inputs.keys[place]].start))
        # These inputs may be only some of the run's, without its shortest and longest references.
        shortest, longest = self._matched.pop(run)
        ends = inputs.sample(2, held)
        others += [place for place in ends if not shortest <= inputs.lengths[place] <= longest]
        if others and isinstance(inputs, WalkInputs):  # A clip's trial is only its first frames.
            places = np.unique(others)
            moved = self._change(cache, inputs, places, inputs.keys_at(places))
            if moved > cache.spec.tolerance:
                return moved
        lengths = [shortest, longest, *inputs.lengths[ends]]
        self._matched[run] = min(lengths), max(lengths)
        return 0.0

    def _change(self, cache: OutputCache, inputs: Inputs, places: Ints, keys: list[str]) -> float:
        before, now = np.concatenate(cache.outputs(keys)), self._run_alone(inputs.trial(places))
        return inputs.change(before, now.values, self._metric)


def _reference(key: str, run: str) -> str:
    return f"{key}@{run}"
