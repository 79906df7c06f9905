"""Small results, made without running a model."""

import numpy as np

from gaitbench.harness.hashing import fingerprint
from gaitbench.harness.metrics.scorecard import Scorecard
from gaitbench.harness.results.db.database import transaction
from gaitbench.harness.results.db.tables import Board, Result, Submission
from gaitbench.harness.results.recording import RunInfo, record
from gaitbench.harness.results.training import TrainingHistory


def store(name, *, hits=7, level=0.25, parameters=None, command="", seed=0):
    """Record that `hits` of twelve probes, two for each subject, were right."""
    card, credit = Scorecard(list("abcdef"), ["rank1"]), 1.0 * (np.arange(12) < hits)
    card.add_rate("rank1", credit, np.ones(12), np.arange(12) // 2)
    card.outcomes = {"probe": np.arange(12).astype(str), "set": np.full(12, ""), "credit": credit}
    levels = np.full(12, level, "<f4")
    board = Board(
        id=fingerprint("key", levels.tolist())[:12],
        key=fingerprint("key"),
        intensities=levels.tobytes(),
        protocol="made-up/all",
        description="",
        definition={"kind": "identification", "version": 1},
        counts={},
        audit=[],
        synthetic=True,
        **dict.fromkeys(["complete", "composed", "leaky", "self_reported"], False),
    )
    submission = Submission(
        id=fingerprint(name), name=name, parameters=parameters or {}, sources={"model.py": "pass"}
    )
    return record(
        submission,
        board,
        RunInfo("made-up/all", seed, TrainingHistory(), command, {}, {}, {}),
        card,
    )


def change(result, **fields):
    with transaction(write=True) as session:
        session.get_one(Result, result).sqlmodel_update(fields)
