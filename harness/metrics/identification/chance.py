"""What a random order of the gallery scores, on average."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...arrays import Floats, Ints
from . import cmc_map
from .labels import Labels


@dataclass(frozen=True)
class RandomRanking:
    """Each trial's numbers of true matches and of impostors. The arrays may have any shape."""

    true: Ints
    impostors: Ints

    @classmethod
    def of(cls, probes: Ints, gallery: Ints, subjects: Ints, cameras: Ints | None = None) -> Self:
        """Count them for some probes in one gallery. Both are rows of `subjects` and `cameras`."""
        owner, _, kept = Labels(gallery, subjects, cameras).same_subject(probes)
        true, own = (np.bincount(each, minlength=len(probes)) for each in (owner[kept], owner))
        return cls(true, len(gallery) - own)

    def credit(self, metric: str) -> Floats:
        """Return each trial's expected credit in `map`, `minp`, or a rank such as `rank5`."""
        # A random order is one big tie, and few trials differ in their counts.
        step = int(self.impostors.max(initial=0)) + 1
        codes, inverse = np.unique(self.true * step + self.impostors, return_inverse=True)
        true, impostors = np.divmod(codes, step)
        (enrolled,) = np.nonzero(true)
        ties = cmc_map.Ties(enrolled, np.zeros_like(enrolled), impostors[enrolled], true[enrolled])
        if metric == "map":
            credit = cmc_map.average_precision(ties, len(codes))
        elif metric == "minp":
            credit = cmc_map.inverse_negative_penalty(ties, len(codes))
        else:
            credit = cmc_map.cmc(ties, len(codes), int(metric.removeprefix("rank")))[:, -1]
        return credit[inverse].reshape(self.true.shape)
