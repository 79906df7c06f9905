"""Scoring COCO results and MOTChallenge tracks that were made elsewhere."""

from pathlib import Path

from ...harness.errors import GaitbenchError
from ...harness.hashing import file_digest, fingerprint
from ...harness.metrics.detection.average_precision import score_segmentation
from ...harness.metrics.plugins.loading import load_metrics
from ...harness.metrics.plugins.scoring import add_metrics
from ...harness.metrics.tracking.hota_mota_idf1 import score_tracking
from ...harness.observer import Observer
from ...harness.results.db.tables import Board, Submission
from ...harness.results.mlflow.mirror import Mirror
from ...harness.results.training import TrainingHistory
from ...harness.scenes import annotations
from ...harness.scenes.formats import coco, mot
from ..redo.score_recipe import score_recipe
from ..request import RunReport
from .request import ScoreRequest, record_self_reported


def score_detections(request: ScoreRequest, report: RunReport, observer: Observer) -> None:
    """Score a file against its annotations. Their suffix says which format both files have."""
    assert request.truth
    if not isinstance(request.file, Path):
        raise GaitbenchError("With `truth`, give a file. For arrays, use `gaitbench.metrics`.")
    # MLflow's slow import then overlaps the scoring.
    with Mirror(observer):
        _score(request, request.file.expanduser(), request.truth.expanduser(), report)


def _score(request: ScoreRequest, file: Path, truth_file: Path, report: RunReport) -> None:
    extras = load_metrics(request.extra_metrics)
    if truth_file.suffix.lower() == ".json":
        items, truth = coco.read_coco_truth(truth_file)
        card = score_segmentation(items, truth, coco.read_coco_results(file, items))
        kind, counts = "segmentation", {"scenes": len(items)}
    else:
        truth = mot.read_mot(truth_file, truth=True)
        card = score_tracking(None, truth, mot.read_mot(file, truth=False))
        kind, counts = "tracking", {"frames": int(truth["frame"].nunique())}
    add_metrics(card, extras)
    digest = str(file_digest(file))
    submission = Submission(
        id=fingerprint(report.name, digest, tuple(request.trained_on)),
        name=report.name,
        self_reported=True,
        files={file.name: digest},
    )
    # The truth as it was read, so that another line ending or order makes no other board.
    key = fingerprint(kind, counts, sorted(annotations.as_text(truth).to_numpy().tolist()))
    protocol = f"{truth_file.stem}/{kind}"
    board = Board(
        id=key[:12],
        key=key,
        intensities=b"",
        protocol=protocol,
        description=f"Outputs made elsewhere, scored against {truth_file.name}.",
        definition={"kind": kind, "version": 1},
        counts={"test": counts | {"instances": len(truth)}},
        audit=["There are no frames and no training data here, so leaks were not looked for."],
        complete=True,
        synthetic=False,
        composed=False,
        leaky=False,
        self_reported=True,
    )
    entry = record_self_reported(
        submission,
        board,
        card,
        protocol=protocol,
        command=request.command(),
        cost={},
        history=TrainingHistory.reported(tuple(request.trained_on)),
        recipe=score_recipe(request, digest),
    )
    report.entries.append(entry)
