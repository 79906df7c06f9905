"""The worker, which fits and runs a model. It never gets a test input's labels."""

import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from threadpoolctl import threadpool_limits

from ...arrays import Floats
from ...identity.hooks import muted
from ...identity.trace import Trace
from ...identity.trace_log import SOME_INPUTS
from ...machine import hardware
from ...optimiser.steps import Steps
from ...plugin import torch_support
from ...plugin.models import Segmenter
from ...plugin.source import Source
from ...plugin.training import Examples, FrameExamples, TrainingFrames, TrainingSet, TrainingStep
from ...plugin.traits import Description
from ..failures import ModelError
from ..messages import ClipInput, FitResult, ModelInstance, OutputBatch, WalkInput, WorkerStatus
from .builder import ModelBuilder
from .builder import WorkerEnv as WorkerEnv
from .loaded_model import LoadedModel
from .output_checks import check_alike
from .process_group import Member, RankResult
from .validation import Validation
from .walk_inference import WalkInference, own_distances

if TYPE_CHECKING:
    from ...optimiser.mode import Optimiser
    from .clip_inference import ClipInference

    Inference = WalkInference | ClipInference

FitListener = Callable[[TrainingStep | Trace], None]
"""Is called with each report of a fit, and with each addition to its trace."""


class Worker:
    """Holds one submission, and one instance of one of its classes at a time."""

    def __init__(
        self,
        source: Source,
        env: WorkerEnv,
        builder: Callable[[Source, WorkerEnv], ModelBuilder] = ModelBuilder,
    ) -> None:
        self._builder, self._device = builder(source, env), env.device
        self._tracer = self._builder.tracer
        self._instance_spec: ModelInstance | None = None
        self._model_in_use: LoadedModel | None = None
        self._largest_batch = sys.maxsize
        self._changes_sent: int | None = None
        self._optimisers: dict[Steps, Optimiser] = {}

    def close(self) -> None:
        self._model_in_use, self._optimisers = None, {}
        self._builder.close()

    def describe(self) -> Description:
        """Import the submission, and build each of its classes to read its attributes."""
        return self._builder.describe()

    def replay(self, traces: Sequence[Trace]) -> list[bool]:
        """Tell which traces would find the same inputs here and now."""
        self._builder.import_once()
        return self._tracer.replay(traces)

    def load(self, load: ModelInstance) -> None:
        """Choose the model that the next call builds, and drop the current one."""
        self._instance_spec, self._model_in_use, self._largest_batch = load, None, sys.maxsize
        self._builder.scope, self._changes_sent, self._optimisers = load.setup.role, None, {}

    def fit(
        self,
        examples: Examples | FrameExamples,
        folder: Path,
        listen: FitListener,
        rank: int = 0,
        world_size: int = 1,
    ) -> FitResult:
        """Fit the model, with checkpoints in `folder`, and return its saved state."""

        def report(step: TrainingStep) -> None:
            self._tracer.log.collect_children()
            if rank == 0:
                with muted():
                    listen(step)

        loaded = self._loaded
        model = loaded.model
        folder.mkdir(parents=True, exist_ok=True)
        self._tracer.files.ignore(folder)
        if isinstance(model, Segmenter):
            model.classes = list(examples.classes)
        train: TrainingSet | TrainingFrames
        if isinstance(examples, Examples):
            width, validator = loaded.traits.size[1], partial(Validation, loaded)
            train = TrainingSet(examples, width, folder, report, validator)
        else:
            train = TrainingFrames(examples, folder, report)
        train.rank, train.world_size = rank, world_size
        listen(self.status().trace)
        start = time.perf_counter()
        with self._tracer.fitting(listen):
            saved, replaced = self._builder.fit(model, train)
        fitted = FitResult(saved, time.perf_counter() - start, self.status(), replaced)
        fitted.status.trace.update(self._tracer.state_trace(saved.values()))
        self._model_in_use = None
        return fitted

    def fit_in_group(
        self, member: Member, examples: Examples | FrameExamples, folder: Path, listen: FitListener
    ) -> RankResult:
        """Fit the model together with other workers. This worker can do nothing afterwards."""
        self._builder.import_once()  # Its requirements may choose the torch that `join` imports.
        exchanged = member.join(self._device)
        model = self._loaded.model
        fitted = self.fit(examples, folder, listen, member.rank, member.world_size)
        return member.result(fitted, model, exchanged=exchanged())

    def run(
        self,
        inputs: Sequence[Any],
        batch_size: int,
        classes: int | None,
        shape: tuple[int, ...] | None = None,
        typical: bool = False,
        steps: Steps = (),
    ) -> OutputBatch:
        """Return the outputs for walks or clips, taken `batch_size` at a time, all of one shape.

        What the model reads for a `typical` input is part of its id. What it reads only for
        others is not, since that would give it another id on a board that has none of those.
        The optimiser may take the `steps`. A batch that fails with them is run again without.
        """
        inference, start = self._inference(inputs[0], classes), time.perf_counter()
        outputs, problem = list[Floats](), ""
        watch = self._tracer.watch(self._builder.scope if typical else SOME_INPUTS)
        with torch_support.inference(self._loaded.model), watch:
            while (first := len(outputs)) < len(inputs):
                size = min(batch_size, self._largest_batch)
                batch = inputs[first : first + size]
                try:
                    found, failure = self._optimised(inference, batch, size, steps)
                    outputs += found or inference.answer(batch, size)
                    problem = problem or failure
                    continue
                except ModelError as error:
                    if size == 1 or not torch_support.is_out_of_memory(error.__cause__):
                        raise _find_failing_input(
                            inference, error, batch, first
                        ) from error.__cause__
                # Only after the except block does the error release the tensors in its frames.
                self._largest_batch = size // 2
                torch_support.free_memory(self._device)
                print(f"Out of memory, so batches are now of {size // 2}.", file=sys.stderr)
        place = self._loaded.place(inference.method)
        for index, output in enumerate(outputs):
            check_alike(output.shape[1:], shape or outputs[0].shape[1:], place, index)
        counts = [len(output) for output in outputs]
        status = self.status(traced=self._changes_sent != self._tracer.log.changes)
        self._changes_sent = self._tracer.log.changes
        seconds, used = time.perf_counter() - start, self._optimisers.get(steps)
        taken, pays = (tuple(used.taken), used.pays) if used else ((), False)
        return OutputBatch(np.concatenate(outputs), counts, seconds, status, taken, problem, pays)

    def compare(self, first: Floats, second: Floats) -> Floats:
        """Return the model's own distances or similarities between two stacks of outputs."""
        loaded = self._loaded
        with torch_support.inference(loaded.model), self._tracer.watch(SOME_INPUTS):
            return own_distances(loaded, first, second)

    def flops(self, item: WalkInput | ClipInput, classes: int | None) -> int | None:
        """Return the floating-point operations for one input, if torch can count them."""
        count = torch_support.count_flops(self._loaded.model, lambda: self.run([item], 1, classes))
        self._changes_sent = None  # That run's trace was not sent.
        return count

    def warm_up(self, item: WalkInput | ClipInput, classes: int | None, steps: Steps) -> None:
        """Run one input, so that the model's imports and compiled code are ready."""
        self.run([item], 1, classes, steps=steps)

    def status(self, *, traced: bool = True) -> WorkerStatus:
        """Describe the worker. The trace may be long, so it is left out if the driver has it."""
        roles = self._instance_spec.setup.roles() if self._instance_spec else ()
        loaded = self._model_in_use
        return WorkerStatus(
            self._tracer.log.for_roles(roles) if traced else Trace(),
            self._device,
            hardware(self._device),
            torch_support.count_parameters(loaded.model) if loaded else None,
            torch_support.loaded_torch() is not None,
        )

    @property
    def _loaded(self) -> LoadedModel:
        if self._model_in_use is None:
            spec = self._instance_spec
            assert spec
            self._model_in_use = self._builder.build(spec.setup, spec.seed)
            if spec.threads:
                _limit_threads(spec.threads)
        return self._model_in_use

    def _optimised(
        self, inference: "Inference", batch: Sequence[Any], size: int, steps: Steps
    ) -> tuple[list[Floats], str]:
        """Return a batch's optimised outputs. Without steps there are none, nor after an error."""
        if not steps:
            return [], ""
        try:
            if steps not in self._optimisers:
                from ...optimiser.mode import Optimiser

                self._optimisers = {steps: Optimiser(steps)}  # Only one, as it holds weights.
            with self._optimisers[steps]:
                return inference.answer(batch, size), ""
        except Exception as error:
            if size > 1 and torch_support.is_out_of_memory(error.__cause__):
                raise
            return [], getattr(error, "problem", f"it raised {type(error).__name__}")

    def _inference(self, item: WalkInput | ClipInput, classes: int | None) -> "Inference":
        if isinstance(item, WalkInput):
            return WalkInference(self._loaded, classes)
        from .clip_inference import ClipInference

        if item.frames is not None:
            return ClipInference(self._loaded, max(self._loaded.traits.methods, key=len))
        return ClipInference(self._loaded, "describe" if item.crops else "track")


def _find_failing_input(
    inference: "Inference", error: ModelError, batch: Sequence[Any], first: int
) -> ModelError:
    """Return the error of the first input in a batch that also fails alone."""
    if len(batch) == 1:
        return ModelError(error.problem, error.detail, first)
    for offset, item in enumerate(batch):
        try:
            inference.answer([item], 1)
        except ModelError as alone:
            return ModelError(alone.problem, alone.detail, first + offset)
    lengths = [item.walk.frames for item in batch]
    return ModelError(
        f"{error.problem} for a batch of walks of {min(lengths)} to {max(lengths)} frames, "
        "though each passes alone",
        error.detail,
    )


def _limit_threads(threads: int) -> None:
    threadpool_limits(threads)
    if torch := torch_support.loaded_torch():
        torch.set_num_threads(threads)
    if cv2 := sys.modules.get("cv2"):
        cv2.setNumThreads(threads)
