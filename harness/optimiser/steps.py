"""The names of the optimiser's steps. This module doesn't import torch."""

from dataclasses import dataclass, field

Steps = tuple[str, ...]

CHANNELS_LAST = "channels-last"
FUSION = "fused-layers"
CHUNKS = "chunks"
AS_2D = "3d-as-2d"
SMALL_MAPS = "small-maps"
WINOGRAD = "winograd"

STEPS: Steps = (CHANNELS_LAST, FUSION, CHUNKS, AS_2D, SMALL_MAPS, WINOGRAD)
FALLBACKS: tuple[Steps, ...] = (STEPS, STEPS[:-1], ())
"""What the preflight tries, in order. Winograd's method rounds the most, so it goes first."""


@dataclass
class StepLog:
    """The steps that are allowed, those that have been taken, and the work that they changed.

    Attributes:
        passes: The numbers that were not read and written again, less those that were copied.
        multiplications: Those that were saved.
        calls: The calls of torch that were recorded.
    """

    allowed: Steps
    taken: set[str] = field(default_factory=set)
    passes: int = 0
    multiplications: int = 0
    calls: int = 0
    on_gpu: bool = False

    def take(self, step: str) -> bool:
        """Tell whether a step is allowed, and if so record it as taken."""
        if step in self.allowed:
            self.taken.add(step)
        return step in self.allowed
