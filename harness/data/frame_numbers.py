"""The numbers of a walk's frames, by which its inputs are matched with each other."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from ..arrays import Bools, Ints


@dataclass(frozen=True, eq=False)
class Numbering:
    """The numbers of one input's frames at their source.

    Attributes:
        numbers: The number of every frame, rising.
        kept: Which of them are in the store. The others were blank.
        named: Whether the numbers come from file names. If not, they count the frames from 0.
    """

    numbers: Ints
    kept: Bools
    named: bool

    def encoded(self) -> bytes:
        steps = np.diff(self.numbers, prepend=0)
        return zlib.compress(np.concatenate([[self.named], steps, self.kept]).astype("<i8").data)

    def described(self) -> str:
        span = f"numbered {self.numbers[0]} to {self.numbers[-1]}" if self.named else "unnumbered"
        return f"{len(self.numbers):,} frames, {span}"


def numbered(kept: Sequence[bool] | Bools, numbers: Sequence[int] | None = None) -> Numbering:
    """Number frames as their files are, or else from 0."""
    flags = np.array(kept, bool)
    if numbers is None or len(numbers) != len(flags) or max(numbers, default=0) >= 2**62:
        return Numbering(np.arange(len(flags)), flags, named=False)
    return Numbering(np.array(numbers, np.int64), flags, named=True)


def decode_numbering(data: bytes) -> Numbering:
    values = np.frombuffer(zlib.decompress(data), "<i8")
    steps, kept = values[1:].reshape(2, -1)
    return Numbering(steps.cumsum(), kept.astype(bool), bool(values[0]))


def in_step(inputs: Sequence[Numbering]) -> tuple[Ints, list[Ints]] | None:
    """Return the numbers of the frames that all inputs have, and their places in each one's store.

    Named frames are matched by number. Others can only be matched by place, which needs sources
    of one length. None says that the inputs can't be matched, or share no frame.
    """
    if all(each.named for each in inputs):
        held = [each.numbers[each.kept] for each in inputs]
    elif len({len(each.numbers) for each in inputs}) == 1:
        numbers = max(inputs, key=lambda each: each.named).numbers
        held = [numbers[each.kept] for each in inputs]
    else:
        return None
    shared = reduce(lambda some, more: some[np.isin(some, more, assume_unique=True)], held)
    return (shared, [own.searchsorted(shared) for own in held]) if len(shared) else None


def shared_numbering(inputs: Sequence[Numbering]) -> Numbering | None:
    """Return a numbering that keeps the frames that all inputs have, or None as `in_step` does."""
    step, first = in_step(inputs), max(inputs, key=lambda each: each.named)
    return Numbering(first.numbers, np.isin(first.numbers, step[0]), first.named) if step else None
