"""Fits that come from a folder of weights, and not from the cache."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from .messages import State


@dataclass(frozen=True)
class SavedFits:
    """Fits that were made elsewhere, which the engine loads into a submission's models.

    Attributes:
        digest: A hash of all of them.
        states: For each seed, each role's state.
        examples: For each role, the `examples_key` of what it was last trained on.
        continued: Whether training starts from them. Otherwise nothing is trained.
    """

    digest: str
    states: Sequence[Mapping[str, State]]
    examples: Mapping[str, str]
    continued: bool

    @property
    def option(self) -> str:
        return "--init-weights" if self.continued else "--weights"

    def of_seed(self, seed: int) -> Mapping[str, State]:
        return self.states[seed % len(self.states)]
