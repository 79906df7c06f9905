"""Scoring embeddings, or the scores of classes, with their labels."""

from dataclasses import replace
from pathlib import Path

import pandas as pd
import xxhash

from ...harness.data.readers.embedding_files import SavedOutputs, describe, read_embeddings
from ...harness.errors import GaitbenchError
from ...harness.execution.messages import Outputs
from ...harness.hashing import file_digest, fingerprint
from ...harness.metrics.plugins.loading import load_metrics
from ...harness.metrics.plugins.scoring import add_metrics
from ...harness.metrics.scorecard import Scorecard
from ...harness.observer import Observer
from ...harness.results.db.tables import Board, Submission
from ...harness.results.mlflow.mirror import Mirror
from ...harness.results.training import TrainingHistory
from ...protocols import datasets
from ...protocols.dataset_protocols import MANIFEST, catalog
from ...protocols.kinds.walks.classification import Classification, LogitScoring
from ...protocols.kinds.walks.walk_kind import WalkKind
from ...protocols.leaks.overlap import LeakCheck
from ...protocols.protocol import Protocol, distinct_protocols, find_protocols, protocols_of
from ...protocols.split import InapplicableError
from ..boards import reported_board
from ..planning import check_gallery_training
from ..redo.score_recipe import on_protocol, score_recipe
from ..request import RunReport
from ..weights.embeddings_file import FileWithCard
from .labels import OWN_ROLES, with_types, without_junk
from .request import ARRAYS, ScoreRequest, record_self_reported


def score_embeddings(request: ScoreRequest, report: RunReport, observer: Observer) -> None:
    """Score the outputs on each protocol, and put the results in the report."""
    extras = load_metrics(request.extra_metrics)
    found = [protocol for pattern in request.protocols for protocol in find_protocols(pattern)]
    protocols, leaks = distinct_protocols(found), LeakCheck(progress=observer.progress)
    source, where, given = request.file, describe(request.file), request
    saved = read_embeddings(source, parts_last=request.parts_last)
    if with_card := FileWithCard.read(source, saved):
        saved, request = with_card.saved, _with_card(request, with_card)
    request = replace(request, metric=request.metric or "euclidean")
    walks, (_, parts, channels) = saved.walks, saved.values.shape
    name = source.name if isinstance(source, Path) else where
    observer.say(f"{name}: {len(walks):,} walks, {parts:,} parts x {channels:,} channels.")
    if saved.unused:
        observer.say(f"These arrays are not used: {', '.join(map(repr, saved.unused[:20]))}.")
    if parts > channels and not (request.parts_last or saved.are_logits or with_card):
        raise GaitbenchError(
            f"{where} would be {parts:,} parts of {channels:,} channels, but parts are "
            "seldom the more numerous. If they are last, as in OpenGait, add --parts-last. "
            "Otherwise swap the last two axes, and add it."
        )
    digest = str(file_digest(source.expanduser())) if isinstance(source, Path) else _digest(saved)
    submission = Submission(
        id=fingerprint(report.name, digest, request.metric, request.parts_last, request.trained_on),
        name=report.name,
        self_reported=True,
        parameters={"metric": request.metric},
        files={name if isinstance(source, Path) else ARRAYS: digest},
    )
    cost = {"embedding_shape": [parts, channels], "embedding_size": parts * channels}
    history = TrainingHistory.reported(tuple(request.trained_on))
    if with_card:
        history = with_card.card.seen.added_to(replace(history, undeclared=False))
    recipe = score_recipe(given, digest, saved.unused)
    with Mirror(observer):
        for protocol in protocols or [_protocol_from_roles(where, walks)]:
            try:
                board, card = _scored(request, protocol, saved, with_card, leaks)
            except InapplicableError as error:
                what = source if isinstance(source, Path) else "the input"
                text = f"Can't score {what} on {protocol.name}: {str(error).rstrip('.')}. "
                text += _describe_first_walk(walks)
                if isinstance(protocol.kind, Classification) and not saved.are_logits:
                    text += " If the outputs are the scores of classes, name that array `logits`."
                report.failed[protocol.name] = GaitbenchError(text)
            except GaitbenchError as error:
                report.failed[protocol.name] = error
            else:
                add_metrics(card, extras)
                card.define(protocol.entry.conditions)
                entry = record_self_reported(
                    submission,
                    board,
                    card,
                    protocol=protocol.name,
                    command=request.command(str(protocol.file or protocol.name)),
                    cost=cost,
                    history=history,
                    recipe=on_protocol(recipe, protocol) if protocols else recipe,
                )
                report.entries.append(entry)


