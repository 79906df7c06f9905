"""What `score` is asked to do, and storing the self-reported result."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...harness.metrics.scorecard import Scorecard
from ...harness.results.db.tables import Board, Submission
from ...harness.results.entries import Entry, load_entries
from ...harness.results.recording import RunInfo, record
from ...harness.results.training import TrainingHistory
from .. import provenance


@dataclass(frozen=True)
class ScoreRequest:
    """A file of outputs, and what its maker says about it. The fields are those of `score`."""

    file: Path
    protocols: Sequence[str] = ()
    metric: str = "euclidean"
    parts_last: bool = False
    trained_on: Sequence[str] = ()
    split: Path | None = None
    truth: Path | None = None
    extra_metrics: Sequence[str] = ()

    def command(self, protocol: str = "") -> str:
        """Return the command that scores the file again."""
        words = ["gaitbench", "score", str(self.file)]
        if self.truth:
            words += ["--truth", str(self.truth)]
        else:
            words += ["--metric", self.metric]
        if self.protocols:
            words += ["-p", protocol]
        if self.parts_last:
            words.append("--parts-last")
        if self.split:
            words += ["--split", str(self.split)]
        words += [word for text in self.trained_on for word in ("--trained-on", text)]
        words += [word for file in self.extra_metrics for word in ("--extra-metric", file)]
        return shlex.join(words)


def record_self_reported(
    submission: Submission,
    board: Board,
    card: Scorecard,
    *,
    protocol: str,
    command: str,
    cost: dict[str, Any],
    trained_on: Sequence[str] = (),
) -> Entry:
    """Store the scores of outputs that gaitbench did not make, and return their entry."""
    history, versions = TrainingHistory.reported(tuple(trained_on)), provenance.versions()
    run = RunInfo(protocol, 0, history, command, cost, versions, {})
    (entry,) = load_entries(results=[record(submission, board, run, card)])
    entry.first.protocol = protocol  # It may have been stored under another name.
    return entry
