"""Ranking a gallery that a user gives as arrays."""

import warnings
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ...arrays import Floats
from ...errors import GaitbenchError
from ..identification.labels import find_junk
from ..identification.matching import EmbeddingSpace, match_distances
from ..plugins.trials import GallerySearch, RankingTrials
from ..verification.collectors import MatchCollector, ScoreCollector
from .checks import encode, labels, numbers


@dataclass(frozen=True, eq=False)
class EmbeddingDistances:
    """The distances between two sets of embeddings. Pass it where a matrix of distances goes.

    The ranks are exact, and the matrix is never held in memory.

    Args:
        probes: The probes' embeddings, as `[probes, channels]` or `[probes, parts, channels]`.
            OpenGait's are `[walks, channels, parts]`, so swap their last two axes.
        gallery: The gallery's embeddings, with the same parts and channels.
        metric: "euclidean" or "cosine". With several parts, the distance is the mean over them.

    Example:
        >>> from gaitbench.metrics import EmbeddingDistances, cmc
        >>> distances = EmbeddingDistances([[0.0, 1.0]], [[0.0, 0.9], [5.0, 5.0]])
        >>> cmc(distances, ["ann"], ["ann", "bob"], max_rank=2).tolist()
        [1.0, 1.0]
    """

    probes: ArrayLike
    gallery: ArrayLike
    metric: str = "euclidean"


class ArraySearch:
    """Checked probes and a gallery. The gallery's rows come first, and then the probes'."""

    def __init__(
        self,
        distances: ArrayLike | EmbeddingDistances,
        subjects: tuple[ArrayLike, ArrayLike],
        cameras: tuple[ArrayLike | None, ArrayLike | None],
    ) -> None:
        self._embeddings: Floats | None = None
        if isinstance(distances, EmbeddingDistances):
            probes, gallery = _embeddings(distances)
            self._embeddings, self._metric = np.concatenate([gallery, probes]), distances.metric
            sizes = len(probes), len(gallery)
        else:
            self._matrix = numbers(distances, "distances", "[probes, gallery]", (2,))
            sizes = self._matrix.shape[0], self._matrix.shape[1]
        if 0 in sizes:
            raise GaitbenchError(
                f"There are {sizes[0]} probes and {sizes[1]} gallery walks. Give some of each."
            )
        self._gallery, self._probes = np.split(np.arange(sum(sizes)), [sizes[1]])
        self._walks = pd.DataFrame({"subject": _both_sides(subjects, "subjects", sizes)})
        self._subjects, self.subject_names = encode(self._walks["subject"].to_numpy(str))
        self._cameras = None
        if (cameras[0] is None) != (cameras[1] is None):
            raise GaitbenchError("Give both `probe_cameras` and `gallery_cameras`, or neither.")
        if cameras[0] is not None:
            self._walks["camera"] = _both_sides(cameras, "cameras", sizes)
            self._cameras = encode(self._walks["camera"].to_numpy(str))[0]
            self._leave_out_junk()
        if len(np.unique(self._subjects[self._gallery])) < 2:
            raise GaitbenchError(
                "The gallery has only one subject, so no probe can be wrong. Add other subjects."
            )

    def _leave_out_junk(self) -> None:
        subjects = self._walks["subject"].to_numpy(str)
        junk, note = find_junk(subjects[self._gallery], subjects[self._probes])
        if note:
            warnings.warn(note, stacklevel=4)
        if junk.any():
            self._gallery = self._gallery[~junk]
            if self._embeddings is None:
                self._matrix = self._matrix[:, ~junk]

    def trials(self, max_rank: int, collector: MatchCollector | None = None) -> RankingTrials:
        """Rank the gallery for every probe."""
        if not isinstance(max_rank, Integral) or max_rank < 1:
            raise GaitbenchError(f"`max_rank` must be a whole number from 1, not {max_rank!r}.")
        probes, gallery, subjects = self._probes, self._gallery, self._subjects
        options: dict[str, Any] = {"max_rank": max_rank, "collector": collector}
        if self._embeddings is None:
            cameras = self._cameras
            sides = None if cameras is None else (cameras[probes], cameras[gallery])
            matches = match_distances(
                self._matrix, subjects[probes], subjects[gallery], cameras=sides, **options
            )
            nearest = matches.nearest
            matches = replace(matches, nearest=np.where(nearest < 0, -1, gallery[nearest]))
        else:
            matches = EmbeddingSpace(self._embeddings, self._metric).match(
                probes, gallery, subjects, cameras=self._cameras, retrieval=True, **options
            )
        if not matches.enrolled.any():
            other = "" if self._cameras is None else " from another camera"
            first = self._walks["subject"].iloc[[probes[0], gallery[0]]].tolist()
            raise GaitbenchError(
                f"No probe has a gallery walk of its own subject{other}. The first probe is of "
                f"{first[0]!r}, and the first gallery walk of {first[1]!r}. Check the labels."
            )
        search = GallerySearch(probes, gallery, matches)
        return RankingTrials([search], subjects, walks=self._walks, embeddings=self._embeddings)

    def counted_trials(self, max_rank: int, unenrolled: str | None) -> RankingTrials:
        """Return the trials that a score counts. Unless the user chose, warn of unenrolled ones."""
        if unenrolled not in (None, "miss", "skip"):
            raise GaitbenchError(f'`unenrolled` must be "miss" or "skip", not {unenrolled!r}.')
        trials = self.trials(max_rank)
        if unenrolled is None and (count := int((~trials.enrolled).sum())):
            warnings.warn(
                f"{count:,} of the {len(trials):,} probes have no true match in the gallery. They "
                "count as misses in CMC and rank-k, and mAP and mINP leave them out. To choose, "
                'pass unenrolled="miss" or unenrolled="skip".',
                stacklevel=3,
            )
        return trials[trials.enrolled] if unenrolled == "skip" else trials

    def collected(self) -> ScoreCollector:
        """Return the distances of all pairs, as one probe set with an empty name."""
        collector = ScoreCollector(self._subjects[self._gallery])
        self.trials(1, collector.of({"": np.ones(len(self._probes), bool)}))
        return collector


def _embeddings(given: EmbeddingDistances) -> tuple[Floats, Floats]:
    shape = "[walks, channels] or [walks, parts, channels]"
    probes, gallery = (
        numbers(getattr(given, side), side, shape, (2, 3)) for side in ("probes", "gallery")
    )
    if probes.shape[1:] != gallery.shape[1:]:
        raise GaitbenchError(
            f"The shape of `probes` is {probes.shape}, and that of `gallery` is {gallery.shape}. "
            "Only their first numbers may differ."
        )
    return (probes, gallery) if probes.ndim == 3 else (probes[:, None], gallery[:, None])


def _both_sides(sides: tuple[Any, Any], name: str, sizes: tuple[int, int]) -> Any:
    probes = labels(sides[0], f"probe_{name}", sizes[0], "probes")
    return np.concatenate([labels(sides[1], f"gallery_{name}", sizes[1], "gallery walks"), probes])
