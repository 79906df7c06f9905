"""The limits of a sandbox, and what it is given."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from ..errors import GaitbenchError
from .model_files import ModelFiles

GIGABYTE = 10**9
_LARGEST = 10**9


@dataclass(frozen=True, kw_only=True)
class Sandbox:
    """The limits of a sandbox. Pass it as `sandbox` to `submit`, `check` or `redo`.

    Attributes:
        seconds: The time for the whole job, with all its protocols and seeds.
        memory_gb: The memory of all the model's processes together. By default, half of this
            machine's.
        disk_gb: The size of the model's files, and also of its scratch folder. That folder is in
            memory, in addition to `memory_gb`.
        processes: The number of its processes and threads together.
        output_gb: The size of all that it returns and prints.
        gpu: Whether it may use this machine's GPUs.
        files: gaitbench sets this. It lists the model's own files.

    Example:
        >>> gaitbench.submit("their/model.py", sandbox=gaitbench.Sandbox(seconds=600, gpu=True))
    """

    seconds: float = 6 * 3600
    memory_gb: float | None = None
    disk_gb: float = 8
    processes: int = 1024
    output_gb: float = 20
    gpu: bool = False
    files: ModelFiles | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        limits = {name: getattr(self, name) for name in self.options() if name != "gpu"}
        if self.memory_gb is None:
            del limits["memory_gb"]
        problems = [
            f"The sandbox's {name} is {value!r:.80}. Make it a number above 0, up to {_LARGEST:,}."
            for name, value in limits.items()
            if type(value) not in (int, float) or not 0 < value <= _LARGEST
        ]
        if not isinstance(self.gpu, bool):
            problems.append(f"The sandbox's gpu is {self.gpu!r:.80}. Make it true or false.")
        if problems:
            raise GaitbenchError("\n".join(problems))

    @classmethod
    def options(cls) -> list[str]:
        """Return the names that `--sandbox-option` takes."""
        return [one.name for one in fields(cls) if one.name != "files"]

    @classmethod
    def from_options(cls, options: Mapping[str, Any]) -> "Sandbox":
        """Return a sandbox with some options, and refuse a name that is none.

        Args:
            options: Values by the names of the attributes.
        """
        if unknown := sorted(options.keys() - set(cls.options())):
            raise GaitbenchError(
                f"The sandbox has no option {unknown[0]}. Pick among: {', '.join(cls.options())}."
            )
        return cls(**options)


def as_sandbox(given: bool | Sandbox) -> Sandbox | None:
    """Return what the public functions' argument `sandbox` stands for."""
    if isinstance(given, Sandbox):
        return given
    return Sandbox() if given else None


def memory_bytes(sandbox: Sandbox) -> int:
    if sandbox.memory_gb is None:
        import psutil

        return int(psutil.virtual_memory().total // 2)
    return in_bytes(sandbox.memory_gb)


def in_bytes(gigabytes: float) -> int:
    return math.ceil(gigabytes * GIGABYTE)
