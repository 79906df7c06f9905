"""The names of the optimiser's steps. This module doesn't import torch."""

from dataclasses import dataclass, field

Steps = tuple[str, ...]

CHANNELS_LAST = "channels-last"
FUSION = "fused-layers"
CHUNKS = "chunks"
AS_2D = "3d-as-2d"
WINOGRAD = "winograd"

STEPS: Steps = (CHANNELS_LAST, FUSION, CHUNKS, AS_2D, WINOGRAD)
FALLBACKS: tuple[Steps, ...] = (STEPS, (CHANNELS_LAST, FUSION, CHUNKS, AS_2D), ())
"""What the preflight tries, in order. Winograd's method rounds the most, so it goes first."""


@dataclass(frozen=True)
class StepLog:
    """The steps that are allowed, and those that have been taken."""

    allowed: Steps
    taken: set[str] = field(default_factory=set)

    def take(self, step: str) -> bool:
        """Tell whether a step is allowed, and if so record it as taken."""
        if step in self.allowed:
            self.taken.add(step)
        return step in self.allowed
