"""The pool of a submission that runs in a sandbox."""

import inspect
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from enum import IntEnum, auto
from pathlib import Path
from typing import Any, get_type_hints

import numpy as np
import xxhash

from ..arrays import Floats, Ints
from ..errors import GaitbenchError
from ..execution.failures import ModelError
from ..execution.messages import ClipInput, FitResult, ModelInstance, ModelSetup, OutputBatch, State
from ..execution.methods import Method, bind
from ..execution.pool import Backend, SerialPool, WorkerPool
from ..execution.tasks import FitCall, FitTask, Task, Work
from ..execution.worker.worker import FitListener, Worker
from ..files import scratch
from ..machine import has_gpu_driver
from ..observer import Observer
from ..optimiser.steps import STEPS
from ..plugin.needs import Needs
from ..plugin.source import Source
from ..plugin.training import TrainingStep
from ..plugin.traits import Description
from . import bubblewrap, replies
from .clips import FrameServer
from .errors import LimitError, NoSandboxError
from .messages import FILES, WHEELS, Device, Failure
from .model_copy import ModelCopy
from .model_files import ModelFiles
from .process import Budget, SandboxProcess
from .settings import Sandbox, in_bytes
from .wheels import fetch_wheels
from .wire import MalformedError

_ERROR_CHARACTERS = 20_000


class _Reveals(IntEnum):
    """What a call shows the model. Each may give away the answers to those before it."""

    PIXELS = auto()
    SILHOUETTES = auto()
    TRUE_BOXES = auto()
    PAIRINGS = auto()
    """Which outputs are compared with which."""


