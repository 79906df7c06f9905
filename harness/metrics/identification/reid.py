"""Re-identification from a `[queries, gallery]` matrix of distances, in its three forms.

Subjects and cameras may be numbers or text. A query that is not `enrolled` has no true match in
the gallery, and is skipped.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ...arrays import Floats, Ints
from ...scenes import annotations
from ..scorecard import Scorecard, metric_name
from .matching import Matches, match_distances

FIRST_FRAME_RANKS = 5


def market(
    distances: Floats,
    query_subjects: ArrayLike,
    gallery_subjects: ArrayLike,
    *,
    cameras: tuple[ArrayLike, ArrayLike] | None = None,
    max_rank: int = 20,
) -> Matches:
    """Rank the gallery by Market-1501's rule: without items of the query's subject and camera.

    `cameras` holds the queries' cameras, and then the gallery's.
    """
    subjects = _codes(query_subjects, gallery_subjects)
    coded = None if cameras is None else _codes(*cameras)
    return match_distances(distances, *subjects, max_rank=max_rank, cameras=coded)


def single_shot(
    distances: Floats,
    query_subjects: ArrayLike,
    gallery_subjects: ArrayLike,
    *,
    cameras: tuple[ArrayLike, ArrayLike] | None = None,
    max_rank: int = 20,
) -> Matches:
    """Score as `market` does, but with the CMC of galleries that hold one item for each subject.

    It is the exact mean over all such galleries. AP is over the whole gallery, as in torchreid.
    """
    from .reid_single_shot import expected_cmc  # Every run imports this module, but few need Numba.

    matches = market(
        distances, query_subjects, gallery_subjects, cameras=cameras, max_rank=max_rank
    )
    gallery, queries = _codes(gallery_subjects, query_subjects)
    coded = None if cameras is None else _codes(*cameras)
    cmc = np.zeros_like(matches.cmc)
    for query in np.flatnonzero(matches.enrolled):
        own = gallery == queries[query]
        true = own if coded is None else own & (coded[1] != coded[0][query])
        row = distances[query]
        cmc[query] = expected_cmc(row[true], row[~own], gallery[~own], max_rank)
    return replace(matches, cmc=cmc)


def first_frame_splits(truth: pd.DataFrame) -> Iterator[tuple[Ints, Ints]]:
    """Yield the queries and the gallery of each clip that has any, as positions in `truth`.

    The gallery is the first frame with anyone in it, and the queries are their later crops.
    """
    people = annotations.people(truth.reset_index(drop=True))
    for _, clip in people[people["identity"] != ""].groupby("item"):
        first = clip["frame"] == clip["frame"].min()
        later = ~first & clip["identity"].isin(clip["identity"][first])
        # A gallery of one can't be got wrong.
        if first.sum() > 1 and later.any():
            yield clip.index[later].to_numpy(), clip.index[first].to_numpy()


def first_frame(
    distances: Floats, query_identities: ArrayLike, gallery_identities: ArrayLike
) -> Matches:
    """Score one of `first_frame_splits`."""
    return market(distances, query_identities, gallery_identities, max_rank=FIRST_FRAME_RANKS)


def add_reid(
    card: Scorecard, form: str, matches: Sequence[Matches], subjects: Ints, ranks: Sequence[int]
) -> list[tuple[float, float]]:
    """Pool clips' queries into `rankN/FORM` and `map/FORM`, and return the points of their CMC.

    `subjects` gives each query's place in `card.subjects`, clip after clip.
    """
    if not any(each.enrolled.any() for each in matches):
        return []
    enrolled = np.concatenate([each.enrolled for each in matches])
    cmc, ap = np.concatenate([m.cmc for m in matches]), np.concatenate([m.ap for m in matches])
    for name, credit in [*((f"rank{rank}", cmc[:, rank - 1]) for rank in ranks), ("map", ap)]:
        card.add_rate(metric_name(name, form), credit, enrolled * 1.0, subjects)
    return list(enumerate(cmc[enrolled].mean(axis=0).tolist(), 1))


def _codes(first: ArrayLike, second: ArrayLike) -> tuple[Ints, Ints]:
    sides = np.asarray(first), np.asarray(second)
    codes = pd.factorize(np.concatenate(sides))[0]
    return codes[: len(sides[0])], codes[len(sides[0]) :]
