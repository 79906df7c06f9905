"""What passes between the driver and a sandbox, besides a `Worker`'s calls and their results."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ..plugin.source import Source
from .bubblewrap import SCRATCH
from .errors import Limit

FILES, WHEELS = "files", "wheels"
"""The folders in `GIVEN`."""
COPY = SCRATCH / "model"
"""Inside, where the model finds its files, and may write beside them."""


@dataclass(frozen=True)
class Start:
    """The first message to a sandbox. All its paths are those inside."""

    source: Source
    working: Path
    import_paths: list[Path]
    variables: Mapping[str, str]
    packages: list[str]
    gpu: bool


@dataclass(frozen=True)
class Device:
    """The answer to a `Start`. It is sent before the submission is imported."""

    kind: Literal["cpu", "cuda"]
    name: str


@dataclass(frozen=True)
class Failure:
    """The fields of a `ModelError`, and the limit that seems to have caused it."""

    problem: str
    detail: str
    index: int | None
    limit: Limit | None
