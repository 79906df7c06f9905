"""The tags, parameters, metrics and files of a run. None holds frames, embeddings or weights."""

import json
import re
from pathlib import Path
from typing import Any

from ...redaction import redacted
from ..attempts import load_output
from ..entries import Entry
from ..report.documents import submission_document
from ..report.plots import write_plots


def tags(entry: Entry) -> dict[str, str]:
    result = entry.first
    return {
        "submission": entry.submission.name,
        "id": entry.id,
        "model_id": entry.submission.model_id or entry.submission.id,
        "training_id": entry.submission.training_id or "",
        "weights_digest": result.weights_digest or "",
        "protocol": result.protocol,
        "board": entry.board.id,
        "training": result.training[:5000],
        "command": result.command[:5000],
        "hardware": result.cost.get("hardware", ""),
        **{f: str(getattr(entry.board, f)).lower() for f in ("complete", "synthetic", "leaky")},
        **{f"version.{_valid(name)}": version for name, version in result.versions.items()},
        **_scale_tags(entry),
    }


def _scale_tags(entry: Entry) -> dict[str, str]:
    """Describe the headline metrics. The run's `result.json` describes them all."""
    found = {}
    for name in entry.headline:
        scale = entry.scale(name)
        found[f"unit.{name}"[:250]] = scale.unit
        found[f"higher_is_better.{name}"[:250]] = str(scale.higher_is_better).lower()
    return found


def parameters(entry: Entry) -> dict[str, str]:
    settings = {"seed": entry.first.seed, **entry.submission.parameters}
    return {_valid(name): str(value)[:6000] for name, value in settings.items()}


def metrics(entry: Entry) -> list[tuple[str, float, int]]:
    """Return each metric's name, value and step."""
    found: list[tuple[str, Any, int]] = [
        (name + end, value, 0)
        for name, values in entry.first.metrics.items()
        for end, value in zip(("", ".low", ".high"), values, strict=True)
    ]
    found += [(f"cost/{name}", value, 0) for name, value in entry.first.cost.items()]
    for name, points in entry.details[0].curves.items():
        found += [(f"train/{_valid(name)}", value, step) for step, value in points]
    return [(n[:250], value, step) for n, value, step in found if isinstance(value, int | float)]


def _valid(name: str) -> str:
    return re.sub(r"[^\w-]", "_", name)[:200]


def write_artifacts(entry: Entry, folder: Path) -> None:
    """Write the source, the plots and the scores."""
    for name, text in entry.submission.sources.items():
        path = folder / "source" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8", errors="backslashreplace")
    write_plots(entry, folder / "plots")
    document = submission_document(entry.submission.name, [entry])
    (folder / "result.json").write_text(json.dumps(document, indent=1))
    if entry.submission.identity:
        (folder / "identity.json").write_text(json.dumps(entry.submission.identity, indent=1))


def write_output(entry: Entry, folder: Path) -> None:
    """Write what the result's submission has printed so far."""
    if entry.first.attempt_id and (output := "".join(load_output(entry.first.attempt_id))):
        # A password may straddle two pieces.
        (folder / "output.txt").write_text(redacted(output), encoding="utf-8")
