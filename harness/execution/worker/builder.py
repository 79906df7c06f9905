"""Importing a submission on a worker, and building, saving and loading its models."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ...errors import GaitbenchError
from ...identity.parameters import is_same, shown, texts
from ...identity.trace_log import EVERY_ROLE
from ...identity.tracer import Tracer
from ...plugin import after_training, state, torch_support
from ...plugin.models import Model
from ...plugin.source import Source, assign_parameters, changed_parameters, imported, model_classes
from ...plugin.traits import Description, traits
from ..failures import ModelError, model_errors
from ..messages import ModelSetup, State
from .loaded_model import LoadedModel
from .requirements import installed


@dataclass(frozen=True)
class WorkerEnv:
    """A worker's device and folders."""

    device: str
    home: Path
    scratch: Path
    requirements: tuple[str, ...]
    mirror: Path | None = None
    """On a node, the folder that stands for the root of the driver's disk."""


class ModelBuilder:
    """Builds the models of one submission, and traces all that their code reads meanwhile.

    Attributes:
        scope: The role that is at work, or `EVERY_ROLE` until one has been chosen.
    """

    def __init__(self, source: Source, env: WorkerEnv) -> None:
        self._source, self._env, self.scope = source, env, EVERY_ROLE
        self.tracer = Tracer(source.path, source.code, env.scratch, env.mirror)
        self.tracer.files.ignore(env.home / "cache" / "fits")
        self._open = ExitStack()
        self._open.callback(self.tracer.close)
        self._classes: dict[str, type[Model]] = {}
        self._untrained: state.Untrained | None = None
        self._initial = state.InitialWeights()
        self._not_default: dict[str, bool] = {}
        """For each test parameter that was given, whether that changes it in any class."""

    def close(self) -> None:
        self._open.close()

    def import_once(self) -> None:
        if self._classes:
            return
        self._open.enter_context(installed(self._env.requirements, self._env.home))
        tracer, source = self.tracer, self._source
        tracer.places.add_literals([*texts(source.parameters), *source.node_paths.values()])
        tracer.names.code(source.path, source.code)
        with tracer.watch(EVERY_ROLE), model_errors(source.path, "importing it"):
            module = self._open.enter_context(imported(source))
        tracer.names.note_imported()
        classes = model_classes(module, source.path.name)
        later = after_training.declared_names(classes, source.path.name)
        for_init = {name: value for name, value in source.parameters.items() if name not in later}
        given = assign_parameters(classes, replace(source, parameters=for_init))
        with tracer.watch(EVERY_ROLE), model_errors(source.path, "takes_part()"):
            self._parameters = {r: own for r, own in given.items() if classes[r].takes_part(own)}
        if not self._parameters:
            raise GaitbenchError(
                f"takes_part() is False for every class in {source.path.name}. "
                "Give other parameters."
            )
        self._classes = {role: classes[role] for role in self._parameters}

    def describe(self) -> Description:
        """Build each of the submission's classes, to read its attributes."""
        self.import_once()
        source, names = self._source, self.tracer.names
        roles = {role: self.build(ModelSetup(role), 0).traits for role in self._classes}
        parameters = {k: v for own in self._parameters.values() for k, v in own.items()}
        for name, value in parameters.items():
            for text in texts(value):
                names.file(source.path.parent, text)
                names.file(Path(), text, identifies=name in source.parameters)
        later: dict[str, Any] = {name: source.parameters[name] for name in self._not_default}
        given = source.with_driver_paths(parameters | later)
        values = {name: shown(value) for name, value in sorted(given.items())}
        unchanged = {name for name, differs in self._not_default.items() if not differs}
        changed = changed_parameters(self._classes, source) - unchanged
        return Description(roles, values, changed, self.tracer.log.for_roles())

    def build(self, setup: ModelSetup, seed: int) -> LoadedModel:
        """Build a model and those that it uses, and load their fitted states."""
        self.import_once()
        used = {other.role: self.build(other, seed).model for other in setup.uses}
        had_torch = torch_support.loaded_torch()
        model = self._construct(setup.role, seed)
        if torch_support.loaded_torch() is not had_torch:
            model = self._construct(setup.role, seed)  # It imported torch, which wasn't seeded.
        later = self._test_values(model, setup)
        vars(model).update(later)
        read = traits(model, setup.role, list(self._classes), self._source.path.name)
        if self.scope == EVERY_ROLE:  # Only for the description, which every trace starts from.
            self._name_files(model.files)
        for role, other in used.items():
            torch_support.evaluate(other)
            setattr(model, role, other)
        if setup.fitting:
            self._initial = state.InitialWeights()
            with state.located(self.tracer.places):
                self._untrained = state.Untrained.of(model)
        if setup.state is not None:
            folder = Path(self._open.enter_context(self._scratch()))
            for name, content in setup.state.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(content)
            noting = self._initial.loading(model) if setup.fitting else nullcontext()
            with noting, self.running("load()"), state.located(self.tracer.places):
                model.load(folder)
            vars(model).update(later)  # Its own `load` may have replaced them.
        return LoadedModel(model, setup.role, read, seed, self._source.path)

    def fit(self, model: Model, train: Any) -> tuple[State, bool]:
        """Train the model that was built last. Return its state, and `InitialWeights.are_gone`."""
        # Beside a class that continues from loaded weights, another may well start from nothing.
        required = self._initial.required(model) if len(self._classes) == 1 else nullcontext()
        with after_training.withheld(type(model)):
            with required, self.running("fit()"):
                model.fit(train)
            return self._save(model), self._initial.are_gone(model)

    def _save(self, model: Model) -> State:
        with self._scratch() as name:
            try:
                with (
                    self.running("save()"),
                    state.located(self.tracer.places),
                    state.trained_from(self._untrained),
                ):
                    model.save(Path(name))
            except ModelError as error:
                advice = "The fitted model goes to every worker. Drop what can't be pickled, or "
                advice += "define save(folder) and load(folder)."
                raise ModelError(error.problem, f"{error.detail}\n{advice}") from error
            files = sorted(path for path in Path(name).rglob("*") if path.is_file())
            return {path.relative_to(name).as_posix(): path.read_bytes() for path in files}

    @contextmanager
    def running(self, action: str) -> Iterator[None]:
        """Trace the model's code in this block, and turn what it raises into a ModelError."""
        with self.tracer.watch(self.scope), model_errors(self._source.path, action):
            yield

    def _construct(self, role: str, seed: int) -> Model:
        cls = self._classes[role]
        torch_support.seed_everything(seed)
        with self.running("__init__()"), after_training.withheld(cls, settable=True):
            model = cls.__new__(cls)
            model.device = self._env.device
            cls.__init__(model, **self._parameters[role])
        return model

    def _test_values(self, model: Model, setup: ModelSetup) -> dict[str, Any]:
        """Return the values of a new model's test parameters. A fit gets only the defaults."""
        defaults = after_training.default_values(model, self._source.path.name)
        if setup.fitting:
            return defaults
        given = after_training.given_values(type(model), self._source.parameters)
        for name, value in given.items():
            differs = not is_same(value, defaults[name])
            self._not_default[name] = differs or self._not_default.get(name, False)
        return defaults | given

    def _name_files(self, names: Sequence[str | Path]) -> None:
        script = self._source.path
        for name in names:
            path = script.parent / Path(name).expanduser()
            if path.is_dir():
                self.tracer.names.folder(path)
            elif not self.tracer.names.file(script.parent, name):
                raise GaitbenchError(
                    f"{script.name} lists {name} in `files`, but {path} does not exist. "
                    "Paths there are relative to the submission."
                )

    def _scratch(self) -> tempfile.TemporaryDirectory[str]:
        return tempfile.TemporaryDirectory(prefix=".state-", dir=self._env.scratch)
