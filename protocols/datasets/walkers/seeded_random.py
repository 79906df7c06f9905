"""Random generators that are seeded by their purpose, so the order of use changes nothing."""

import hashlib

import numpy as np
from numpy.random import Generator


def stream(seed: int, *names: str | int) -> Generator:
    """Return the generator of one named thing, such as `("build", 7)`."""
    digest = hashlib.blake2b("/".join(map(str, (seed, *names))).encode(), digest_size=16).digest()
    return np.random.default_rng(int.from_bytes(digest))


def around(rng: Generator, mean: float, spread: float) -> float:
    """Draw from a normal distribution without its tails, which would hold impossible people."""
    return mean + spread * min(max(rng.standard_normal(), -2.2), 2.2)
