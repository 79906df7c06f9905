"""Finding plug-ins through entry points. The built-in ones are registered in the same way."""

import inspect
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from importlib.metadata import EntryPoint, entry_points
from typing import Any, Generic, TypeVar

from .errors import GaitbenchError

Plugin = TypeVar("Plugin")


class Registry(Generic[Plugin]):
    """The plug-ins of one entry-point group, by name. Each is imported when it is first used.

    A broken plug-in, or a name that two packages add, fails only the code that asks for it.

    Args:
        group: The entry-point group, such as "gaitbench.metrics".
        base: The class that each plug-in is an instance or a subclass of.
        load: Returns the plug-in that an entry point names.
    """

    def __init__(
        self, group: str, base: type, load: Callable[[EntryPoint], Any] = EntryPoint.load
    ) -> None:
        self._group, self._base, self._load_point = group, base, load
        self._loaded: dict[str, Plugin] = {}

    def names(self) -> list[str]:
        """Return the built-in names, and then those of other packages. Nothing is imported."""
        return list(self._entry_points)

    def __contains__(self, name: object) -> bool:
        return name in self._entry_points

    def __getitem__(self, name: str) -> Plugin:
        if name not in self._loaded:
            self._loaded[name] = self._load(name)
        return self._loaded[name]

    def all(self) -> dict[str, Plugin]:
        """Import every plug-in, and return them by name."""
        return {name: self[name] for name in self._entry_points}

    def working(self) -> dict[str, Plugin]:
        """Return the plug-ins that can be loaded. Asking for any other still raises its error."""
        found = {}
        for name in self._entry_points:
            with suppress(GaitbenchError):
                found[name] = self[name]
        return found

    @cached_property
    def _entry_points(self) -> dict[str, list[EntryPoint]]:
        points = sorted(entry_points(group=self._group), key=_built_in_first)
        if not points or not _is_built_in(points[0]):
            raise GaitbenchError(
                f"The built-in entries of {self._group} are not installed. "
                "Install gaitbench again, with `pip install -e .` in its folder."
            )
        found: dict[str, list[EntryPoint]] = {}
        for point in points:
            found.setdefault(point.name, []).append(point)
        return found

    def _load(self, name: str) -> Plugin:
        if name not in self:
            raise GaitbenchError(
                f"No installed package adds {name} to {self._group}. Install the plug-in that "
                f"does, or use one of: {', '.join(self.names())}."
            )
        point, *others = self._entry_points[name]
        if others:
            raise GaitbenchError(
                f"The packages {_package(point)} and {_package(others[0])} both add {name} to "
                f"{self._group}. Rename the second, or run: pip uninstall {_package(others[0])}"
            )

        def refused(fault: str) -> GaitbenchError:
            advice = f"Fix it, or run: pip uninstall {_package(point)}"
            if _is_built_in(point):
                advice = "Install gaitbench again, with `pip install -e .` in its folder."
            return GaitbenchError(
                f"The plug-in {name} ({point.value}, from the package {_package(point)}) "
                f"{fault}. {advice}"
            )

        try:
            plugin = self._load_point(point)
        except GaitbenchError as error:
            raise refused(f"can't be loaded. {str(error).removesuffix('.')}") from None
        except (Exception, SystemExit) as error:
            raise refused(f"can't be loaded: {error!r}") from error
        if not issubclass(plugin if isinstance(plugin, type) else type(plugin), self._base):
            raise refused(f"is not a {self._base.__name__}")
        if inspect.isabstract(plugin):
            raise refused(f"does not define {' and '.join(sorted(plugin.__abstractmethods__))}")
        return plugin


def plugin_failure(error: BaseException) -> str | None:
    """Return a message that names the plug-in and its line, if an error came through its code."""
    packages = {
        point.module.partition(".")[0]: _package(point)
        for group in entry_points().groups
        if group.startswith("gaitbench.")
        for point in entry_points(group=group)
        if not _is_built_in(point)
    }
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        if package := packages.get(frame.f_globals.get("__name__", "").partition(".")[0]):
            return (
                f"The plug-in {package} failed at {frame.f_code.co_filename}, line {line}: "
                f"{error!r}. Fix it, or tell its author."
            )
    return None


def _package(point: EntryPoint) -> str:
    return point.dist.name if point.dist else point.module


def _is_built_in(point: EntryPoint) -> bool:
    return _package(point) == "gaitbench"


def _built_in_first(point: EntryPoint) -> tuple[bool, str, str]:
    return not _is_built_in(point), point.name, _package(point)
