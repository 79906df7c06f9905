"""Boards with made-up scores, for what real runs would take long to show."""

from itertools import product

import numpy as np
import pandas as pd

from gaitbench.harness.hashing import fingerprint
from gaitbench.harness.metrics.rounding import rounded_scorecard
from gaitbench.harness.metrics.scale import ERROR_RATE, RATE
from gaitbench.harness.metrics.scorecard import Scorecard
from gaitbench.harness.results.db.tables import Board, Submission
from gaitbench.harness.results.marks import MIXED
from gaitbench.harness.results.recording import RunInfo, record
from gaitbench.harness.results.training import TrainingHistory
from gaitbench.protocols.protocol import one_protocol
from gaitbench.runner.boards import board_row

SUBJECTS = np.arange(20)


def casia_b(subjects=124, **marks):
    runs = [("nm", f"0{n}") for n in range(1, 7)] + list(product(["bg", "cl"], ["01", "02"]))
    rows = [
        (f"{subject:03d}", *run, f"{view:03d}", 50, 0.2)
        for subject, run, view in product(range(1, subjects + 1), runs, range(0, 181, 18))
    ]
    walks = pd.DataFrame(
        rows, columns=["subject", "condition", "run", "view", "frames", "intensity"]
    )
    return board_row(one_protocol("casia-b/lt").over(walks, None), **{"synthetic": False} | marks)


def store(board, name, rates, seed=0, key=None, training=None, sent=None, **cost):
    """Record made-up rates, each the same for all but one subject. The first is the headline."""
    card = Scorecard(list(map(str, SUBJECTS)), list(rates))
    for metric, rate in rates.items():
        credit = rate + 0.001 * (len(name) == SUBJECTS)
        scale = ERROR_RATE if metric == "missed" else RATE
        card.add_rate(metric, credit, np.ones(len(SUBJECTS)), SUBJECTS, scale)
    record(
        Submission(id=key or name, name=name, **sent or {}),
        board,
        RunInfo("p", seed, training or TrainingHistory(), "", cost, {}, {}),
        card,
    )


def store_marked_boards():
    """Store a standard board whose entries have every mark, and a board that has every mark."""
    standard = casia_b()
    undeclared = TrainingHistory(undeclared=True)
    store(standard, "leader", {"rank1/nm": 0.9}, own_distances=True)
    store(standard, "behind", {"rank1/nm": 0.6}, key="behind-1", training=undeclared)
    store(standard, "behind", {"rank1/nm": 0.1}, key="behind-2")
    for name, rates in {"close": (0.8, 0.98), "noisy": (0.1, 0.9)}.items():
        for seed, rate in enumerate(rates):
            store(standard, name, {"rank1/nm": rate}, seed)
    flags = dict.fromkeys(["synthetic", "composed", "leaky", "self_reported"], True)
    changes = {
        "id": "marked",
        "key": "marked",
        "protocol": f"made-up/{'long' * 20}",
        "fingerprints": b"",
        "complete": False,
        "definition": {"competition": "cup", "end_to_end": 1, "trained_on_gallery": True},
        "form": [MIXED],
    }
    store(
        Board(**standard.model_dump() | flags | changes),
        "alone",
        {"rank1/nm": 0.5},
        sent={"run_by_owner": True},
    )


def store_team_entry(like, team, name):
    """Store an entry's rounded main scores, as an intake does for a team with a private source."""
    card = Scorecard([], like.headline)
    for metric in like.headline:
        card.add(metric, like.estimate(metric), like.scale(metric))
    label, sent = f"{team}: {name}", {"team": team, "run_by_owner": True, "private_source": True}
    record(
        Submission(id=fingerprint(label), name=label, identity={}, **sent),
        like.board,
        RunInfo(like.first.protocol, 0, TrainingHistory(), "", {}, {}, {}),
        rounded_scorecard(card),
    )
    return label