def _with_card(request: ScoreRequest, with_card: FileWithCard) -> ScoreRequest:
    """Return a request with what the card says of the model, where the user said nothing."""
    if request.parts_last:
        raise GaitbenchError(f"{with_card.where} has its parts first, so leave out --parts-last.")
    on_gallery = request.trained_on_gallery or with_card.card.trains_on_gallery
    return replace(request, metric=with_card.metric(request.metric), trained_on_gallery=on_gallery)


def _digest(saved: SavedOutputs) -> str:
    """Hash what is scored, so that NumPy arrays and tensors of equal values are one submission."""
    form = [saved.values.shape, saved.values.dtype.name, saved.are_logits]
    hashed = xxhash.xxh3_128(fingerprint(form, saved.walks.to_dict("list")).encode())
    for values in saved.values:
        hashed.update(values.tobytes())
    return hashed.hexdigest()


def _scored(
    request: ScoreRequest,
    protocol: Protocol,
    saved: SavedOutputs,
    with_card: FileWithCard | None,
    leaks: LeakCheck,
) -> tuple[Board, Scorecard]:
    kind, where = protocol.kind, describe(request.file)
    if not isinstance(kind, WalkKind) or kind.reads_frames:
        other = (
            " To score this gallery and these probes, leave out -p."
            if "role" in saved.walks
            else ""
        )
        raise GaitbenchError(
            f"{protocol.name} works on frames, so it needs `gaitbench submit`.{other}"
        )
    if with_card:
        with_card.check_data(protocol)
    walks = saved.walks if with_card else with_types(where, saved.walks, protocol)
    walks, notes = without_junk(walks, protocol)
    if request.split:
        walks = datasets.with_split(protocol.entry.dataset, walks, request.split)
    _refuse_repeats(where, walks, protocol)
    role, values = "recognizer", saved.values
    if saved.are_logits:
        if not isinstance(kind, Classification) or kind.unknown:
            raise InapplicableError("`logits` fit only a classification with one training set")
        kind, role, values = (
            LogitScoring.model_construct(**dict(kind)),
            "classifier",
            values.mean(axis=1),
        )
    applied = replace(protocol, kind=kind).over(walks, with_card.duplicates if with_card else None)
    applied.refuse_leaks()
    if request.trained_on_gallery:
        check_gallery_training(applied)
    notes += leaks.refuse_declared(request.trained_on, applied)
    if with_card:
        notes += with_card.refuse_leaks(applied, leaks)
    planned = kind.plan(protocol.dataset, walks, applied.split, role, None)
    outputs = [Outputs(values, part.rows, str(request.metric)) for part in planned]
    board = reported_board(applied, request.trained_on_gallery)
    card = kind.checked_score(walks, applied.split, outputs)
    card.notes += notes
    return board, card


def _protocol_from_roles(where: str, walks: pd.DataFrame) -> Protocol:
    """Return the protocol of a file that says itself which walks are gallery and probes."""
    if "role" not in walks:
        raise GaitbenchError(f"{where} has no `role` array, so name a protocol: -p casia-b/lt")
    protocol = protocols_of(OWN_ROLES, catalog()[MANIFEST])[0]
    if "camera" not in walks:
        return protocol
    market = {"exclude_same": "camera", "unenrolled": "skip"}
    return replace(protocol, kind=protocol.kind.model_copy(update=market))


def _refuse_repeats(where: str, walks: pd.DataFrame, protocol: Protocol) -> None:
    labels = ["subject", "condition", "run", "view"]
    if not protocol.entry.general and (repeats := walks.duplicated(labels)).any():
        first = ", ".join(
            f"{name} {value!r}" for name, value in walks[repeats].iloc[0][labels].items()
        )
        raise GaitbenchError(
            f"{where} has several embeddings for {first}. "
            "Give each walk once, with all four labels."
        )


def _describe_first_walk(walks: pd.DataFrame) -> str:
    labels = ", ".join(f"{name} {value!r}" for name, value in walks.iloc[0].items())
    return f"Its first walk has {labels}."
