"""Scoring COCO results and MOTChallenge tracks that were made elsewhere."""

import shlex
from pathlib import Path

from ...harness.hashing import file_digest, fingerprint
from ...harness.metrics.detection.average_precision import score_segmentation
from ...harness.metrics.tracking.hota_mota_idf1 import score_tracking
from ...harness.observer import Observer
from ...harness.results.db.tables import Board, Submission
from ...harness.results.entries import load_entries
from ...harness.results.mlflow.mirror import Mirror
from ...harness.results.recording import RunInfo, record
from ...harness.results.training import TrainingHistory
from ...harness.scenes.formats import coco, mot
from .. import provenance
from ..request import RunReport


def score_detections(
    file: Path, truth_file: Path, trained_on: tuple[str, ...], report: RunReport, observer: Observer
) -> None:
    """Score a file against a file of truth. The truth's suffix says which format both have."""
    if truth_file.suffix.lower() == ".json":
        items, truth = coco.read_coco_truth(truth_file)
        card = score_segmentation(items, truth, coco.read_coco_results(file, items))
        kind, counts = "segmentation", {"scenes": len(items)}
    else:
        truth = mot.read_mot(truth_file, truth=True)
        card = score_tracking(None, truth, mot.read_mot(file, truth=False))
        kind, counts = "tracking", {"frames": int(truth["frame"].nunique())}
    digest = str(file_digest(file))
    submission = Submission(
        id=fingerprint(report.name, digest, trained_on),
        name=report.name,
        self_reported=True,
        files={file.name: digest},
    )
    # The truth as it was read, so that another line ending or order makes no other board.
    key = fingerprint(kind, counts, sorted(truth.astype("str").fillna("").to_numpy().tolist()))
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
    command = shlex.join(["gaitbench", "score", str(file), "--truth", str(truth_file)])
    history, versions = TrainingHistory.reported(trained_on), provenance.versions()
    run = RunInfo(
        protocol, 0, history.text, command, {}, versions, {}, training_kinds=history.kinds
    )
    report.entries += load_entries(results=[record(submission, board, run, card)])
    with Mirror(observer):
        pass
