"""What `score` is asked to do, and storing the self-reported result."""

import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from ...harness.errors import GaitbenchError
from ...harness.metrics.scorecard import Scorecard
from ...harness.results.db.tables import Board, Submission
from ...harness.results.entries import Entry, load_entries
from ...harness.results.recording import RunInfo, record
from ...harness.results.redo.recipe import StoredRecipe
from ...harness.results.training import TrainingHistory
from .. import provenance

ARRAYS = "ARRAYS.npz"
"""Stands for the file's name, for arrays that were given in Python."""


@dataclass(frozen=True)
class ScoreRequest:
    """Some outputs, and what their maker says about them. The fields are those of `score`."""

    file: Path | Mapping[str, Any]
    protocols: Sequence[str] = ()
    metric: str | None = None
    parts_last: bool = False
    trained_on: Sequence[str] = ()
    split: Path | None = None
    truth: Path | None = None
    extra_metrics: Sequence[str] = ()
    trained_on_gallery: bool = False
    redo: str = ""
    """Only for `redo`: its command."""

    def command(self, protocol: str = "") -> str:
        """Return the command that scores the file again. Arrays must be saved first."""
        if self.redo:
            return self.redo
        words = ["gaitbench", "score", str(self.file) if isinstance(self.file, Path) else ARRAYS]
        if self.truth:
            words += ["--truth", str(self.truth)]
        elif self.metric:
            words += ["--metric", self.metric]
        if self.protocols:
            words += ["-p", protocol]
        if self.parts_last:
            words.append("--parts-last")
        if self.trained_on_gallery:
            words.append("--trained-on-gallery")
        if self.split:
            words += ["--split", str(self.split)]
        words += [word for text in self.trained_on for word in ("--trained-on", text)]
        words += [word for file in self.extra_metrics for word in ("--extra-metric", file)]
        return shlex.join(words)


def as_source(outputs: Any, labels: Any) -> Path | Mapping[str, Any]:
    """Return the file or the named arrays that the first arguments of `gaitbench.score` give."""
    if isinstance(outputs, pd.DataFrame):
        # With `labels`, each column is a channel. Otherwise one column holds whole embeddings.
        outputs = outputs.to_dict("list") if labels is None else outputs.to_numpy()
    is_path, has_names = isinstance(outputs, str | os.PathLike), hasattr(outputs, "keys")
    if is_path or has_names:
        if labels is not None:
            raise GaitbenchError("A file or a dict holds its own labels, so leave out `labels`.")
        return Path(outputs) if is_path else outputs
    if not hasattr(labels, "keys"):
        raise GaitbenchError(
            "An array of embeddings needs its labels: "
            'score(embeddings, labels={"subject": subjects, "role": roles})'
        )
    return {**labels, "embeddings": outputs}


def record_self_reported(
    submission: Submission,
    board: Board,
    card: Scorecard,
    *,
    protocol: str,
    command: str,
    cost: dict[str, Any],
    history: TrainingHistory,
    recipe: StoredRecipe | None = None,
) -> Entry:
    """Store the scores of outputs that gaitbench did not make, and return their entry."""
    run = RunInfo(protocol, 0, history, command, cost, provenance.versions(), {})
    (entry,) = load_entries(results=[record(submission, board, run, card, recipe)])
    entry.first.protocol = protocol  # It may have been stored under another name.
    return entry
