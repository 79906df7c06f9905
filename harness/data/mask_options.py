"""Reading a walk's masks as the user asked, with `--person` and `--align`."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import TypeVar

from ..arrays import Pixels
from .alignment import align_each, only_scale
from .recordings import MaskOptions, Recording

Picture = TypeVar("Picture")


def with_options(walk: Recording, options: MaskOptions) -> Recording:
    """Return a walk that is read with these options. One that comes aligned stays so."""
    if not walk.has_silhouettes:
        return walk
    if options.person == "black":
        walk = replace(
            walk,
            read=partial(_inverted, walk.read),
            footage=partial(_inverted_pairs, walk.footage) if walk.footage else None,
            colour=partial(_inverted_pairs, walk.colour) if walk.colour else None,
        )
    if options.align is None or walk.aligned:
        return walk
    if options.align:
        return replace(walk, align=align_each)
    return replace(walk, align=only_scale, aligned=True)


def _inverted(read: Callable[[], Iterable[Pixels]]) -> Iterator[Pixels]:
    return map(_invert, read())


def _inverted_pairs(
    read: Callable[[], Iterable[tuple[Picture, Pixels]]],
) -> Iterator[tuple[Picture, Pixels]]:
    return ((picture, _invert(mask)) for picture, mask in read())


def _invert(mask: Pixels) -> Pixels:
    return ~mask if mask.any() else mask  # A frame of one colour is blank, whichever that is.
