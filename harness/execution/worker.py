"""The worker, which does all the model work. It is never told a test walk's labels."""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from ..arrays import Floats, Ints
from ..data.packed import PackedWalk
from ..machine import hardware
from ..plugin import torch_support
from ..plugin.dependencies import Dependencies
from ..plugin.models import ROLES, Model
from ..plugin.source import Source, imported, model_classes, share_parameters
from ..plugin.training import Examples, TrainingSet, TrainingStep
from ..plugin.traits import Description, traits
from ..plugin.walk import Walk
from .failures import ModelError, blaming
from .outputs import as_embedding, as_scores, check_alike
from .requests import Transform

State = dict[str, bytes]
"""The files that a model's `save` wrote, by their relative paths."""


@dataclass(frozen=True)
class Input:
    """A recipe for one walk. With `frames`, there is an output for each of those."""

    walk: PackedWalk
    transform: Transform | None = None
    frames: Ints | None = None


@dataclass(frozen=True)
class Produced:
    """The outputs of some inputs, stacked; how many each input gave; and the time it took."""

    values: Floats
    counts: list[int]
    seconds: float


@dataclass(frozen=True)
class Status:
    """What a worker's outputs depend on, and the size of its model."""

    files: dict[str, str]
    libraries: dict[str, str]
    device: str
    hardware: str
    parameters: int | None


