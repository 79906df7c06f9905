"""On two and on three ranks, the parts of `gaitbench.distributed` do what one process does."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import gaitbench
from gaitbench.runner.results.stored import stored_entries
from tests.driving import MEAN, submit

several = pytest.mark.parametrize("workers", [2, 3])


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    """What each rank got, by the number of ranks."""
    folder = tmp_path_factory.mktemp("ranks")
    subprocess.run(
        [sys.executable, "-m", "tests.submissions.shared.ranks", folder],
        cwd=Path(__file__).parents[3],
        env=os.environ | {"GLOO_SOCKET_IFNAME": socket.if_indextoname(1)},
        check=True,
        timeout=300,
    )
    return {n: [torch.load(folder / f"{n}/{r}.pt") for r in range(n)] for n in (1, 2, 3)}


def error(found, expected):
    return ((found - expected).norm() / expected.norm()).item()


@several
@pytest.mark.parametrize("name", ["gaitbase", "gaitset", "deepgaitv2"])
def test_a_fit_follows_the_losses_and_weights_of_one_worker(ranks, name, workers):
    alone, (first, *others) = ranks[1][0][name], (rank[name] for rank in ranks[workers])
    assert len(alone["losses"]) == 3
    assert first["losses"] == [pytest.approx(step, rel=1e-9) for step in alone["losses"]]
    for change in ("change of weights", "change of state"):
        assert error(first[change], alone[change]) < 1e-9
        assert all(torch.equal(other[change], first[change]) for other in others)


@several
@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-12), ("bfloat16", 0.05)])
def test_batch_norm_gives_torchs_outputs_statistics_and_gradients(ranks, workers, dtype, tolerance):
    assert all(error(rank[dtype], ranks[1][0][dtype]) < tolerance for rank in ranks[workers])


def test_the_shares_make_up_the_batch_of_one_worker(ranks):
    shares = [rank["share"] for rank in ranks[3]]
    assert [len(share) for share in shares] == [2, 3, 3]
    assert [index for share in shares for index in share] == ranks[1][0]["share"]


def test_work_that_cannot_be_split_is_refused(ranks):
    assert ranks[2][0]["too few"] is None
    assert all("batch of 2 can't be split among 3" in rank["too few"] for rank in ranks[3])
    assert all("trains on one worker only" in rank["not split"] for rank in ranks[2])


def test_their_code_is_part_of_a_users_model(model, walkers):
    assert "distributed" not in gaitbench.__all__  # An import is what the trace follows.
    submit(model(MEAN + "from gaitbench.distributed import triplet_loss"))
    assert any(name.endswith("losses.py") for name in stored_entries()[0].submission.files)
