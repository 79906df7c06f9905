"""What a worker sends back."""

from dataclasses import dataclass

from ..arrays import Floats
from ..identity.trace import Trace
from .recipes import State


@dataclass(frozen=True)
class WorkerStatus:
    """What a worker's outputs depend on, and the size of its model."""

    trace: Trace
    device: str
    hardware: str
    parameters: int | None


@dataclass(frozen=True)
class OutputBatch:
    """The outputs of some inputs, stacked; how many each input gave; and the time it took."""

    values: Floats
    counts: list[int]
    seconds: float
    status: WorkerStatus


@dataclass(frozen=True)
class FitResult:
    state: State
    seconds: float
    status: WorkerStatus
