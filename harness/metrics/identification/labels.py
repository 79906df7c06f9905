"""Which gallery walks are a probe's true matches, and which are junk."""

import numpy as np
from numpy.typing import NDArray

from ...arrays import Bools, Ints

JUNK = "-1"
"""The subject of the gallery items that Market-1501 leaves out of every ranking."""


def find_junk(gallery: NDArray[np.str_], probes: NDArray[np.str_]) -> tuple[Bools, str]:
    """Apply Market-1501's rule to subjects. Return which gallery walks are junk, and a note.

    Junk is never searched for. So if a probe has its label, that is a real person's.
    """
    junk = gallery == JUNK
    if not junk.any():
        return junk, ""
    if JUNK in probes:
        note = "Subject -1 is scored as a person, and not left out as junk, since it has probes."
        return np.zeros_like(junk), note
    return junk, (
        f"The scores leave out {junk.sum():,} of the {len(junk):,} gallery walks. "
        "Their subject is -1, which is junk by Market-1501's rule."
    )


class Labels:
    """The subject and camera of every row, with an index of one gallery by subject."""

    def __init__(self, gallery: Ints, subjects: Ints, cameras: Ints | None) -> None:
        self._gallery, self._subjects, self._cameras = gallery, subjects, cameras
        self._order = np.argsort(subjects[gallery], kind="stable")
        self._sorted = subjects[gallery[self._order]]

    def same_subject(self, probes: Ints) -> tuple[Ints, Ints, Bools]:
        """Return the (probe, walk) pairs of one subject, and which pass the camera filter."""
        start = np.searchsorted(self._sorted, self._subjects[probes], "left")
        counts = np.searchsorted(self._sorted, self._subjects[probes], "right") - start
        probe = np.repeat(np.arange(len(probes)), counts)
        walk = self._order[np.arange(len(probe)) + (start + counts - np.cumsum(counts))[probe]]
        if self._cameras is None:
            return probe, walk, np.ones(len(probe), bool)
        return probe, walk, self._cameras[probes[probe]] != self._cameras[self._gallery[walk]]
