"""A kind of protocol. A protocol file uses it with `kind = "one-shot"`."""

import numpy as np
from pydantic import Field

from gaitbench.extend import ProbeKind, Selection
from gaitbench.metrics import ranking_trials


class OneShot(ProbeKind):
    """Identification with only one gallery walk of each subject, which is drawn at random."""

    gallery: Selection
    draws: int = Field(default=10, ge=1)

    def score_probes(self, probes, gallery, embeddings):
        rng, first, in_five = np.random.default_rng(0), [], []
        for _ in range(self.draws):
            enrolled = gallery.groupby("subject").sample(1, random_state=rng)
            distances = embeddings.distances(probes, enrolled)
            trials = ranking_trials(distances, probes["subject"], enrolled["subject"])
            first.append(trials.found_by(1))
            in_five.append(trials.found_by(5))
        return {"rank1": np.mean(first, axis=0), "rank5": np.mean(in_five, axis=0)}
