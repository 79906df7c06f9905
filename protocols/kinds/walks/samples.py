"""The walks or frames that a classification protocol trains and tests on."""

from dataclasses import dataclass

import numpy as np

from ....harness.arrays import Ints


@dataclass(frozen=True, eq=False)
class Samples:
    """Whole walks, or with `frames`, some frames of each."""

    rows: Ints
    frames: list[Ints] | None = None

    def each_row(self) -> Ints:
        """Return the row that each sample comes from."""
        if self.frames is None:
            return self.rows
        return np.repeat(self.rows, [len(chosen) for chosen in self.frames])

    def names(self, walks: list[str]) -> list[str]:
        """Return the samples' names, given those of their walks."""
        if self.frames is None:
            return walks
        return [f"{w}#{k}" for w, chosen in zip(walks, self.frames, strict=True) for k in chosen]


def draw_frames(
    sides: tuple[Ints, Ints], lengths: Ints, classes: Ints, share: float | None, most: int
) -> tuple[Samples, Samples]:
    """Draw at most `most` frames of each class, for training and for testing, with a fixed seed.

    With `share`, each frame goes to training with that probability, and otherwise to testing.
    """
    starts = np.cumsum(lengths) - lengths
    row_of = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)
    rng = np.random.default_rng(0)
    priority = rng.random(len(row_of))
    trains = rng.random(len(row_of)) < share if share else None

    def draw(rows: Ints, training: bool) -> Samples:
        allowed = np.isin(row_of, rows)
        frames = np.flatnonzero(allowed if trains is None else allowed & (trains == training))
        frames = frames[np.lexsort((priority[frames], classes[row_of[frames]]))]
        codes = classes[row_of[frames]]
        frames = np.sort(frames[np.arange(len(frames)) - np.searchsorted(codes, codes) < most])
        used, firsts = np.unique(row_of[frames], return_index=True)
        return Samples(used, np.split(frames - starts[row_of[frames]], firsts[1:])[: len(used)])

    return draw(sides[0], True), draw(sides[1], False)