class Worker:
    """Holds one submission, and one instance of one of its classes at a time."""

    def __init__(self, source: Source, device: str, home: Path) -> None:
        self._source = source
        self._device = device
        self._home = home
        self._dependencies = Dependencies(source.path, source.code, ignore=home)
        self._open = ExitStack()
        self._classes: dict[str, type[Model]] = {}
        self._model = Model()

    def close(self) -> None:
        self._model = Model()
        self._open.close()

    def describe(self) -> Description:
        """Import the submission, and build each of its classes to read its attributes."""
        self._import()
        roles = {}
        for role in self._classes:
            self.load(role, 0, None, None)
            roles[role] = self._traits
        parameters = {k: v for share in self._parameters.values() for k, v in share.items()}
        self._dependencies.add_named(parameters)
        shown = {name: _plain(value) for name, value in sorted(parameters.items())}
        return Description(roles, shown, self._dependencies.files())

    def load(self, role: str, seed: int, state: State | None, threads: int | None) -> None:
        """Replace the model with a new instance, in a fitted state if one is given."""
        self._import()
        self._role, self._seed = role, seed
        had_torch = torch_support.loaded_torch()
        self._build()
        if torch_support.loaded_torch() is not had_torch:
            self._build()  # __init__ imported torch, so its weights were drawn unseeded.
        self._traits = traits(self._model, role, self._source.path.name)
        self._place = self._locate()
        self._dependencies.declare(self._model.files)
        if state is not None:
            folder = Path(self._open.enter_context(self._scratch()))
            for name, content in state.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(content)
            with self._running("load()"):
                self._model.load(folder)
        if threads:
            _limit_threads(threads)

    def fit(
        self,
        role: str,
        seed: int,
        threads: int | None,
        examples: Examples,
        folder: Path,
        listen: Callable[[TrainingStep], None],
    ) -> tuple[State, float]:
        """Fit a new instance. Return its saved state, and the seconds that fitting took."""
        self.load(role, seed, None, threads)
        folder.mkdir(parents=True, exist_ok=True)
        start = time.perf_counter()
        with self._running("fit()"):
            self._model.fit(TrainingSet(examples, self._traits.size[1], folder, listen))
        seconds = time.perf_counter() - start
        with self._scratch() as name:
            try:
                with self._running("save()"):
                    self._model.save(Path(name))
            except ModelError as error:
                advice = "The fitted model goes to every worker. Drop what can't be pickled, or "
                advice += "define save(folder) and load(folder)."
                raise ModelError(error.problem, f"{error.detail}\n{advice}") from error
            files = sorted(path for path in Path(name).rglob("*") if path.is_file())
            return {path.relative_to(name).as_posix(): path.read_bytes() for path in files}, seconds

    def run(
        self,
        inputs: Sequence[Input],
        batch_size: int,
        classes: int | None,
        shape: tuple[int, ...] | None = None,
    ) -> Produced:
        """Return the outputs for some inputs, taken `batch_size` at a time, all of one shape."""
        start = time.perf_counter()
        outputs: list[Floats] = []
        with self._dependencies.watch(), torch_support.inference(self._model):
            for first in range(0, len(inputs), batch_size):
                batch = inputs[first : first + batch_size]
                try:
                    outputs += self._answer(batch, batch_size, classes)
                except ModelError as error:
                    raise self._culprit(error, batch, first, classes) from error.__cause__
        for index, output in enumerate(outputs):
            check_alike(output.shape[1:], shape or outputs[0].shape[1:], self._place, index)
        counts = [len(output) for output in outputs]
        return Produced(np.concatenate(outputs), counts, time.perf_counter() - start)

    def flops(self, item: Input, classes: int | None) -> int | None:
        return torch_support.count_flops(self._model, lambda: self.run([item], 1, classes))

    def status(self) -> Status:
        return Status(
            self._dependencies.files(),
            self._dependencies.libraries(),
            self._device,
            hardware(self._device),
            torch_support.count_parameters(self._model),
        )

    def _import(self) -> None:
        if not self._classes:
            with self._running("importing it"):
                module = self._open.enter_context(imported(self._source))
            classes = model_classes(module, self._source.path.name)
            self._parameters = share_parameters(classes, self._source)
            self._classes = classes

    def _build(self) -> None:
        self._model = Model()  # The old one's GPU memory is freed first.
        cls = self._classes[self._role]
        torch_support.seed_everything(self._seed)
        with self._running("__init__()"):
            model = cls.__new__(cls)
            model.device = self._device
            cls.__init__(model, **self._parameters[self._role])
        self._model = model

    def _answer(self, batch: Sequence[Input], batch_size: int, classes: int | None) -> list[Floats]:
        """Return `[outputs, ...]` for each input."""
        walks = [self._walk(item) for item in batch]
        if classes is not None:
            scores = zip(self._call(walks), walks, batch, strict=True)
            return [
                as_scores(output, classes, len(walk), item.frames, self._place)
                for output, walk, item in scores
            ]
        groups = [
            [walk] if item.frames is None else [self._frame(walk, item, k) for k in item.frames]
            for walk, item in zip(walks, batch, strict=True)
        ]
        flat = [walk for group in groups for walk in group]
        embeddings = [
            as_embedding(output, self._place)
            for first in range(0, len(flat), batch_size)
            for output in self._call(flat[first : first + batch_size])
        ]
        for embedding in embeddings:
            check_alike(embedding.shape, embeddings[0].shape, self._place)
        ends = np.cumsum([len(group) for group in groups])
        return np.split(np.stack(embeddings), ends[:-1])

    def _call(self, walks: list[Walk]) -> list[object]:
        with blaming(self._source.path, f"{self._method()}()"):
            method = getattr(self._model, f"{ROLES[self._role][1]}_batch")
            outputs = torch_support.to_numpy(method(walks))
            outputs = [torch_support.to_numpy(output) for output in outputs]
        if len(outputs) != len(walks):
            raise ModelError(
                f"{self._place} returned {len(outputs)} outputs from a batch of {len(walks)}",
                "Return one for each walk, with the walks along the first axis.",
            )
        return list(outputs)

    def _culprit(
        self, error: ModelError, batch: Sequence[Input], first: int, classes: int | None
    ) -> ModelError:
        """Return the error of the first walk in a batch that also fails alone."""
        if len(batch) == 1:
            return ModelError(error.problem, error.detail, first)
        for offset, item in enumerate(batch):
            try:
                self._answer([item], 1, classes)
            except ModelError as alone:
                return ModelError(alone.problem, alone.detail, first + offset)
        lengths = [item.walk.frames for item in batch]
        return ModelError(
            f"{error.problem} for a batch of walks of {min(lengths)} to {max(lengths)} frames, "
            "though each passes alone",
            error.detail,
        )

    def _walk(self, item: Input) -> Walk:
        pixels, content = item.walk.unpack(self._traits.size[1]), int(item.walk.digest, 16)
        if item.transform:
            # Not seeded by the run, so that every submission meets the same changes.
            pixels = item.transform(pixels, np.random.default_rng(content))
        return Walk(pixels, [content, self._seed])

    def _frame(self, walk: Walk, item: Input, frame: int) -> Walk:
        entropy = [int(item.walk.digest, 16), self._seed, int(frame)]
        return Walk(walk.pixels[frame : frame + 1].copy(), entropy)

    def _method(self) -> str:
        return ROLES[self._role][1] + ("_batch" if self._traits.batches else "")

    def _locate(self) -> str:
        """Return `file:line: method()`."""
        code = getattr(getattr(self._model, self._method()), "__code__", None)
        own = code is not None and code.co_filename == str(self._source.path)
        line = f":{code.co_firstlineno}" if code and own else ""
        return f"{self._source.path.name}{line}: {self._method()}()"

    def _scratch(self) -> tempfile.TemporaryDirectory[str]:
        return tempfile.TemporaryDirectory(prefix=".state-", dir=self._home)

    @contextmanager
    def _running(self, action: str) -> Iterator[None]:
        with self._dependencies.watch(), blaming(self._source.path, action):
            yield


def _limit_threads(threads: int) -> None:
    threadpool_limits(threads)
    if torch := torch_support.loaded_torch():
        torch.set_num_threads(threads)
    if cv2 := sys.modules.get("cv2"):
        cv2.setNumThreads(threads)


def _plain(value: object) -> object:
    """Return a parameter's value as JSON can hold it."""
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, np.generic):
        return _plain(value.item())
    if isinstance(value, Path) or (isinstance(value, float) and not np.isfinite(value)):
        return str(value)
    if value is None or isinstance(value, str | int | float):
        return value
    # Only a default can be anything else, and the code's hash covers it.
    return str(getattr(value, "__qualname__", type(value).__qualname__))