class SandboxPool(SerialPool):
    """One worker in a sandbox, with a cache that lasts only as long as the job.

    A model can remember whatever it has seen. So it gets a new sandbox whenever its old one has
    seen labels that the next call must not know, such as those of another protocol's training.
    """

    def __init__(
        self,
        source: Source,
        needs: Needs,
        observer: Observer,
        sandbox: Sandbox,
        parent: Path | None = None,
    ) -> None:
        """Copy the model's files into a new folder in `parent`, or by default in the home."""
        super().__init__()
        bubblewrap.find_bubblewrap()
        self._source, self._sandbox = source, replace(sandbox, gpu=sandbox.gpu and needs.gpus != 0)
        self.summary = f"a sandbox, on the {'GPU' if self._sandbox.gpu else 'CPU'}"
        if self._sandbox.gpu and not has_gpu_driver():
            raise NoSandboxError("This machine has no GPU for the sandbox. Leave gpu=true out.")
        self._requirements = needs.requirements
        self._budget = Budget(sandbox, observer.printed, self.check)
        self._process: SandboxProcess | None = None
        self._packages: list[str] | None = None
        self._description: Description | None = None
        self._states, self._revealed = list[State](), _Reveals.PIXELS
        self._forms: dict[tuple[int, _Reveals], tuple[ModelSetup, Floats]] = {}
        with ExitStack() as stack:
            folder = stack.enter_context(scratch.temporary(parent))
            self.cache, self._given = folder / "cache", folder / "given"
            for made in (self._given, self._given / WHEELS):
                made.mkdir()
                made.chmod(0o755)
            files = sandbox.files or ModelFiles.named_by(source)
            self._copy = ModelCopy(source, files, self._given / FILES, in_bytes(sandbox.disk_gb))
            server = FrameServer(self._given, bubblewrap.GIVEN)
            self._frames = stack.enter_context(closing(server))
            stack.callback(self._stop)
            self._open = stack.pop_all()

    def require(self, needs: Needs) -> None:
        if not set(needs.requirements) <= set(self._requirements):  # Its code computes them.
            self._requirements = (*self._requirements, *needs.requirements)
            self._packages = None
            self._stop()

    def close(self) -> None:
        self._open.close()

    def _answer(self, task: Task, work: Work) -> object:
        """Return a call's checked result. After any failure, the sandbox is stopped."""
        try:
            return self._result(work, task.load, task.listen if isinstance(task, FitTask) else None)
        except MalformedError as error:
            self._stop()
            name = self._source.path.name
            raise ModelError(f"{name} sent a reply that was refused, since {error}") from None
        except BaseException:
            self._stop()
            raise

    def _result(self, work: Work, load: ModelInstance | None, listen: FitListener | None) -> Any:
        self._budget.spend()
        if isinstance(work, FitCall):
            assert load
            return self._fit(work, load, listen)
        given = inspect.signature(work.function).bind(None, *work.arguments, **work.options)
        given.apply_defaults()
        arguments = given.arguments
        match work.function:
            case Worker.replay:  # Only this job has used its cache, and its files can't change.
                return [True] * len(arguments["traces"])
            case Worker.describe:
                if not self._description:  # Once, before it has seen any data.
                    described = self._call(work, load, _Reveals.PIXELS)
                    self._description = replies.checked_description(
                        described, self._source, self._copy
                    )
                return self._description
            case Worker.run:
                assert load
                return self._run(work, load, arguments["inputs"], arguments["classes"])
            case Worker.compare:
                return self._compare(arguments["first"], arguments["second"], load)
            case Worker.flops:
                return replies.rounded(self._call(work, load, _Reveals.SILHOUETTES))
        raise GaitbenchError(f"A sandbox can't run {work.function.__qualname__}.")

    def _fit(self, call: FitCall, load: ModelInstance, listen: FitListener | None) -> FitResult:
        self._enter(load, _Reveals.PIXELS)  # Its labels are accounted for by its state.
        call, start = FitCall(call.examples, bubblewrap.SCRATCH / "checkpoints"), time.monotonic()
        fitted: FitResult = self._exchange((call, self._change_to(load)), FitResult, listen)
        self._states.append(fitted.state)
        status = replies.checked_status(fitted.status, self._device)
        return FitResult(
            fitted.state, time.monotonic() - start, status, fitted.replaced_weights is True
        )

    def _run(
        self, work: Method[Worker, Any], load: ModelInstance, inputs: list[Any], classes: int | None
    ) -> OutputBatch:
        reveals = _Reveals.SILHOUETTES
        if isinstance(inputs[0], ClipInput):
            reveals = _Reveals.TRUE_BOXES if inputs[0].crops else _Reveals.PIXELS
        self._enter(load, reveals)
        start = time.monotonic()
        batch: OutputBatch = self._call(work, load, reveals, len(inputs))
        seconds, values = time.monotonic() - start, batch.values
        replies.check_outputs(batch, inputs, classes)
        # The setup is kept with its first outputs' form, so that no other object gets its id.
        _, first = self._forms.setdefault(
            (id(load.setup), reveals), (load.setup, values[:0].copy())
        )
        if values.shape[1:] != first.shape[1:]:
            raise ModelError(
                f"{self._source.path.name} changed the shape of its output",
                "Every walk's embedding must have the same shape: pool over the frames.",
            )
        if values.dtype != first.dtype:  # The cache will convert it, and it may overflow.
            with np.errstate(over="ignore"):
                replies.check_numbers(values.astype(first.dtype), values.shape)
        status = replies.checked_status(batch.status, self._device)
        steps = tuple(step for step in STEPS if step in batch.steps)
        problem = batch.optimiser_error[:_ERROR_CHARACTERS]
        return OutputBatch(batch.values, batch.counts, seconds, status, steps, problem, batch.pays)

    def _compare(self, first: Floats, second: Floats, load: ModelInstance | None) -> Floats:
        rows, columns = _order_without_labels(first), _order_without_labels(second)
        work = bind(Worker.compare, first[rows], second[columns])
        values = self._call(work, load, _Reveals.PAIRINGS)
        replies.check_numbers(values, (len(first), len(second)))
        return values[np.ix_(rows.argsort(), columns.argsort())]

    def _call(
        self,
        work: Method[Worker, Any],
        load: ModelInstance | None,
        reveals: _Reveals,
        inputs: int = 0,
    ) -> Any:
        self._enter(load, reveals)
        returned = get_type_hints(work.function)["return"]
        return self._exchange((work, self._change_to(load)), returned, inputs=inputs)

    def _enter(self, load: ModelInstance | None, reveals: _Reveals) -> None:
        """Make sure that there is a sandbox, and that it knows no more than this call may."""
        states = list(_states(load.setup)) if load else []
        other_fit = any(all(old is not new for new in states) for old in self._states)
        if other_fit or reveals < self._revealed:
            self._stop()
        if not self._process:
            self._start()
        self._states, self._revealed = states, reveals

    def _start(self) -> None:
        if self._packages is None:
            wheels, room = self._given / WHEELS, self._copy.room
            self._packages = fetch_wheels(self._requirements, wheels, room, self._budget)
        self._load = None
        self._process = SandboxProcess(self._sandbox, self._given, self._budget)
        start = self._copy.start(self._packages, gpu=self._sandbox.gpu)
        self._device: Device = self._exchange(start, Device)

    def _stop(self) -> None:
        if process := self._process:
            self._process = None
            process.close()
            self._frames.clips.clear()

    def _exchange(
        self, request: object, returned: Any, listen: FitListener | None = None, inputs: int = 0
    ) -> Any:
        """Send a request, and return its result. An error may name one of its `inputs`."""
        assert self._process
        self._process.send(self._frames.pickled(request))
        types = {"result": returned, "failure": Failure, "step": TrainingStep}
        while isinstance(reply := self._process.receive(types), TrainingStep):
            if listen:  # Its numbers would be published as curves, and could hold the data.
                listen(TrainingStep(reply.step, reply.total, {}))
        if not isinstance(reply, Failure):
            return reply
        problem, detail = reply.problem[:_ERROR_CHARACTERS], reply.detail[:_ERROR_CHARACTERS]
        error = ModelError(problem, detail, reply.index if reply.index in range(inputs) else None)
        raise LimitError(reply.limit, str(error)) if reply.limit else error


class SandboxBackend(Backend):
    """Runs submissions in sandboxes, one after another."""

    parallel = False

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox

    def pool(self, source: Source, needs: Needs, observer: Observer) -> WorkerPool:
        return SandboxPool(source, needs, observer, self._sandbox)


def _states(setup: ModelSetup) -> Iterator[State]:
    if setup.state is not None:
        yield setup.state
    for used in setup.uses:
        yield from _states(used)


def _order_without_labels(outputs: Floats) -> Ints:
    """Order outputs by their hashes, and equal ones by a chance that the model can't repeat."""
    hashes = np.array([xxhash.xxh3_64_intdigest(one.tobytes()) for one in outputs], np.uint64)
    return np.lexsort([np.random.default_rng().permutation(len(outputs)), hashes])
