"""The resources and packages that a submission's workers need."""

import ast
import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement

from ..errors import GaitbenchError


@dataclass(frozen=True)
class Needs:
    """A model's `needs`. Where a value is None, gaitbench chooses."""

    gpus: float | None = None
    cores: int | None = None
    memory: float | None = None
    time_limit: float | None = None
    requirements: tuple[str, ...] = ()

    @classmethod
    def checked(cls, given: Any, where: str) -> "Needs":
        """Read a dictionary of needs. `where` names it in messages."""
        if not isinstance(given, Mapping):
            raise GaitbenchError(
                f'{where} is {given!r:.80}. Make it a dict, such as {{"gpus": 1}}.'
            )
        problems = [
            f"{where}.{name} is {value!r:.80}. Make it {_RULES[name][1]}."
            if name in _RULES
            else f"{where} has no key {name!r}. Pick among: {', '.join(_RULES)}."
            for name, value in given.items()
            if name not in _RULES or not _RULES[name][0](value)
        ]
        if problems:
            raise GaitbenchError("\n".join(problems))
        return replace(cls(**given), requirements=tuple(given.get("requirements", ())))

    def over(self, other: "Needs") -> "Needs":
        """Return these needs, with the values of `other` where these have none."""
        own = {name: value for name, value in vars(self).items() if value not in (None, ())}
        return Needs(**vars(other) | own)


def combined_needs(needs: Iterable[Needs]) -> Needs:
    """Return needs that satisfy all of a file's classes, which share their workers."""
    every = [vars(one) for one in needs]
    merged: dict[str, Any] = {
        name: max((one[name] for one in every if one[name] is not None), default=None)
        for name in _RULES
    }
    if merged["gpus"] == 0 and any(one["gpus"] is None for one in every):
        merged["gpus"] = None  # One class's 0 must not deny the others a GPU.
    merged["requirements"] = tuple(sorted({r for one in every for r in one["requirements"]}))
    return Needs(**merged)


def declared_needs(code: bytes) -> Needs:
    """Read the classes' needs from the source, since importing it may need the requirements."""
    found = []
    classes = [node for node in ast.parse(code).body if isinstance(node, ast.ClassDef)]
    for line in (line for cls in classes for line in cls.body):
        match line:
            case ast.Assign([ast.Name("needs")], value) | ast.AnnAssign(
                ast.Name("needs"), _, value
            ):
                # Needs that are invalid or computed are read again when the class is built.
                with suppress(ValueError, TypeError, GaitbenchError):
                    found.append(Needs.checked(value and ast.literal_eval(value), ""))
    return combined_needs(found)


def _number(value: Any) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)


def _requirements(value: Any) -> bool:
    try:
        return isinstance(value, list | tuple) and all(map(Requirement, value))
    except (InvalidRequirement, TypeError):
        return False


_RULES: dict[str, tuple[Any, str]] = {
    "gpus": (
        lambda v: _number(v) and (v == 0 or 0.01 <= v < 1 or (v >= 1 and v == int(v))),
        "a whole number, or a share of one GPU such as 0.25",
    ),
    "cores": (lambda v: isinstance(v, int) and v > 0, "a whole number above 0"),
    "memory": (lambda v: _number(v) and v > 0, "a number of gigabytes above 0"),
    "time_limit": (lambda v: _number(v) and v > 0, "a number of seconds above 0"),
    "requirements": (_requirements, 'a list of pip requirements, such as ["einops>=0.8"]'),
}
