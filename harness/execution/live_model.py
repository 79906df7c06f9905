"""Running a model object that the caller has built, and may still be training."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from ..errors import GaitbenchError
from ..files import scratch
from ..identity.trace import Trace
from ..observer import Observer
from ..optimiser.steps import STEPS
from ..plugin import torch_support
from ..plugin.models import ROLES, Model
from ..plugin.needs import Needs
from ..plugin.source import Source, check_methods
from ..plugin.training import Examples, FrameExamples
from ..plugin.traits import Description, traits
from .engine import Engine
from .messages import FitResult, ModelInstance, Walks, WorkerStatus
from .pool import InlinePool
from .worker.builder import ModelBuilder, WorkerEnv
from .worker.loaded_model import LoadedModel
from .worker.worker import FitListener, Worker


class _LiveBuilder(ModelBuilder):
    """Describes the caller's model, without importing anything."""

    def __init__(self, live: LoadedModel, source: Source, env: WorkerEnv) -> None:
        super().__init__(source, env)
        self._live = live

    def describe(self) -> Description:
        return Description({self._live.role: self._live.traits}, {}, frozenset(), Trace())


class _LiveWorker(Worker):
    """A worker that uses the caller's model as it is, and neither builds nor fits one."""

    def __init__(self, live: LoadedModel, source: Source, env: WorkerEnv) -> None:
        super().__init__(source, env, partial(_LiveBuilder, live))
        self._live = live

    def load(self, load: ModelInstance) -> None:
        super().load(load)
        self._model_in_use = replace(self._live, seed=load.seed)

    def status(self, *, traced: bool = True) -> WorkerStatus:
        return super().status(traced=False)  # Nothing is cached, so no trace is needed.

    def fit(
        self,
        examples: Examples | FrameExamples,
        folder: Path,
        listen: FitListener,
        rank: int = 0,
        world_size: int = 1,
    ) -> FitResult:
        return FitResult({}, 0.0, self.status())


@contextmanager
def live_engine(
    model: Model,
    datasets: Callable[[str, int, tuple[str, ...]], Walks],
    observer: Observer,
    *,
    optimise: bool,
) -> Iterator[Engine]:
    """Yield an engine for a model object. Nothing is cached, since the model may change."""
    role = next((name for name, role in ROLES.items() if isinstance(model, role.base)), None)
    if role is None:
        raise GaitbenchError(
            f"Can't score a {type(model).__name__}. Give an instance of gaitbench.Recognizer, "
            "Classifier, Segmenter or Tracker that holds your network as an attribute."
        )
    method = check_methods(type(model), role, "The model")
    code = getattr(getattr(model, method), "__code__", None)
    source = Source(Path(code.co_filename if code else "model").absolute(), b"")
    read = traits(model, role, list(ROLES), source.path.name, fitted=True)
    # A classifier counts as fitted on the protocol, which says what its classes are.
    read = replace(read, fits=role == "classifier", uses=())
    live, steps = LoadedModel(model, role, read, 0, source.path), STEPS if optimise else ()
    with (
        scratch.temporary() as cache,
        torch_support.undisturbed(model),
        closing(InlinePool(source, Needs(), observer, partial(_LiveWorker, live))) as pool,
        closing(
            Engine(source, pool, datasets, observer, needs=Needs(), cache=cache, steps=steps)
        ) as own,
    ):
        yield own
