"""Scoring outputs that were made elsewhere. The results are marked as self-reported."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from ...harness.arrays import Floats
from ...harness.data.readers.embedding_files import read_embeddings
from ...harness.errors import GaitbenchError
from ...harness.execution.messages import Outputs
from ...harness.hashing import file_digest, fingerprint
from ...harness.metrics.scorecard import Scorecard
from ...harness.observer import Observer
from ...harness.results.db.tables import Board, Submission
from ...harness.results.entries import load_entries
from ...harness.results.mlflow.mirror import Mirror
from ...harness.results.recording import RunInfo, record
from ...harness.results.report.documents import tidy
from ...harness.results.training import TrainingHistory
from ...protocols import datasets
from ...protocols.dataset_protocols import MANIFEST, catalog
from ...protocols.kinds.walks.walk_kind import WalkKind
from ...protocols.leaks.overlap import LeakCheck
from ...protocols.protocol import Protocol, distinct_protocols, find_protocols, protocols_of
from ...protocols.split import InapplicableError
from ...terminal import Terminal
from .. import provenance
from ..boards import reported_board
from ..request import RunReport, listed


@dataclass(frozen=True)
class Claim:
    """A file of outputs, and what its maker says of it."""

    file: Path
    protocols: Sequence[str] = ()
    metric: str = "euclidean"
    parts_last: bool = False
    trained_on: Sequence[str] = ()
    split: Path | None = None
    truth: Path | None = None

    def command(self, protocol: Protocol) -> str:
        words = ["gaitbench", "score", str(self.file), "--metric", self.metric]
        words += ["-p", str(protocol.file or protocol.name)] if self.protocols else []
        words += ["--parts-last"] * self.parts_last
        words += ["--split", str(self.split)] if self.split else []
        words += [word for text in self.trained_on for word in ("--trained-on", text)]
        return shlex.join(words)


def score(
    file: str | Path,
    protocols: str | Sequence[str] = (),
    *,
    name: str | None = None,
    metric: str = "euclidean",
    parts_last: bool = False,
    trained_on: Sequence[str] = (),
    split: str | Path | None = None,
    truth: str | Path | None = None,
    quiet: bool = False,
) -> pd.DataFrame:
    """Score an `.npz` of embeddings and labels, or with `truth`, COCO results or MOT tracks.

    Return a row for each protocol and metric.
    """
    files = [None if given is None else Path(given) for given in (split, truth)]
    claim = Claim(Path(file), listed(protocols), metric, parts_last, listed(trained_on), *files)
    report = RunReport(name or claim.file.stem)
    with Terminal(quiet=quiet) as terminal:
        score_claim(claim, report, terminal)
    report.raise_failures()
    return tidy(report.entries)


def score_claim(claim: Claim, report: RunReport, observer: Observer) -> None:
    if not report.name.isprintable():
        raise GaitbenchError(f"{report.name!r} is not one line of text. Pick another with --name.")
    if claim.truth:
        from .detections import score_detections

        if claim.protocols:
            raise GaitbenchError("Give -p for embeddings, or --truth for detections, not both.")
        files = claim.file.expanduser(), claim.truth.expanduser()
        score_detections(*files, tuple(claim.trained_on), report, observer)
    elif claim.file.suffix.lower() in (".json", ".txt"):
        raise GaitbenchError(f"To score {claim.file}, give its annotations too: --truth FILE")
    else:
        _score_embeddings(claim, report, observer)


def _score_embeddings(claim: Claim, report: RunReport, observer: Observer) -> None:
    found = [protocol for pattern in claim.protocols for protocol in find_protocols(pattern)]
    protocols, leaks = distinct_protocols(found), LeakCheck(progress=observer.progress)
    embeddings, walks = read_embeddings(claim.file, parts_last=claim.parts_last)
    _, parts, channels = embeddings.shape
    observer.say(
        f"{claim.file.name}: {len(walks):,} walks, {parts:,} parts x {channels:,} channels."
    )
    if parts > channels and not claim.parts_last:
        raise GaitbenchError(
            f"{claim.file} would be {parts:,} parts of {channels:,} channels, but parts are "
            "seldom the more numerous. If they are last, as in OpenGait, add --parts-last. "
            "Otherwise swap the last two axes, and add it."
        )
    digest = str(file_digest(claim.file.expanduser()))
    submission = Submission(
        id=fingerprint(report.name, digest, claim.metric, claim.parts_last, claim.trained_on),
        name=report.name,
        self_reported=True,
        parameters={"metric": claim.metric},
        files={claim.file.name: digest},
    )
    cost = {"embedding_shape": [parts, channels], "embedding_size": parts * channels}
    history, versions = TrainingHistory.reported(tuple(claim.trained_on)), provenance.versions()
    with Mirror(observer) as mirror:
        for protocol in protocols or [_by_roles(claim.file, walks)]:
            try:
                board, card = _scored(claim, protocol, embeddings, walks, leaks)
            except InapplicableError as error:
                text = f"Can't score {claim.file} on {protocol.name}: {error}. {_held(walks)}"
                report.failed[protocol.name] = GaitbenchError(text)
            except GaitbenchError as error:
                report.failed[protocol.name] = error
            else:
                run = RunInfo(
                    protocol.name,
                    0,
                    history.text,
                    claim.command(protocol),
                    cost,
                    versions,
                    {},
                    training_kinds=history.kinds,
                )
                for entry in load_entries(results=[record(submission, board, run, card)]):
                    entry.first.protocol = protocol.name  # It may be stored under another name.
                    report.entries.append(entry)
                mirror.nudge()


def _scored(
    claim: Claim, protocol: Protocol, embeddings: Floats, walks: pd.DataFrame, leaks: LeakCheck
) -> tuple[Board, Scorecard]:
    kind = protocol.kind
    if not isinstance(kind, WalkKind) or kind.reads_frames:
        raise GaitbenchError(f"{protocol.name} works on frames, so it needs `gaitbench submit`.")
    if claim.split:
        walks = datasets.with_split(protocol.entry.dataset, walks, claim.split)
    applied = protocol.over(walks, None)
    applied.refuse_leaks()
    notes = leaks.refuse_declared(claim.trained_on, applied)
    _refuse_repeats(claim.file, walks, protocol)
    requests = kind.plan(protocol.dataset, walks, applied.split, "recognizer", None)
    outputs = [Outputs(embeddings, request.rows, claim.metric) for request in requests]
    board = reported_board(applied)
    card = kind.checked_score(walks, applied.split, outputs)
    card.notes += notes
    return board, card


def _by_roles(file: Path, walks: pd.DataFrame) -> Protocol:
    if "role" not in walks:
        raise GaitbenchError(f"{file} has no `role` array, so name a protocol: -p casia-b/lt")
    protocol = protocols_of("embeddings", catalog()[MANIFEST])[0]
    if "camera" not in walks:
        return protocol
    market = {"exclude_same": "camera", "unenrolled": "skip"}
    return replace(protocol, kind=protocol.kind.model_copy(update=market))


def _refuse_repeats(file: Path, walks: pd.DataFrame, protocol: Protocol) -> None:
    labels = ["subject", "condition", "run", "view"]
    if not protocol.entry.general and (repeats := walks.duplicated(labels)).any():
        first = ", ".join(
            f"{name} {value!r}" for name, value in walks[repeats].iloc[0][labels].items()
        )
        raise GaitbenchError(
            f"{file} has several embeddings for {first}. Give each walk once, with all four labels."
        )


def _held(walks: pd.DataFrame) -> str:
    labels = ", ".join(f"{name} {value!r}" for name, value in walks.iloc[0].items())
    return f"Its first walk has {labels}."
