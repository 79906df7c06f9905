"""Choosing how a file of outputs is scored: as embeddings, or as detections."""

from pathlib import Path

from ...harness.errors import GaitbenchError
from ...harness.observer import Observer
from ..request import RunReport
from .request import ScoreRequest


def score_file(request: ScoreRequest, report: RunReport, observer: Observer) -> None:
    """Score and store a file of outputs, and put the results in the report."""
    if not report.name.isprintable():
        raise GaitbenchError(f"{report.name!r} is not one line of text. Pick another with --name.")
    if request.truth:
        from .detections import score_detections

        if request.protocols:
            raise GaitbenchError("Give -p for embeddings, or --truth for detections, not both.")
        if request.trained_on_gallery:
            raise GaitbenchError("Detections have no gallery, so leave out --trained-on-gallery.")
        score_detections(request, report, observer)
    elif isinstance(request.file, Path) and request.file.suffix.lower() in (".json", ".txt"):
        raise GaitbenchError(f"To score {request.file}, give its annotations too: --truth FILE")
    else:
        from .embeddings import score_embeddings

        score_embeddings(request, report, observer)
