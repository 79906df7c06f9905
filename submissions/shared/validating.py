"""Holding settings to their annotations, so that a bad `--set` is caught before any work."""

from dataclasses import asdict
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from gaitbench import GaitbenchError

Settings = TypeVar("Settings")


def validated(settings: Settings) -> Settings:
    """Return a dataclass with each value of its field's type, or report all that can't be."""
    given: Any = settings
    try:
        return TypeAdapter(type(settings)).validate_python(asdict(given))
    except ValidationError as error:
        problems = {str(problem["loc"][0]): problem["msg"] for problem in error.errors()}
        lines = [
            f"{name} can't be {getattr(settings, name)!r:.80}. {why}. Change: --set {name}=VALUE"
            for name, why in problems.items()
        ]
        raise GaitbenchError("\n".join(lines)) from None
