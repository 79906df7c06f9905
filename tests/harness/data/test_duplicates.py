from contextlib import closing
from itertools import combinations

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from gaitbench.harness.data.duplicates import FrameIndex
from gaitbench.protocols.datasets import add
from tests.harness.data.trees import figure, walk_files, write


@given(st.lists(st.lists(st.integers(0, 9), min_size=1, max_size=6), max_size=8))
def test_duplicates_are_those_that_comparing_every_pair_finds(walks):
    expected = []
    for (first, a), (second, b) in combinations(enumerate(walks), 2):
        shared = [(sum(frame in y for frame in x), len(x)) for x, y in ((a, b), (b, a))]
        if copied := [count for count, length in shared if count > length / 2]:
            expected.append([first, second, max(copied)])
    with closing(FrameIndex(":memory:")) as index:
        for row, walk in enumerate(walks):
            index.add(row, ~np.array(walk, np.uint64))
        assert index.duplicates().to_numpy().tolist() == expected


def test_an_excerpt_is_a_duplicate_but_a_walk_that_shares_half_is_not(tmp_path):
    seeds = {"001": [], "002": range(10), "003": [8, 9, 20, 21], "004": [3, 4, 30]}
    files = walk_files("001/fn00", [figure(0) * 0])
    for subject, walk in seeds.items():
        files |= walk_files(f"{subject}/fn00", map(figure, walk))
    dataset = add(write(tmp_path / "set", files))
    ((first, second, shared),) = dataset.duplicates.itertuples(index=False)
    assert (dataset.walks["subject"][[first, second]].tolist(), shared) == (["002", "004"], 2)
