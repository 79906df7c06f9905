"""The commands that look after an installation."""

from collections.abc import Callable

COMMANDS: list[Callable[..., None]] = []
