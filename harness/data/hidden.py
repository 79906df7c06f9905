"""The pixels of a walk where someone else was seen, which a model reads as `walk.hidden`.

No data set stores them. A walk that is taken from a scene may carry them, and any other has none.
"""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from ..arrays import Bools, Ints
from ..hashing import fingerprint
from .packed_walk import PackedWalk, pack

HIDDEN = "hidden"


@dataclass(frozen=True, slots=True)
class PackedHidden:
    """Hidden pixels as a `PackedInput`, in squares. None is for a model that didn't list them."""

    gives: ClassVar = (HIDDEN,)

    squares: PackedWalk | None

    @property
    def nbytes(self) -> int:
        return self.squares.nbytes if self.squares else 0

    def unpack(self, name: str, frames: Ints) -> Any:
        if self.squares is None:
            raise AttributeError('This walk has no hidden. List "hidden" in the model\'s `inputs`.')
        return self.squares.unpack(self.squares.height)[frames] > 0


def with_hidden(walk: PackedWalk, hidden: Bools) -> PackedWalk:
    """Return a walk that carries `[frames, height, height]` hidden pixels, if any is set."""
    if not hidden.any():
        return walk
    squares = pack(hidden.view(np.uint8))
    digest = fingerprint(walk.digest, HIDDEN, squares.digest)
    return replace(walk, digest=digest, inputs={HIDDEN: PackedHidden(squares)})
