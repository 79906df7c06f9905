"""What a probe earns from the places of its true matches, when ties are broken at random."""

import numpy as np

from ..arrays import Floats, Ints


def cmc(ahead: Ints, tied: Ints, true: Ints, max_rank: int) -> Floats:
    """Return [probes, max_rank]: the chance of a true match at each rank or before it.

    `ahead` impostors are nearer than a probe's nearest true match, which shares its distance with
    `tied` impostors and is one of `true` such matches.
    """
    draw = np.arange(max_rank) - ahead[:, None]
    drawing = (draw >= 0) & (draw <= tied[:, None])
    hit = np.where(drawing, true[:, None] / np.maximum((tied + true)[:, None] - draw, 1), 0.0)
    missed_so_far = np.ones_like(hit)
    missed_so_far[:, 1:] = np.cumprod(1 - hit[:, :-1], axis=1)
    return np.where(draw >= tied[:, None], 1.0, np.cumsum(hit * missed_so_far, axis=1))
