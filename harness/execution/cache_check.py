"""The last check on cached outputs, which finds changes to a model that its trace missed.

Before a model runs on many inputs, a few of them are computed one by one and stored as references.
A later command computes them again in the same way. Batching then can't explain a difference, so
even a small change to a 16-bit model shows.

A run's id ends with the optimiser's steps, as in `1f0c9a7e+channels-last+chunks`, so that they
are stored with each output and can be replayed.
"""

import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable

import numpy as np

from ..arrays import Ints
from ..optimiser.steps import STEPS, Steps
from .cache.outputs import OutputCache
from .inputs import Inputs, WalkInputs
from .messages import OutputBatch


class CacheCheck:
    """Decides which cached outputs may be used. `run_alone` computes inputs one by one."""

    def __init__(self, run_alone: Callable[[Inputs, Steps], OutputBatch], metric: str) -> None:
        self._run_alone, self._metric = run_alone, metric
        self._matched: dict[str, tuple[float, float]] = {}
        """For each run that has been checked, the shortest and longest input that matched."""

    def begin_run(self, cache: OutputCache, inputs: Inputs, indices: Ints, steps: Steps) -> str:
        """Store some inputs' outputs as the references of a new run, and return its id."""
        run = "+".join([uuid.uuid4().hex[:8], *steps])
        keys = [_reference(key, run) for key in inputs.keys_at(indices)]
        cache.add(keys, self._run_alone(inputs.trial(indices), steps), run)
        self._matched[run] = 0, np.inf
        return run

    def check(self, cache: OutputCache, inputs: Inputs) -> tuple[Ints, float]:
        """Return the inputs to compute, and how far the model has moved from its cached outputs.

        A run's outputs are used only once a reference of it has matched.
        """
        runs: dict[str, list[int]] = defaultdict(list)
        for index in inputs.order.tolist():
            if entry := cache.entries.get(inputs.keys[index]):
                runs[entry.run].append(index)
        usable, change = np.zeros(len(inputs.keys), bool), 0.0
        for run, indices in runs.items():
            change = max(change, self._check_run(cache, inputs, run, np.array(indices)))
            usable[indices] = run in self._matched
        return inputs.order[~usable[inputs.order]], change

    def _check_run(self, cache: OutputCache, inputs: Inputs, run: str, cached: Ints) -> float:
        """Return 0 if a run's outputs still match, or else by how much they changed."""
        assert cache.spec
        others: list[int] = []
        if run not in self._matched:
            keys = [_reference(key, run) for key in inputs.keys_at(inputs.order)]
            references = inputs.order[[key in cache.entries for key in keys]]
            if not len(references):
                return 0.0
            references = inputs.sample(2, references)
            keys = [_reference(key, run) for key in inputs.keys_at(references)]
            if (change := self._change(cache, inputs, references, keys, run)) > cache.spec.noise:
                return change
            self._matched[run] = inputs.lengths[references[0]], inputs.lengths[references[-1]]
            # If it was interrupted before its last check, this shows a model that drifts.
            others.append(max(cached, key=lambda index: cache.entries[inputs.keys[index]].start))
        # These inputs may be only some of the run's, without its shortest and longest references.
        shortest, longest = self._matched.pop(run)
        ends = inputs.sample(2, cached)
        others += [index for index in ends if not shortest <= inputs.lengths[index] <= longest]
        if others and isinstance(inputs, WalkInputs):  # A clip's trial is only its first frames.
            indices = np.unique(others)
            change = self._change(cache, inputs, indices, inputs.keys_at(indices), run)
            if change > cache.spec.tolerance:
                return change
        lengths = [shortest, longest, *inputs.lengths[ends]]
        self._matched[run] = min(lengths), max(lengths)
        return 0.0

    def _change(
        self, cache: OutputCache, inputs: Inputs, indices: Ints, keys: list[str], run: str
    ) -> float:
        now = self._run_alone(inputs.trial(indices), _steps([run]))
        return inputs.change(np.concatenate(cache.outputs(keys)), now.values, self._metric)


def cached_steps(cache: OutputCache, keys: Iterable[str]) -> Steps:
    """Return the optimiser's steps that made any of some cached outputs."""
    return _steps({cache.entries[key].run for key in keys})


def _steps(runs: Iterable[str]) -> Steps:
    named = {step for run in runs for step in run.split("+")[1:]}
    return tuple(step for step in STEPS if step in named)


def _reference(key: str, run: str) -> str:
    return f"{key}@{run}"
