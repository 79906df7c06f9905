from collections import Counter
from itertools import permutations

import numpy as np
import pytest
import torch

from gaitbench.distributed import PKSampler, triplet_loss


def test_batches_are_balanced_and_repeat_only_where_a_class_is_small():
    targets = np.random.default_rng(0).permutation([0] * 9 + [2] * 5 + [3] * 2 + [7] * 4)
    batches, seen = PKSampler(targets, p=3, k=4), set()
    for seed in range(40):
        drawn = batches.draw(np.random.default_rng(seed))
        assert list(Counter(targets[drawn]).values()) == [4, 4, 4]
        assert all(n == 1 + (targets[index] == 3) for index, n in Counter(drawn).items())
        seen.update(drawn)
    assert seen == set(range(20))


def test_a_batch_takes_every_class_where_there_are_few():
    drawn = PKSampler(np.array([1, 0]), p=8, k=2).draw(np.random.default_rng(0))
    assert sorted(drawn) == [0, 0, 1, 1]


@pytest.mark.parametrize("offset", [0, 1000])
def test_triplet_loss_is_the_mean_of_the_triplets_that_miss_the_margin(offset):
    torch.manual_seed(0)
    embeddings, targets = torch.randn(27, 2, 5) + offset, [0] * 12 + [1] * 10 + [2] * 4 + [3]
    means = []
    for part in embeddings.double().unbind(1):
        apart = (part[:, None] - part).norm(dim=2).tolist()
        losses = [
            apart[a][p] - apart[a][n] + 0.2
            for a, p, n in permutations(range(27), 3)
            if targets[a] == targets[p] != targets[n]
        ]
        means.append(np.mean([loss for loss in losses if loss > 0]))
    with torch.autocast("cpu"):
        loss = triplet_loss(embeddings, torch.tensor(targets))
    assert loss.item() == pytest.approx(np.mean(means), rel=1e-4)


@pytest.mark.parametrize(
    ("targets", "expected"), [([0, 1] * 16, 0.2), ([0] * 32, 0), (list(range(32)), 0)]
)
def test_identical_embeddings_and_batches_without_triplets_have_gradients(targets, expected):
    embeddings = torch.ones(32, 3, requires_grad=True)
    loss = triplet_loss(embeddings, torch.tensor(targets))
    loss.backward()
    assert loss.item() == pytest.approx(expected)
    assert embeddings.grad.isfinite().all()
