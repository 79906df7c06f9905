import numpy as np
import pytest

from gaitbench import GaitbenchError
from gaitbench.harness.metrics.distances.distance import DISTANCES, Distance


@pytest.mark.parametrize("metric", DISTANCES)
def test_embeddings_whose_squares_round_to_zero_are_refused_and_zeros_are_not(metric):
    embeddings = np.array([[[0.0, 0.0]], [[-3.0, 0.0]], [[0.0, -4.0]]])
    assert Distance(embeddings * 1e-100, metric).exact(np.array([1]), np.array([2])) > 0
    with pytest.raises(GaitbenchError, match="between 1e-100 and 1e100"):
        Distance(embeddings * 1e-170, metric)
