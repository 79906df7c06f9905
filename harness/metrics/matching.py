"""Exact ranks of probes against a gallery."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Bools, Floats, Ints
from . import credit


@dataclass(frozen=True)
class Matches:
    enrolled: Bools
    cmc: Floats
    nearest: Ints
    ap: Floats
    inp: Floats


class Space:
    def __init__(self, embeddings: Floats, metric: str, *, device: str | None = None) -> None:
        self.embeddings, self.metric = embeddings, metric

    def match(
        self,
        probe_rows: Ints,
        gallery_rows: Ints,
        subjects: Ints,
        *,
        max_rank: int = 20,
        cameras: Ints | None = None,
        retrieval: bool = False,
    ) -> Matches:
        count = len(probe_rows)
        ahead, tied, true = np.zeros((3, count), np.int64)
        ap, inp = np.zeros((2, count))
        nearest = np.full(count, -1)
        gallery = np.asarray(self.embeddings[gallery_rows], np.float64)
        for i, row in enumerate(probe_rows):
            distance = self._distances(np.asarray(self.embeddings[row], np.float64), gallery)
            same, rows = subjects[gallery_rows] == subjects[row], np.asarray(gallery_rows)
            if cameras is not None:
                keep = ~(same & (cameras[gallery_rows] == cameras[row]))
                distance, same, rows = distance[keep], same[keep], rows[keep]
            if len(rows):
                nearest[i] = rows[distance == distance.min()].min()
            if same.any():
                best = distance[same].min()
                ahead[i], tied[i] = (distance < best).sum(), (distance[~same] == best).sum()
                true[i] = (distance[same] == best).sum()
                ranks = np.flatnonzero(same[np.lexsort((same, distance))]) + 1
                ap[i] = np.mean(np.arange(1, len(ranks) + 1) / ranks)
                inp[i] = len(ranks) / ranks[-1]
        cmc = credit.cmc(ahead, tied, true, max_rank) * (true > 0)[:, None]
        return Matches(true > 0, cmc, nearest, ap, inp)

    def _distances(self, probe: Floats, gallery: Floats) -> Floats:
        if self.metric == "euclidean":
            return np.asarray(np.linalg.norm(gallery - probe, axis=-1).mean(-1))
        lengths = np.linalg.norm(gallery, axis=-1) * np.linalg.norm(probe, axis=-1)
        return np.asarray(1 - ((gallery * probe).sum(-1) / np.where(lengths, lengths, 1)).mean(-1))
