"""Slow, obvious versions of the flow and the butterfly search."""

import math

import numpy as np
from scipy.ndimage import correlate
from scipy.spatial.distance import cdist

from gaitbench.submissions.flow_imbo.butterfly_search import RandomDraws

NEIGHBOURS = np.array([[1, 2, 1], [2, 0, 2], [1, 2, 1]]) / 12


def horn_schunck(first, second, smoothness=1.0, iterations=100):
    cube = np.pad(np.array([first, second], float), [(0, 0), (0, 1), (0, 1)], "edge")
    corners = np.lib.stride_tricks.sliding_window_view(cube, (2, 2, 2))[0]
    it, iy, ix = (np.diff(corners, axis=axis).mean(axis=(2, 3, 4)) for axis in (2, 3, 4))
    u = v = np.zeros(first.shape)
    for _ in range(iterations):
        u, v = correlate(u, NEIGHBOURS, mode="nearest"), correlate(v, NEIGHBOURS, mode="nearest")
        r = (ix * u + iy * v + it) / (smoothness**2 + ix**2 + iy**2)
        u, v = u - ix * r, v - iy * r
    return np.stack([u, v])


def neighbour_error(features, targets, held, chosen):
    if not chosen.any():
        return 1.0
    distances = cdist(features[held][:, chosen], features[~held][:, chosen], "sqeuclidean")
    return np.mean(targets[~held][distances.argmin(axis=1)] != targets[held])


def search(cost, width, deviation, rng, members=30, generations=200):
    """Return the best position, and the best cost at first and after each generation."""
    flock = [(cost(position), position) for position in rng.random((members, width))]
    flock.sort(key=lambda member: member[0])
    history, p = [flock[0][0]], 5 / 12
    for t in range(1, generations + 1):
        draws, parents = RandomDraws.draw(rng, members, width), [position for _, position in flock]
        for i in range(members):
            child = np.empty(width)
            for k in range(width):
                if i < math.ceil(members * p):
                    land = draws.first_land if 1.2 * draws.choice[i, k] <= p else draws.second_land
                    child[k] = parents[land[i, k]][k]
                elif draws.choice[i, k] <= p:
                    child[k] = parents[0][k]
                else:
                    child[k] = parents[draws.second_land[i, k]][k]
                    if draws.adjustment[i, k] > 5 / 12:
                        child[k] += 1 / t**2 * (draws.flight[i, k] - deviation)
            child = child.clip(0, 1)
            if (found := cost(child)) < flock[i][0]:
                flock[i] = found, child
        flock.sort(key=lambda member: member[0])
        history.append(flock[0][0])
    return flock[0][1], history
