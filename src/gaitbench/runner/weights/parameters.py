"""A model's parameters on its card: what may be written there, read back and compared."""

import ast
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import PurePath
from typing import Any

from ...harness.identity.parameters import is_same, texts
from ...harness.plugin.traits import Description
from ...harness.redaction import redacted
from .cards import WeightsCard

LONGEST_SETTING = 1000
_LITERAL_ERRORS = (ValueError, SyntaxError, TypeError, MemoryError, RecursionError)


def public_parameters(description: Description) -> dict[str, Any]:
    """Return every parameter's value, without secrets or the folders of files."""
    return _cut(redacted(description.parameters), _is_path)


def written_settings(description: Description, given: Mapping[str, Any]) -> dict[str, str | None]:
    """Return each parameter that isn't at its default as a literal, or None if it can't be one."""
    public = redacted(dict(given))
    settings = dict.fromkeys(sorted(description.changed))
    for name in settings:
        text = repr(public[name])
        with suppress(*_LITERAL_ERRORS):
            whole = len(text) <= LONGEST_SETTING and is_same(ast.literal_eval(text), given[name])
            if whole and not any(map(_is_path, texts(given[name]))):
                settings[name] = text
    return settings


def read_settings(card: WeightsCard) -> dict[str, Any]:
    """Return the parameters that a card gives. It never gives a path, which could name code."""
    settings = {}
    for name, text in card.settings.items():
        with suppress(*_LITERAL_ERRORS):
            value = ast.literal_eval(text or "")
            if not any(map(_is_path, texts(value))):
                settings[name] = value
    return settings


def differences(card: WeightsCard, description: Description) -> list[str]:
    """Return a phrase for each parameter that matters in training, and isn't as it was."""
    later = {name for traits in description.roles.values() for name in traits.test_parameters}
    now, phrases = public_parameters(description), []
    for name in sorted((card.parameters.keys() | now.keys()) - later):
        sides = [(name in one, one.get(name)) for one in (card.parameters, now)]
        was, is_now = (f"{value!r:.80}" if known else "its default" for known, value in sides)
        if name in card.parameters and name in now:
            # A path that exists in only one of the two homes has lost its folder only there.
            differs = _cut(card.parameters[name], bool) != _cut(now[name], bool)
        else:
            differs = name in card.settings or name in description.changed
        if differs:
            phrases.append(f"{name} was {was}, and is now {is_now}")
    return phrases


def _is_path(text: str) -> bool:
    return text.startswith(("/", "~")) or os.path.lexists(text)


def _cut(value: Any, is_path: Callable[[str], bool]) -> Any:
    """Return JSON with each path cut to its last part."""
    if isinstance(value, dict):
        return {key: _cut(item, is_path) for key, item in value.items()}
    if isinstance(value, list):
        return [_cut(item, is_path) for item in value]
    return PurePath(value).name if isinstance(value, str) and is_path(value) else value
