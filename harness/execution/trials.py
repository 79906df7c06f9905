"""Running a model on a few inputs, and the preflight, which checks it and chooses its steps."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from ..arrays import Floats, Ints
from ..identity.trace import Trace
from ..optimiser.steps import FALLBACKS, Steps
from ..plugin import preflight
from ..plugin.traits import Traits
from ..plurals import counted
from .cache.outputs import OutputSpec
from .failures import ModelError, PreflightError
from .inference_task import InferenceResult, InferenceTask
from .inputs import Inputs
from .messages import ModelInstance, OutputBatch, WorkerStatus
from .methods import bind
from .pool import WorkerPool
from .worker.worker import Worker


@dataclass
class TrialRunner:
    """Runs one fitted model on workers.

    Attributes:
        classes: A classifier's number of classes, or None.
        on_trace: Is given what a worker has read, before its outputs are returned.
        trusted: The workers whose outputs are known to agree.
        alone: The outputs of `run_alone`, by their steps and their input's key.
    """

    pool: WorkerPool
    load: ModelInstance
    traits: Traits
    classes: int | None
    file: str
    on_trace: Callable[[Trace], None]
    trusted: set[Hashable] = field(default_factory=set)
    alone: dict[tuple[Steps, str], OutputBatch] = field(default_factory=dict)
    status: WorkerStatus = field(init=False)

    def results(self, task: InferenceTask) -> Iterator[InferenceResult]:
        for result in self.pool.perform(task):
            self.status = result.outputs.status
            self.on_trace(self.status.trace)
            yield result

    def run(
        self, inputs: Inputs, indices: Ints, steps: Steps, size: int = 1, *, typical: bool = False
    ) -> list[OutputBatch]:
        """Return each input's outputs. They are computed in this order, in batches of `size`."""
        task = InferenceTask(
            *(self.load, inputs, indices, size),
            trusted=self.trusted,
            classes=self.classes,
            typical=typical,
            steps=steps,
        )
        each: dict[int, OutputBatch] = {}
        for result in self.results(task):
            each |= zip(result.indices.tolist(), result.outputs.split(), strict=True)
        return [each[index] for index in indices.tolist()]

    def run_alone(self, trial: Inputs, steps: Steps, *, typical: bool = False) -> OutputBatch:
        """Return the outputs of a few inputs, each in a batch of its own. Each is made once."""
        keys = [(steps, key) for key in trial.keys]
        if new := [index for index, key in enumerate(keys) if key not in self.alone]:
            outputs = self.run(trial, np.array(new), steps, typical=typical)
            self.alone |= zip((keys[index] for index in new), outputs, strict=True)
        return OutputBatch.joined([self.alone[key] for key in keys])


