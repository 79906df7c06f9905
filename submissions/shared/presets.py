"""Settings by name: `paper` as published, and `quick` scaled down for a laptop."""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any, TypeVar

from gaitbench import GaitbenchError

Settings = TypeVar("Settings")


def choose(presets: Mapping[str, Settings], preset: str, changes: Mapping[str, Any]) -> Settings:
    """Return a preset, which is a dataclass, with some of its fields changed by `--set`."""
    if preset not in presets:
        raise GaitbenchError(f"There is no preset {preset}. Pick one of: {', '.join(presets)}.")
    settings: Any = presets[preset]
    known = [field.name for field in fields(settings)]
    if unknown := sorted(changes.keys() - set(known)):
        raise GaitbenchError(
            f"There is no parameter {unknown[0]}. Pick among: preset, {', '.join(known)}."
        )
    return replace(settings, **changes)
