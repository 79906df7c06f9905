"""Finding the extra metrics of a run: those of installed plug-ins, and those in local files."""

import inspect
import os
import re
import sys
import traceback
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

from ...errors import GaitbenchError
from ...hashing import fingerprint
from ...identity.parameters import NoCanonicalFormError, canonical
from ...identity.plugin_code import files_digest, imported_files, plugin_digest
from ..scale import FRACTION
from .built_in import BuiltInRate
from .metric import METRICS, Metric, installed_metric
from .names import NOTE_START, stored_name
from .trials import Trials

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,59}")
_GUIDE = "See docs/extending/metric.md."


@dataclass(frozen=True)
class ExtraMetric:
    """A plug-in metric, with the name that it is stored under. `file` is None if installed."""

    metric: Metric
    name: str
    stored_name: str
    file: Path | None = None


@dataclass
class ExtraMetrics:
    """The plug-in metrics of a run, and a note for each installed one that can't be loaded."""

    metrics: list[ExtraMetric] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def load_metrics(files: Iterable[str | os.PathLike[str]] = ()) -> ExtraMetrics:
    """Return the installed plug-in metrics, and the metrics that some Python files define.

    A bad file raises GaitbenchError. A bad installed plug-in must not stop every run, so it only
    gets a note. A file's metric replaces an installed one of its name.
    """
    if isinstance(files, str | os.PathLike):
        files = [files]
    local: dict[str, ExtraMetric] = {}
    for path in dict.fromkeys(map(_checked_path, files)):
        for extra in _load_file(path):
            if other := local.get(extra.name):
                raise GaitbenchError(
                    f"Two metrics are named {extra.name}, in {other.file} and in {path}. "
                    "Give one of them another `name`."
                )
            local[extra.name] = extra
    found = ExtraMetrics()
    for name in METRICS.names():
        try:
            metric = installed_metric(name)
            if not isinstance(metric, BuiltInRate) and name not in local:
                constants = vars(sys.modules[type(metric).__module__])
                found.metrics.append(_extra(metric, name, constants))
        except Exception as error:
            found.notes.append(f"{NOTE_START}{name} is left out. {describe_error(error)}")
    found.metrics += local.values()
    return found


def describe_error(error: BaseException) -> str:
    """Return an error as a sentence, with the last line of a plug-in's code that it passed."""
    if isinstance(error, GaitbenchError):
        return str(error)
    where = ""
    for frame, line in traceback.walk_tb(error.__traceback__):
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        if package not in {"gaitbench", "numpy", "pandas", "scipy", *sys.stdlib_module_names}:
            where = f" in {Path(frame.f_code.co_filename).name}, line {line}"
    return f"{type(error).__name__}{where}: {str(error).rstrip('.')}."


def _checked_path(file: object) -> Path:
    if not isinstance(file, str | os.PathLike):
        raise GaitbenchError(
            f"An extra metric is given as the path of its .py file, but this is {file!r}. "
            "Save the class in a file, so that the result can be made again."
        )
    path = Path(file).expanduser()
    if path.suffix != ".py" or not path.is_file():
        raise GaitbenchError(
            f"{file} is not a Python file. Give the path of a .py file that defines a Metric. "
            "Installed metrics are added without being named."
        )
    return path.resolve()


def _load_file(path: Path) -> list[ExtraMetric]:
    module = ModuleType(f"gaitbench_metric_{fingerprint(str(path))}")
    module.__file__ = str(path)
    try:
        files = imported_files(path, path.parent)
        code = files_digest(files)
        sys.modules[module.__name__] = module  # Dataclasses look their module up.
        with _importing_from(path.parent, files[1:]):
            exec(compile(path.read_bytes(), path, "exec"), vars(module))
        metrics = list(_defined_metrics(module))
        extras = [_extra(metric, name, vars(module), path, code) for name, metric in metrics]
    except (Exception, SystemExit) as error:
        raise GaitbenchError(
            f"The metric file {path} can't be used. {describe_error(error)}"
        ) from error
    if not extras:
        raise GaitbenchError(
            f"{path} defines no metric. Subclass gaitbench.extend.Metric, and write its `measure` "
            f"method. {_GUIDE}"
        )
    return extras


@contextmanager
def _importing_from(folder: Path, files: list[Path]) -> Iterator[None]:
    """Let a file import the modules beside it, apart from a submission's modules of those names."""
    names = {file.relative_to(folder).parts[0].removesuffix(".py") for file in files}

    def remove_modules() -> dict[str, ModuleType]:
        own = [name for name in list(sys.modules) if name.partition(".")[0] in names]
        return {name: sys.modules.pop(name) for name in own}

    hidden, no_bytecode = remove_modules(), sys.dont_write_bytecode
    sys.path.insert(0, str(folder))
    sys.dont_write_bytecode = True  # Bytecode can hide an edit that is made in the same second.
    try:
        yield
    finally:
        sys.dont_write_bytecode = no_bytecode
        sys.path.remove(str(folder))
        remove_modules()
        sys.modules.update(hidden)


def _defined_metrics(module: ModuleType) -> Iterator[tuple[str, Metric]]:
    """Yield a file's metric objects, and one of each of its classes that has no object."""
    public = {key: value for key, value in vars(module).items() if not key.startswith("_")}
    used = {type(value) for value in public.values() if isinstance(value, Metric)}
    for key, value in public.items():
        is_class = isinstance(value, type) and issubclass(value, Metric)
        if is_class and value.__module__ == module.__name__ and value not in used:
            if inspect.isabstract(value) and value.__subclasses__():
                continue
            value = value()
        if isinstance(value, Metric):
            words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|_", "-", key)
            yield value.name or words.lower(), value


def _extra(
    metric: Metric, name: str, module: Mapping[str, Any], file: Path | None = None, code: str = ""
) -> ExtraMetric:
    """Check a metric, and name it by its code, its attributes and its module's constants."""
    _check(metric, name)
    settings = {key: value for key, value in module.items() if key.isupper()}
    settings |= {f".{key}": getattr(metric, key) for key in dir(metric) if "__" not in key}
    forms = {}
    for key, value in settings.items():
        with suppress(NoCanonicalFormError):  # Functions and classes are part of the code.
            forms[key] = canonical(value)
    digest = fingerprint(code, plugin_digest(type(metric)), type(metric).__qualname__, forms)
    return ExtraMetric(metric, name, stored_name(name, digest), file)


def _check(metric: Metric, name: str) -> None:
    problems = []
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        problems.append("a name of up to 60 letters, digits, `-` and `_`")
    unit = getattr(metric, "unit", None)
    if not isinstance(unit, str) or not unit:
        problems.append('a `unit`, such as "fraction" or "ranks"')
    if not isinstance(getattr(metric, "higher_is_better", None), bool):
        problems.append("`higher_is_better`, as True or False")
    if not all(isinstance(end, int | float | None) for end in (metric.minimum, metric.maximum)):
        problems.append("a `minimum` and a `maximum` that are numbers or None")
    if unit == FRACTION and metric.maximum not in (None, 1):
        problems.append("another `unit`, since a fraction's maximum is 1")
    if not (isinstance(metric.reads, type) and issubclass(metric.reads, Trials)):
        problems.append("a `reads` that is RankingTrials, or another subclass of Trials")
    if problems:
        raise GaitbenchError(f"The metric {name} needs {', and '.join(problems)}. {_GUIDE}")
