"""How long work reports its progress."""

from collections.abc import Callable

Progress = Callable[[str, int, int | None], None]
"""Takes a label, the steps done, and the steps in all (None while that is unknown)."""


def silent(label: str, done: int, total: int | None) -> None:
    """Report nothing."""
