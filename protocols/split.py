"""A protocol's sides, as rows of a walk table."""

from dataclasses import dataclass

import numpy as np

from ..harness.arrays import Ints
from ..harness.errors import GaitbenchError

NO_ROWS: Ints = np.zeros(0, dtype=np.int64)


class InapplicableError(GaitbenchError):
    """A protocol can't be run on this data or with this submission. The message is the reason."""


@dataclass(frozen=True, eq=False)
class Pairing:
    """A named set of probes, and the gallery that it is matched with, if any."""

    name: str
    gallery: Ints
    probes: Ints


@dataclass(frozen=True, eq=False)
class Split:
    train: Ints
    pairings: list[Pairing]

    @property
    def gallery(self) -> Ints:
        return np.unique(np.concatenate([pairing.gallery for pairing in self.pairings]))

    @property
    def probes(self) -> Ints:
        return np.unique(np.concatenate([pairing.probes for pairing in self.pairings]))

    @property
    def test(self) -> Ints:
        return np.union1d(self.gallery, self.probes)

    def without_test(self, rows: Ints, probes: Ints) -> "Split":
        """Take `rows` out of the galleries and the probes, and `probes` out of the probes."""
        return Split(
            self.train,
            [
                Pairing(
                    pairing.name,
                    np.setdiff1d(pairing.gallery, rows),
                    np.setdiff1d(pairing.probes, np.union1d(rows, probes)),
                )
                for pairing in self.pairings
            ],
        )
