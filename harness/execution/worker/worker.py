"""The worker, which imports, builds, fits and runs a model. It never gets a test input's labels."""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from threadpoolctl import threadpool_limits

from ...arrays import Floats
from ...errors import GaitbenchError
from ...identity.hooks import muted
from ...identity.parameters import shown, texts
from ...identity.trace import Trace
from ...identity.tracer import EVERY_ROLE, SOME_INPUTS, Tracer
from ...machine import hardware
from ...plugin import state, torch_support
from ...plugin.models import Model, Segmenter
from ...plugin.source import Source, assign_parameters, changed_parameters, imported, model_classes
from ...plugin.training import Examples, FrameExamples, TrainingFrames, TrainingSet, TrainingStep
from ...plugin.traits import Description, traits
from ..failures import ModelError, model_errors
from ..messages import (
    ClipInput,
    FitResult,
    ModelInstance,
    ModelSetup,
    OutputBatch,
    State,
    WalkInput,
    WorkerStatus,
)
from .loaded_model import LoadedModel
from .output_checks import check_alike
from .requirements import installed
from .validation import Validation
from .walk_inference import WalkInference, own_distances


class Inference(Protocol):
    """Runs a model on one type of input: walks or clips."""

    @property
    def method(self) -> str: ...

    def answer(self, batch: Sequence[Any], batch_size: int) -> list[Floats]:
        """Return `[outputs, ...]` for each input."""


@dataclass(frozen=True)
class WorkerEnv:
    """A worker's device and folders."""

    device: str
    home: Path
    scratch: Path
    requirements: tuple[str, ...]
    mirror: Path | None = None
    """On a node, the folder that stands for the root of the driver's disk."""


FitListener = Callable[[TrainingStep | Trace], None]
"""Is called with each report of a fit, and with each addition to its trace."""


