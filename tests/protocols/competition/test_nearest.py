import numpy as np
import pytest

from gaitbench.harness.metrics.distances.distance import Distance
from gaitbench.harness.metrics.identification.nearest import nearest, nearest_given

RNG = np.random.default_rng(0)
EMBEDDINGS = {
    "plain": RNG.normal(size=(400, 2, 8)).astype(np.float32),
    "tied": RNG.integers(0, 2, (400, 1, 6)).astype(np.float32),
    "too close for float32": RNG.integers(0, 2, (400, 1, 4)) + RNG.normal(size=(400, 1, 4)) * 1e-9,
    "constant": np.zeros((400, 1, 3), np.float32),
}


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("name", EMBEDDINGS)
def test_the_lists_are_those_of_sorting_every_exact_distance(name, metric):
    distance, probes, gallery = Distance(EMBEDDINGS[name], metric), np.r_[:300], np.r_[399:299:-1]
    matrix = distance.exact(probes.repeat(100), np.tile(gallery, 300)).reshape(300, 100)
    for count in (1, 7, 200):
        expected = []
        for row in matrix:
            order = row.argsort(kind="stable")
            ahead = row[order].searchsorted(row[order])
            expected.append((order[ahead < count].tolist(), ahead[ahead < count].tolist()))
        assert list(nearest(distance, probes, gallery, count)) == expected
        assert list(nearest_given(matrix, count)) == expected
