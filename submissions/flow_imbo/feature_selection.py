"""Feature selection: first the paper's fusion rule, and then the butterfly search."""

from collections.abc import Iterator

import numpy as np

from gaitbench.submissions.flow_imbo.butterfly_search import search
from gaitbench.submissions.flow_imbo.neighbour_error import NeighbourError

VALIDATION_SHARE = 0.3


def density(values: np.ndarray, mean: float, spread: float) -> np.ndarray:
    """Return the paper's S(f), which is the normal density."""
    precision = 1 / spread**2
    return np.sqrt(precision / (2 * np.pi)) * np.exp(-precision * (values - mean) ** 2 / 2)


def fusion_mask(features: np.ndarray) -> np.ndarray:
    """Return a mask of the columns of `[frames, features]` whose mean f has S(f) >= f.

    If no column passes, all are kept.
    """
    means, spread = features.mean(axis=0, dtype=float), float(features.std(dtype=float))
    passed = density(means, means.mean(), spread) >= means if spread else np.zeros(len(means), bool)
    return passed if passed.any() else ~passed


def validation_frames(walks: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a mask of the frames of 30% of the walks.

    It takes whole walks, because neighbouring frames are almost the same.
    """
    distinct = np.unique(walks)
    return np.isin(walks, rng.permutation(distinct)[: round(VALIDATION_SHARE * len(distinct))])


def butterfly_masks(
    features: np.ndarray,
    targets: np.ndarray,
    walks: np.ndarray,
    rng: np.random.Generator,
    members: int,
    generations: int,
) -> Iterator[tuple[np.ndarray, float]]:
    """Yield the best mask of features so far, and its validation error, for each generation.

    It yields nothing if there is only one walk, because there is then nothing to validate on.
    """
    held = validation_frames(walks, rng)
    if not held.any():
        return
    error = NeighbourError(features, targets, held)
    deviation = float(np.abs(features - features.mean()).mean())

    def cost(position: np.ndarray, to_beat: float) -> float:
        return error(position > 0.5, to_beat)

    for position, found in search(cost, features.shape[1], deviation, rng, members, generations):
        if (position > 0.5).any():
            yield position > 0.5, found
