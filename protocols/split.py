"""A protocol's training set, galleries and probes, as rows of a table of walks."""

from dataclasses import dataclass

import numpy as np

from ..harness.arrays import Ints
from ..harness.errors import GaitbenchError

NO_ROWS: Ints = np.zeros(0, dtype=np.int64)


class InapplicableError(GaitbenchError):
    """A protocol can't be run on this data or with this submission.

    The message is the reason, and follows "Can't score PROTOCOL: ". A protocol that the user chose
    by a pattern is skipped, and one that they named fails.

    Example:
        ```python
        raise InapplicableError("it needs two views, and this data has one")
        ```
    """


@dataclass(frozen=True, eq=False)
class Pairing:
    """A named set of probes, and the gallery that it is matched with, which may be empty."""

    name: str
    gallery: Ints
    probes: Ints


@dataclass(frozen=True, eq=False)
class Split:
    """The walks that a protocol uses, as sorted positions in the table of walks.

    Attributes:
        train: The walks to train on.
        pairings: For each probe set, its `name`, its `probes` and its `gallery`.

    Example:
        ```python
        for pairing in split.pairings:
            subjects = walks["subject"].iloc[pairing.probes]
            embeddings = outputs[0].read()[split.test.searchsorted(pairing.probes)]
        ```
    """

    train: Ints
    pairings: list[Pairing]

    @property
    def gallery(self) -> Ints:
        """The walks in any gallery."""
        return np.unique(np.concatenate([NO_ROWS, *(each.gallery for each in self.pairings)]))

    @property
    def probes(self) -> Ints:
        """The walks in any probe set."""
        return np.unique(np.concatenate([NO_ROWS, *(each.probes for each in self.pairings)]))

    @property
    def test(self) -> Ints:
        """The walks in any gallery or probe set."""
        return np.union1d(self.gallery, self.probes)

    def sides_apart(self) -> tuple[Ints, "Split"]:
        """Return the gallery's rows followed by the probes', and the test split of that list."""
        gallery, probes = self.gallery, self.probes
        pairings = [
            Pairing(
                pairing.name,
                np.searchsorted(gallery, pairing.gallery),
                np.searchsorted(probes, pairing.probes) + len(gallery),
            )
            for pairing in self.pairings
        ]
        return np.concatenate([gallery, probes]), Split(NO_ROWS, pairings)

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
