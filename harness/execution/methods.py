"""A method with its arguments, to be called on an object in another process."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

Target = TypeVar("Target")
Result = TypeVar("Result")
Arguments = ParamSpec("Arguments")


@dataclass(frozen=True)
class Method(Generic[Target, Result]):
    """A call that lacks only its object. Unlike a closure, it can't capture labels by accident."""

    function: Callable[..., Result]
    arguments: tuple[Any, ...]
    options: Mapping[str, Any]

    def __call__(self, target: Target) -> Result:
        return self.function(target, *self.arguments, **self.options)


def bind(
    function: Callable[Concatenate[Target, Arguments], Result],
    *arguments: Arguments.args,
    **options: Arguments.kwargs,
) -> Method[Target, Result]:
    """Give a method its arguments, which mypy checks. An example is `bind(Worker.replay, [])`."""
    return Method(function, arguments, options)
