"""Which gallery walks are a probe's true matches."""

import numpy as np

from ...arrays import Bools, Ints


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
