"""A model's settings: a named preset, changed by `--set` and checked before any work starts.

Settings are a frozen dataclass. Most models have two presets: `paper`, as published, and `quick`,
which is scaled down for a laptop.
"""

from collections.abc import Mapping
from dataclasses import asdict, fields, replace
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from gaitbench import GaitbenchError

Settings = TypeVar("Settings")


def load_settings(
    presets: Mapping[str, Settings], preset: str, changes: Mapping[str, Any]
) -> Settings:
    """Return the preset named `preset`, with the fields in `changes` replaced and checked."""
    if preset not in presets:
        raise GaitbenchError(f"There is no preset {preset}. Pick one of: {', '.join(presets)}.")
    settings: Any = presets[preset]
    known = [field.name for field in fields(settings)]
    if unknown := sorted(changes.keys() - set(known)):
        raise GaitbenchError(
            f"There is no parameter {unknown[0]}. Pick among: preset, {', '.join(known)}."
        )
    return validated(replace(settings, **changes))


def validated(settings: Settings) -> Settings:
    """Convert each field of a dataclass to its annotated type. One error lists all bad values."""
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
