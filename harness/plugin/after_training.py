"""A model's `test_parameters`: attributes that `--set` changes only after training.

No fit depends on them, since it is never given their values. Using one before then is an error, or
the user would believe that the model was trained with the value that they gave.
"""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

from ..errors import GaitbenchError
from .class_attributes import replaced_attributes
from .models import ROLES, Model

_ALLOWED = {"metric", "precision", "batch_size"}
"""gaitbench's own attributes that don't decide how a model is trained or checked for leaks."""


def declared_names(classes: Mapping[str, type[Model]], file: str) -> frozenset[str]:
    """Return the test parameters of a file's classes, or raise if one can't be such."""
    names: set[str] = set()
    for role, cls in classes.items():
        listed = cls.test_parameters
        if not isinstance(listed, list | tuple | set) or not all(type(n) is str for n in listed):
            raise GaitbenchError(
                f"{file}: {cls.__name__}.test_parameters is {listed!r:.80}. Make it a list of "
                'attributes, such as ["metric"].'
            )
        if ours := sorted(n for n in set(listed) - _ALLOWED if hasattr(ROLES[role].base, n)):
            raise GaitbenchError(
                f"{file}: `{ours[0]}` matters before test time, so remove it from "
                f"{cls.__name__}.test_parameters."
            )
        names.update(listed)
    for cls in classes.values():
        if both := sorted(names & inspect.signature(cls.__init__).parameters.keys()):
            raise GaitbenchError(
                f"{file}: `{both[0]}` is in test_parameters, so {cls.__name__}.__init__ is never "
                f"given it. Remove that argument, and write its default in the class: "
                f"{both[0]} = VALUE"
            )
    return frozenset(names)


def default_values(model: Model, file: str) -> dict[str, Any]:
    """Return the value that each test parameter has after `__init__`."""
    for name in model.test_parameters:
        if not hasattr(model, name):
            raise GaitbenchError(
                f"{file}: `{name}` is in test_parameters, but {type(model).__name__} has no such "
                f"attribute. Write its default in the class: {name} = VALUE"
            )
    return {name: getattr(model, name) for name in model.test_parameters}


def given_values(cls: type[Model], parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Return a class's test parameters among those given, each checked against its annotation."""
    own = {name: value for name, value in parameters.items() if name in cls.test_parameters}
    return {name: _checked(cls, name, value) for name, value in own.items()}


def withheld(cls: type[Model], *, settable: bool = False) -> AbstractContextManager[None]:
    """Refuse any use of a class's test parameters in this block, unless it is `settable`."""
    guards = {n: _Withheld(n, getattr(cls, n, None), settable) for n in cls.test_parameters}
    return replaced_attributes(cls, guards)


@contextmanager
def defaults_usable(cls: type[Model]) -> Iterator[None]:
    """Let a model be validated inside `fit`, with the defaults of its test parameters."""
    guards = [one for one in vars(cls).values() if isinstance(one, _Withheld)]
    for guard in guards:
        guard.readable = True
    try:
        yield
    finally:
        for guard in guards:
            guard.readable = False


class _Withheld:
    """Stands in a class for one test parameter, and raises when an instance uses it."""

    def __init__(self, name: str, default: Any, settable: bool) -> None:
        self._name, self._default, self._settable, self.readable = name, default, settable, False

    def __get__(self, model: Model | None, cls: type[Model]) -> Any:
        if model is not None and not self.readable:
            raise self._error(model, "reads")
        return self._default if model is None else vars(model).get(self._name, self._default)

    def __set__(self, model: Model, value: Any) -> None:
        if not self._settable:
            raise self._error(model, "changes")
        vars(model)[self._name] = value

    def _error(self, model: Model, verb: str) -> GaitbenchError:
        when = "in __init__" if self._settable else "while it is trained"
        return GaitbenchError(
            f"{type(model).__name__} {verb} self.{self._name} {when}, but test_parameters says "
            "that it matters only at test time. Remove it from test_parameters, and make it an "
            "argument of __init__."
        )


def _checked(cls: type[Model], name: str, value: Any) -> Any:
    from pydantic import PydanticUserError, TypeAdapter, ValidationError

    owner = next((one for one in cls.__mro__ if name in inspect.get_annotations(one)), None)
    try:
        with suppress(NameError, PydanticUserError):  # A type that can't be checked.
            if owner:
                wanted = inspect.get_annotations(owner, eval_str=True)[name]
                return TypeAdapter(wanted).validate_python(value)
    except ValidationError as error:
        raise GaitbenchError(
            f"{name} can't be {value!r:.80}. {error.errors()[0]['msg']}. Change: --set {name}=VALUE"
        ) from None
    return value
