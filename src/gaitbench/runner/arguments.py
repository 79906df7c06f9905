"""Reading the arguments of the public functions."""

from collections.abc import Sequence
from pathlib import Path


def listed(names: str | Path | Sequence[str | Path]) -> list[str]:
    """Return one name, or several, as a list."""
    return [str(names)] if isinstance(names, str | Path) else list(map(str, names))
