"""What is stored beside a score, so that it can be traced, redone and ranked with its like."""

import math
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from ..harness.data.naming import walk_names
from ..harness.execution.engine import Answers, portable
from ..harness.hashing import fingerprint
from ..harness.plugin.dependencies import WEIGHTS, file_digest
from ..harness.plugin.source import Source
from ..harness.plugin.traits import Description, Traits
from ..harness.results.tables import Board, Submission
from ..protocols.protocol import Applied

LARGEST_SOURCE = 2**20


def submission_row(
    source: Source, description: Description, role: str, files: dict[str, str], train_on: str | None
) -> Submission:
    folder, traits = source.path.parent, description.roles[role]
    named = portable(files, folder)
    sources = {source.path.name: source.code.decode(errors="replace")}
    for path in map(Path, files):
        beside = path.suffix == ".py" and path.is_relative_to(folder) and path != source.path
        if (
            beside
            and file_digest(path) == files[str(path)]
            and path.stat().st_size < LARGEST_SOURCE
        ):
            sources[path.relative_to(folder).as_posix()] = path.read_text("utf-8", "replace")
    return Submission(
        id=fingerprint(traits.name, named, description.parameters, train_on),
        name=traits.name,
        paper=traits.paper,
        parameters=description.parameters,
        sources=sources,
        files=dict(named),
    )


def board_row(applied: Applied, *, synthetic: bool, self_reported: bool = False) -> Board:
    """Describe the protocol and the walks that it uses, whatever their order or the copy's name."""
    protocol, split = applied.protocol, applied.split
    sides = [split.train, *(side for p in split.pairings for side in (p.gallery, p.probes))]
    if self_reported:
        sides = sides[1:]  # A file may or may not hold the training subjects.
    rows = np.unique(np.concatenate(sides))
    walks = applied.walks.iloc[rows]
    marked = np.stack([np.isin(rows, side) for side in sides], axis=1).tolist()
    frames = [0] * len(rows) if self_reported else walks["frames"].tolist()
    intensities = [0.0] * len(rows) if self_reported else walks["intensity"].tolist()
    labels = walks[sorted(protocol.kind.columns())].to_numpy().tolist()
    listed = sorted(zip(walk_names(walks), frames, labels, marked, intensities, strict=True))
    key = fingerprint(
        [protocol.entry.dataset, protocol.key, protocol.kind.definition()],
        [synthetic, self_reported, [walk[:-1] for walk in listed]],
    )
    complete = applied.complete(test_only=self_reported)
    key = fingerprint(key, complete)
    levels = np.array([walk[-1] for walk in listed], "<f4")
    return Board(
        id=fingerprint(key, levels.tolist())[:12],
        key=key,
        intensities=levels.tobytes(),
        protocol=f"{protocol.population}/{protocol.key}",
        description=protocol.kind.description,
        definition=protocol.kind.definition(),
        counts={row.pop("side"): row for row in applied.counts()},
        audit=applied.audit.findings,
        complete=complete,
        synthetic=synthetic,
        composed=False,
        leaky=applied.audit.leaky,
        self_reported=self_reported,
    )


def training_text(traits: Traits, fitted_on: str | None, answers: Answers) -> str:
    """Say what the model has seen, as far as is known."""
    parts = [f"fitted on {fitted_on}"] if fitted_on else []
    loaded = any(Path(path).suffix in WEIGHTS for path in answers.files)
    loaded |= bool({"timm", "transformers", "huggingface_hub"} & answers.status.libraries.keys())
    if traits.trained_on:
        parts.append(declared_text(traits.trained_on))
    elif traits.trained_on is None and (loaded or (answers.status.parameters and not fitted_on)):
        parts.append(declared_text(()))
    return "; ".join(parts) or "no training"


def declared_text(trained_on: tuple[str, ...]) -> str:
    return f"trained on {', '.join(trained_on)}" if trained_on else "training data undeclared"


def cost(traits: Traits, role: str, answers: Answers, threads: int | None) -> dict[str, Any]:
    form, status = answers.form, answers.status
    share = f", {threads} thread{'s' * (threads > 1)}" if threads and status.device == "cpu" else ""
    figures = {
        "parameters": status.parameters,
        "flops_a_walk": form.flops,
        "seconds_a_walk": answers.seconds_a_walk,
        "training_seconds": answers.fit_seconds,
        "embedding_shape": list(form.shape) if role == "recognizer" else None,
        "embedding_size": math.prod(form.shape) if role == "recognizer" else None,
        "hardware": form.hardware + share,
        "precision": traits.precision,
    }
    return {name: figure for name, figure in figures.items() if figure is not None}


def versions(libraries: dict[str, str]) -> dict[str, str]:
    return {"gaitbench": version("gaitbench"), **libraries}
