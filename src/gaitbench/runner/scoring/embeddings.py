"""Scoring a file of embeddings and their labels."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from ...harness.arrays import Floats
from ...harness.data.readers.embedding_files import read_embeddings
from ...harness.errors import GaitbenchError
from ...harness.execution.messages import Outputs
from ...harness.hashing import file_digest, fingerprint
from ...harness.metrics.plugins.loading import load_metrics
from ...harness.metrics.plugins.scoring import add_metrics
from ...harness.metrics.scorecard import Scorecard
from ...harness.observer import Observer
from ...harness.results.db.tables import Board, Submission
from ...harness.results.mlflow.mirror import Mirror
from ...protocols import datasets
from ...protocols.dataset_protocols import MANIFEST, catalog
from ...protocols.kinds.walks.walk_kind import WalkKind
from ...protocols.leaks.overlap import LeakCheck
from ...protocols.protocol import Protocol, distinct_protocols, find_protocols, protocols_of
from ...protocols.split import InapplicableError
from ..boards import reported_board
from ..request import RunReport
from .request import ScoreRequest, record_self_reported


def score_embeddings(request: ScoreRequest, report: RunReport, observer: Observer) -> None:
    """Score a file of embeddings on each protocol, and put the results in the report."""
    extras = load_metrics(request.extra_metrics)
    found = [protocol for pattern in request.protocols for protocol in find_protocols(pattern)]
    protocols, leaks = distinct_protocols(found), LeakCheck(progress=observer.progress)
    embeddings, walks = read_embeddings(request.file, parts_last=request.parts_last)
    _, parts, channels = embeddings.shape
    observer.say(
        f"{request.file.name}: {len(walks):,} walks, {parts:,} parts x {channels:,} channels."
    )
    if parts > channels and not request.parts_last:
        raise GaitbenchError(
            f"{request.file} would be {parts:,} parts of {channels:,} channels, but parts are "
            "seldom the more numerous. If they are last, as in OpenGait, add --parts-last. "
            "Otherwise swap the last two axes, and add it."
        )
    digest = str(file_digest(request.file.expanduser()))
    submission = Submission(
        id=fingerprint(report.name, digest, request.metric, request.parts_last, request.trained_on),
        name=report.name,
        self_reported=True,
        parameters={"metric": request.metric},
        files={request.file.name: digest},
    )
    cost = {"embedding_shape": [parts, channels], "embedding_size": parts * channels}
    with Mirror(observer):
        for protocol in protocols or [_protocol_from_roles(request.file, walks)]:
            try:
                board, card = _scored(request, protocol, embeddings, walks, leaks)
            except InapplicableError as error:
                text = f"Can't score {request.file} on {protocol.name}: {error}. "
                text += _describe_first_walk(walks)
                report.failed[protocol.name] = GaitbenchError(text)
            except GaitbenchError as error:
                report.failed[protocol.name] = error
            else:
                add_metrics(card, extras)
                entry = record_self_reported(
                    submission,
                    board,
                    card,
                    protocol=protocol.name,
                    command=request.command(str(protocol.file or protocol.name)),
                    cost=cost,
                    trained_on=request.trained_on,
                )
                report.entries.append(entry)


def _scored(
    request: ScoreRequest,
    protocol: Protocol,
    embeddings: Floats,
    walks: pd.DataFrame,
    leaks: LeakCheck,
) -> tuple[Board, Scorecard]:
    kind = protocol.kind
    if not isinstance(kind, WalkKind) or kind.reads_frames:
        raise GaitbenchError(f"{protocol.name} works on frames, so it needs `gaitbench submit`.")
    if request.split:
        walks = datasets.with_split(protocol.entry.dataset, walks, request.split)
    applied = protocol.over(walks, None)
    applied.refuse_leaks()
    notes = leaks.refuse_declared(request.trained_on, applied)
    _refuse_repeats(request.file, walks, protocol)
    planned = kind.plan(protocol.dataset, walks, applied.split, "recognizer", None)
    outputs = [Outputs(embeddings, part.rows, request.metric) for part in planned]
    board = reported_board(applied)
    card = kind.checked_score(walks, applied.split, outputs)
    card.notes += notes
    return board, card


def _protocol_from_roles(file: Path, walks: pd.DataFrame) -> Protocol:
    """Return the protocol of a file that says itself which walks are gallery and probes."""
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


def _describe_first_walk(walks: pd.DataFrame) -> str:
    labels = ", ".join(f"{name} {value!r}" for name, value in walks.iloc[0].items())
    return f"Its first walk has {labels}."