class Worker:
    """Holds one submission, and one instance of one of its classes at a time."""

    def __init__(self, source: Source, env: WorkerEnv) -> None:
        self._source, self._env, self._device = source, env, env.device
        self._tracer = Tracer(source.path, env.scratch, env.mirror)
        self._tracer.ignore(env.home / "cache" / "fits")
        self._scope = EVERY_ROLE
        self._open = ExitStack()
        self._open.callback(self._tracer.close)
        self._classes: dict[str, type[Model]] = {}
        self._instance_spec: ModelInstance | None = None
        self._model_in_use: LoadedModel | None = None
        self._largest_batch = sys.maxsize
        self._changes_sent: int | None = None

    def close(self) -> None:
        self._model_in_use = None
        self._open.close()

    def describe(self) -> Description:
        """Import the submission, and build each of its classes to read its attributes."""
        self._import()
        roles = {role: self._instance(ModelSetup(role), 0).traits for role in self._classes}
        parameters = {k: v for own in self._parameters.values() for k, v in own.items()}
        folder = self._source.path.parent
        for name, value in parameters.items():
            for text in texts(value):
                self._tracer.name_file(folder, text)
                self._tracer.name_file(Path(), text, identifies=name in self._source.parameters)
        given = self._source.with_driver_paths(parameters)
        values = {name: shown(value) for name, value in sorted(given.items())}
        changed = changed_parameters(self._classes, self._source)
        return Description(roles, values, changed, self._tracer.trace())

    def replay(self, traces: Sequence[Trace]) -> list[bool]:
        """Tell which traces would find the same inputs here and now."""
        self._import()
        return self._tracer.replay(traces)

    def load(self, load: ModelInstance) -> None:
        """Choose the model that the next call builds, and drop the current one."""
        self._instance_spec, self._model_in_use, self._largest_batch = load, None, sys.maxsize
        self._scope, self._changes_sent = load.setup.role, None

    def fit(
        self, examples: Examples | FrameExamples, folder: Path, listen: FitListener
    ) -> FitResult:
        """Fit the model, with checkpoints in `folder`, and return its saved state."""

        def report(step: TrainingStep) -> None:
            self._tracer.collect_children()
            with muted():
                listen(step)

        model = self._loaded.model
        folder.mkdir(parents=True, exist_ok=True)
        self._tracer.ignore(folder)
        if isinstance(model, Segmenter):
            model.classes = list(examples.classes)
        listen(self.status().trace)
        start = time.perf_counter()
        with self._tracer.fitting(listen):
            with self._running("fit()"):
                if isinstance(examples, Examples):
                    width, validator = (
                        self._loaded.traits.size[1],
                        partial(Validation, self._loaded),
                    )
                    model.fit(TrainingSet(examples, width, folder, report, validator))
                else:
                    model.fit(TrainingFrames(examples, folder, report))
            saved = self._saved(model)
        fitted = FitResult(saved, time.perf_counter() - start, self.status())
        fitted.status.trace.update(self._tracer.state_trace(saved.values()))
        self._model_in_use = None
        return fitted

    def run(
        self,
        inputs: Sequence[WalkInput | ClipInput],
        batch_size: int,
        classes: int | None,
        shape: tuple[int, ...] | None = None,
        typical: bool = False,
    ) -> OutputBatch:
        """Return the outputs for some inputs, taken `batch_size` at a time, all of one shape.

        What the model reads for a `typical` input is part of its id. What it reads only for
        others is not, since that would give it another id on a board that has none of those.
        """
        inference, start = self._inference(inputs[0], classes), time.perf_counter()
        outputs: list[Floats] = []
        watch = self._tracer.watch(self._scope if typical else SOME_INPUTS)
        with torch_support.inference(self._loaded.model), watch:
            while (first := len(outputs)) < len(inputs):
                size = min(batch_size, self._largest_batch)
                batch = inputs[first : first + size]
                try:
                    outputs += inference.answer(batch, size)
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
        status = self.status(traced=self._changes_sent != self._tracer.changes)
        self._changes_sent = self._tracer.changes
        return OutputBatch(np.concatenate(outputs), counts, time.perf_counter() - start, status)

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

    def status(self, *, traced: bool = True) -> WorkerStatus:
        """Describe the worker. The trace may be long, so it is left out if the driver has it."""
        roles = self._instance_spec.setup.roles() if self._instance_spec else ()
        return WorkerStatus(
            self._tracer.trace(roles) if traced else Trace(),
            self._device,
            hardware(self._device),
            torch_support.count_parameters(self._model_in_use.model)
            if self._model_in_use
            else None,
        )

    @property
    def _loaded(self) -> LoadedModel:
        if self._model_in_use is None:
            assert self._instance_spec
            self._import()
            self._model_in_use = self._instance(self._instance_spec.setup, self._instance_spec.seed)
            if self._instance_spec.threads:
                _limit_threads(self._instance_spec.threads)
        return self._model_in_use

    def _inference(self, item: WalkInput | ClipInput, classes: int | None) -> Inference:
        if isinstance(item, WalkInput):
            return WalkInference(self._loaded, classes)
        from .clip_inference import ClipInference

        if item.frames is not None:
            return ClipInference(self._loaded, max(self._loaded.traits.methods, key=len))
        return ClipInference(self._loaded, "describe" if item.crops else "track")

    def _import(self) -> None:
        if not self._classes:
            self._open.enter_context(installed(self._env.requirements, self._env.home))
            tracer, path = self._tracer, self._source.path
            tracer.places.add_literals(
                [*texts(self._source.parameters), *self._source.node_paths.values()]
            )
            tracer.name_code(path, self._source.code)
            with tracer.watch(EVERY_ROLE), model_errors(path, "importing it"):
                module = self._open.enter_context(imported(self._source))
            tracer.note_imported()
            classes = model_classes(module, self._source.path.name)
            self._parameters = assign_parameters(classes, self._source)
            self._classes = classes

    def _instance(self, setup: ModelSetup, seed: int) -> LoadedModel:
        used = {other.role: self._instance(other, seed).model for other in setup.uses}
        had_torch = torch_support.loaded_torch()
        model = self._build(setup.role, seed)
        if torch_support.loaded_torch() is not had_torch:
            model = self._build(setup.role, seed)  # It imported torch, which wasn't seeded.
        read = traits(model, setup.role, list(self._classes), self._source.path.name)
        if self._instance_spec is None:  # Only for the description, which every trace starts from.
            self._name_files(model.files)
        for role, other in used.items():
            torch_support.evaluate(other)
            setattr(model, role, other)
        if setup.state is not None:
            folder = Path(self._open.enter_context(self._scratch()))
            for name, content in setup.state.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(content)
            with self._running("load()"), state.located(self._tracer.places):
                model.load(folder)
        return LoadedModel(model, setup.role, read, seed, self._source.path)

    def _name_files(self, names: Sequence[str | Path]) -> None:
        script = self._source.path
        for name in names:
            path = script.parent / Path(name).expanduser()
            if path.is_dir():
                self._tracer.name_folder(path)
            elif not self._tracer.name_file(script.parent, name):
                raise GaitbenchError(
                    f"{script.name} lists {name} in `files`, but {path} does not exist. "
                    "Paths there are relative to the submission."
                )

    def _build(self, role: str, seed: int) -> Model:
        cls = self._classes[role]
        torch_support.seed_everything(seed)
        with self._running("__init__()"):
            model = cls.__new__(cls)
            model.device = self._device
            cls.__init__(model, **self._parameters[role])
        return model

    def _saved(self, model: Model) -> State:
        with self._scratch() as name:
            try:
                with self._running("save()"), state.located(self._tracer.places):
                    model.save(Path(name))
            except ModelError as error:
                advice = "The fitted model goes to every worker. Drop what can't be pickled, or "
                advice += "define save(folder) and load(folder)."
                raise ModelError(error.problem, f"{error.detail}\n{advice}") from error
            files = sorted(path for path in Path(name).rglob("*") if path.is_file())
            return {path.relative_to(name).as_posix(): path.read_bytes() for path in files}

    def _scratch(self) -> tempfile.TemporaryDirectory[str]:
        return tempfile.TemporaryDirectory(prefix=".state-", dir=self._env.scratch)

    @contextmanager
    def _running(self, action: str) -> Iterator[None]:
        with self._tracer.watch(self._scope), model_errors(self._source.path, action):
            yield


def _find_failing_input(
    inference: Inference, error: ModelError, batch: Sequence[Any], first: int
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
