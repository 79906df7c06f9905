"""Finding plug-ins through entry points. The built-in ones are registered in the same way."""

from functools import cached_property
from importlib.metadata import EntryPoint, entry_points
from typing import Generic, TypeVar

from .errors import GaitbenchError

Plugin = TypeVar("Plugin")


class Registry(Generic[Plugin]):
    """The plug-ins of one entry-point group, by name. Each is imported when it is first used.

    Args:
        group: The entry-point group, such as "gaitbench.metrics".
        base: The class that each plug-in is an instance or a subclass of.
    """

    def __init__(self, group: str, base: type) -> None:
        self._group, self._base = group, base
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

    @cached_property
    def _entry_points(self) -> dict[str, EntryPoint]:
        found: dict[str, EntryPoint] = {}
        for point in sorted(entry_points(group=self._group), key=_built_in_first):
            if other := found.get(point.name):
                raise GaitbenchError(
                    f"The packages {_package(other)} and {_package(point)} both add {point.name} "
                    f"to {self._group}. Rename the second, or run: pip uninstall {_package(point)}"
                )
            found[point.name] = point
        if not any(_package(point) == "gaitbench" for point in found.values()):
            raise GaitbenchError(
                f"The built-in entries of {self._group} are not installed. "
                "Install gaitbench again, with `pip install -e .` in its folder."
            )
        return found

    def _load(self, name: str) -> Plugin:
        if name not in self:
            raise GaitbenchError(
                f"No installed package adds {name} to {self._group}. Install the plug-in that "
                f"does, or use one of: {', '.join(self.names())}."
            )
        point = self._entry_points[name]
        where = f"The plug-in {name} ({point.value}, from the package {_package(point)})"
        advice = f"Fix it, or run: pip uninstall {_package(point)}"
        try:
            plugin = point.load()
        except Exception as error:
            raise GaitbenchError(f"{where} can't be loaded: {error!r}. {advice}") from error
        if not issubclass(plugin if isinstance(plugin, type) else type(plugin), self._base):
            raise GaitbenchError(f"{where} is not a {self._base.__name__}. {advice}")
        return plugin


def _package(point: EntryPoint) -> str:
    return point.dist.name if point.dist else point.module


def _built_in_first(point: EntryPoint) -> tuple[bool, str]:
    return _package(point) != "gaitbench", point.name
