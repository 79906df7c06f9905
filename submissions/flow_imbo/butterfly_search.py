"""Improved monarch butterfly optimisation (IMBO), a population search.

The paper changes the original method in two ways. A child replaces its parent only if its cost is
strictly lower. The flight step subtracts the features' mean deviation, in place of 0.5.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

MIGRATION_RATIO = 5 / 12
"""The paper's p: the share of the population in land 1, and the chance of copying from it."""
PERIOD = 1.2
ADJUSTING_RATE = 5 / 12
MAX_STEP = 1.0
MEAN_FLIGHT = 400

Cost = Callable[[np.ndarray, float], float]
"""Takes a position and a cost to beat, and returns the position's cost.

If the position can't win, it may stop early and return any value that is not below that cost.
"""


class RandomDraws(NamedTuple):
    """All the random numbers of one generation. Each array is `[members, width]`."""

    choice: np.ndarray
    first_land: np.ndarray
    second_land: np.ndarray
    adjustment: np.ndarray
    flight: np.ndarray

    @classmethod
    def draw(cls, rng: np.random.Generator, members: int, width: int) -> "RandomDraws":
        shape, border = (members, width), math.ceil(members * MIGRATION_RATIO)
        return cls(
            rng.random(shape),
            rng.integers(border, size=shape),
            rng.integers(border, members, shape),
            rng.random(shape),
            rng.standard_cauchy(shape) * np.ceil(rng.exponential(MEAN_FLIGHT, (members, 1))),
        )


def search(
    cost: Cost,
    width: int,
    deviation: float,
    rng: np.random.Generator,
    members: int = 30,
    generations: int = 200,
) -> Iterator[tuple[np.ndarray, float]]:
    """Yield the best position in [0, 1]^width and its cost, at the start and after each generation.

    Costs are never negative, so the search stops early at a cost of zero.
    """
    positions = rng.random((members, width))
    costs = np.array([cost(position, math.inf) for position in positions], float)
    for generation in range(1, generations + 2):
        order = np.argsort(costs, kind="stable")
        positions, costs = positions[order], costs[order]
        yield positions[0].copy(), float(costs[0])
        if generation > generations or costs[0] == 0:
            return
        draws = RandomDraws.draw(rng, members, width)
        for member, child in enumerate(children(positions, generation, deviation, draws)):
            if (found := cost(child, costs[member])) < costs[member]:
                positions[member], costs[member] = child, found


def children(
    positions: np.ndarray, generation: int, deviation: float, draws: RandomDraws
) -> np.ndarray:
    """Return a child for each position. `positions` is `[members, width]`, with the best first.

    Land 1 uses the migration operator, and land 2 uses the adjusting operator.
    """
    border = math.ceil(len(positions) * MIGRATION_RATIO)
    from_first = np.take_along_axis(positions, draws.first_land, axis=0)
    from_second = np.take_along_axis(positions, draws.second_land, axis=0)
    migrated = np.where(PERIOD * draws.choice <= MIGRATION_RATIO, from_first, from_second)
    step = MAX_STEP / generation**2 * (draws.flight - deviation)
    flown = from_second + step * (draws.adjustment > ADJUSTING_RATE)
    adjusted = np.where(draws.choice <= MIGRATION_RATIO, positions[0], flown)
    return np.concatenate([migrated[:border], adjusted[border:]]).clip(0, 1)