class Preflight:
    """Refuses a model whose output for an input depends on anything but the input.

    It tries the optimiser's `FALLBACKS` in turn, as far as they are `allowed`. So only the plain
    model is ever refused. Steps that are `replayed` from an earlier run don't have to pay.

    Attributes:
        trial: The inputs that it runs, from the shortest to the longest.
        few: The shortest, the middle and the longest of them.
        steps: The optimiser's steps with which the model passed.
        outputs: Outputs that may be kept as results, by their input's key.
    """

    def __init__(
        self,
        runner: TrialRunner,
        trial: Inputs,
        allowed: Steps,
        say: Callable[[str], None],
        *,
        replayed: bool,
    ) -> None:
        self._runner, self._traits, self.trial = runner, runner.traits, trial
        self.outputs: dict[str, OutputBatch] = {}
        self._all, problem = np.arange(len(trial.keys)), ""
        self.few = np.unique(self._all[[0, len(self._all) // 2, -1]])
        offered = (tuple(step for step in steps if step in allowed) for steps in FALLBACKS)
        for steps in dict.fromkeys(offered if runner.status.has_torch else [()]):
            self.steps = steps
            try:
                self.steps = self._steps_taken(replayed) if steps else ()
                self.spec = self._run()
                break
            except ModelError as error:
                if not self.steps:
                    raise
                problem = problem or error.problem.removeprefix(self._failed)
                runner.alone.clear()  # They may be from another instance than the next try's.
        if problem:
            outcome = "fewer steps" if self.steps else "no optimisation"
            say(f"When it was optimised, {problem}. So it runs with {outcome}.")
        say(f"Preflight passed: {self._summary()}")

    def check(self, indices: Ints, again: Floats, cause: str) -> float:
        """Return how much some of the trial's outputs have changed, or raise if it is too much."""
        change = self._change(indices, again)
        if change > self._tolerance:
            raise self._error(change, *preflight.CAUSES[cause])
        return change

    def _steps_taken(self, replayed: bool) -> Steps:
        """Return the steps that apply to the longer inputs. No other step could be checked."""
        longer, size = self._all[len(self._all) // 2 :], self._traits.batch_size
        tried = self._computed(longer if size > 1 else np.unique(longer[[0, -1]]), size)
        return tuple(s for s in self.steps if s in tried.steps) if tried.pays or replayed else ()

    def _run(self) -> OutputSpec:
        runner, trial, metric = self._runner, self.trial, self._traits.metric
        first = _require_optimised(runner.run_alone(trial, self.steps))
        self._first, self._spacing = first.split(), trial.spacing(first.values, metric)
        precision, size = self._traits.precision, self._traits.batch_size
        self._tolerance = trial.tolerance(first.values, metric, precision, runner.status.device)
        if self.steps:
            change = self._change(self.few, runner.run_alone(trial.trial(self.few), ()).values)
            if change > trial.optimiser_tolerance(first.values, metric, precision):
                raise self._error(change, "from the plain model's")
        repeated = self._rerun("repeat", np.unique(self._all[[0, -1]]))
        # Each input's rerun is on a new instance and in another order, so it shows either cause.
        runner.load = replace(runner.load)
        rebuilt = self._rerun("instance", (self._all if size == 1 else self.few)[::-1])
        if size > 1:
            # First the shortest beside the longest, then neighbours in reverse.
            mixed = np.argsort(np.minimum(2 * self._all, 2 * self._all[::-1] + 1))
            self._rerun("batch", mixed, size)
            self._rerun("batch", self._all[::-1], min(size, 3))
        # Some of a GPU's operations round differently each time.
        noise = max(trial.rounding(first.values, metric), 3 * repeated, 3 * rebuilt)
        flops = None
        if trial.noun == "walk" and runner.status.has_torch:
            (typical,) = trial.build(self._all[[len(self._all) // 2]])
            flops = runner.pool.call(bind(Worker.flops, typical, runner.classes), runner.load)
        shape, dtype = first.values.shape[1:], first.values.dtype.name
        tolerance = max(noise, self._tolerance)
        return OutputSpec(shape, dtype, noise, tolerance, flops, runner.status.hardware)

    def _rerun(self, cause: str, indices: Ints, size: int = 1) -> float:
        """Check some inputs again, and return their change. Only a failure needs a diagnosis."""
        again = self._computed(indices, size)
        if cause != "repeat" and self._change(indices, again.values) > self._tolerance:
            third = self._computed(indices, size).values
            if self.trial.change(again.values, third, self._traits.metric) > self._tolerance:
                cause = "repeat"
        if cause == "instance" and self._traits.batch_size == 1:
            # These, since the times of the first outputs include the model's warming up.
            self.outputs = dict(zip(self.trial.keys_at(indices), again.split(), strict=True))
        return self.check(indices, again.values, cause)

    def _computed(self, indices: Ints, size: int) -> OutputBatch:
        outputs = self._runner.run(self.trial, indices, self.steps, size)
        return _require_optimised(OutputBatch.joined(outputs))

    def _change(self, indices: Ints, again: Floats) -> float:
        first = np.concatenate([self._first[index].values for index in indices])
        return self.trial.change(first, again, self._traits.metric)

    @property
    def _failed(self) -> str:
        return f"{self._runner.file} failed the preflight: "

    def _error(self, change: float, when: str, advice: str = "") -> PreflightError:
        scale = (
            "the distance between outputs" if self._first[0].values.ndim > 1 else "its detections"
        )
        return PreflightError(
            f"{self._failed}a {self.trial.noun}'s output changed {when}, "
            f"by {min(change / self._spacing, 99):.1%} of {scale}",
            advice,
        )

    def _summary(self) -> str:
        runner, traits = self._runner, self._traits
        if runner.classes is not None:
            text = f"scores for {runner.classes:,} classes."
        elif not self.spec.shape:
            text = "the same detections each time."
        else:
            parts, channels = self.spec.shape
            metric = f"{traits.metric}, " if runner.load.setup.role == "recognizer" else ""
            text = f"{counted(parts, 'part')} x {channels:,} channels, {metric}{traits.precision}."
            if parts > channels:
                text += (
                    " If the parts are on the last axis, as in OpenGait, transpose the embedding."
                )
        return f"{text} Optimised: {', '.join(self.steps)}." if self.steps else text


def _require_optimised(outputs: OutputBatch) -> OutputBatch:
    if outputs.optimiser_error:
        raise ModelError(outputs.optimiser_error)
    return outputs
