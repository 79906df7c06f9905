"""Running a fit, and storing its result in the cache."""

import json
import pickle
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import xxhash

from ..identity.trace import Trace
from ..observer import Observer
from ..plugin.training import Examples, FrameExamples, TrainingStep
from .cache.lookup import TracedFolder, require_unchanged_inputs
from .cache.size_limit import checkpoint_folder, owned, timed
from .messages import FitResult, ModelInstance, State
from .pool import WorkerPool
from .tasks import FitCall

Curves = dict[str, list[tuple[int, float]]]


@dataclass(frozen=True)
class Fit:
    """A finished fit: its saved state, its curves, its time and its folder in the cache."""

    state: State
    curves: Curves
    seconds: float
    folder: TracedFolder
    replaced_weights: bool

    @cached_property
    def digest(self) -> str:
        """A hash of the saved state."""
        digest = xxhash.xxh3_128()
        for name, content in sorted(self.state.items()):
            digest.update(json.dumps([name, len(content)]).encode())
            digest.update(content)
        return digest.hexdigest()


def stored_fit(folder: TracedFolder) -> Fit | None:
    """Return the fit in a folder, or None if it is unfinished or damaged."""
    try:
        # Only this home's own runs write here.
        state, curves, seconds, *replaced = pickle.loads((folder.path / "fit.pickle").read_bytes())
    except Exception:  # A damaged pickle can raise nearly anything.
        return None
    return Fit(state, curves, seconds, folder, any(replaced))


def run_fit(
    pool: WorkerPool,
    load: ModelInstance,
    examples: Examples | FrameExamples,
    traced: TracedFolder,
    observer: Observer,
) -> Fit:
    """Fit, from the folder's checkpoints if it has any, and store the result."""
    folder = traced.path
    if isinstance(examples, Examples):
        label = f"Fitting on {len(examples.walks):,} walks"
    else:
        label = f"Fitting the {load.setup.role} on {len(examples.frames):,} frames"
    if load.seed > 0:
        label += f", seed {load.seed}"
    traced.save()
    owned(folder).add("steps")
    with (
        timed(folder),
        checkpoint_folder(folder) as checkpoints,
        (folder / "steps").open("a+", 1) as steps,
    ):
        steps.write("\n")  # After a line that was cut short.

        def listen(report: TrainingStep | Trace) -> None:
            if isinstance(report, Trace):
                traced.append(report)
                return
            pool.check()
            steps.write(json.dumps([report.step, report.values]) + "\n")
            detail = ", ".join(f"{name} {value:.4g}" for name, value in report.values.items())
            observer.progress(label, report.step, report.total, detail)

        observer.progress(label, 0, None)
        for result in pool.perform(pool.fit_task(load, FitCall(examples, checkpoints), listen)):
            if not isinstance(result, FitResult):
                listen(result)
        observer.progress(label, 1, 1)
        steps.seek(0)
        curves = _curves(steps)
    traced.trace.update(result.status.trace)
    traced.save()
    require_unchanged_inputs(traced.trace)
    fit = Fit(result.state, curves, result.seconds, traced, result.replaced_weights)
    fields = fit.state, curves, fit.seconds, fit.replaced_weights
    owned(folder).write("fit.pickle", pickle.dumps(fields))
    return fit


def _curves(lines: Iterable[str]) -> Curves:
    """Return the curves in a log of steps. A step that a resumed fit repeated counts once."""
    points: dict[str, dict[int, float]] = {}
    for line in lines:
        with suppress(ValueError):
            step, values = json.loads(line)
            for name, value in values.items():
                points.setdefault(name, {})[step] = value
    return {name: list(curve.items()) for name, curve in points.items()}
